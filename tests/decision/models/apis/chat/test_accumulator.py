import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_agent.decision.models.apis.chat import accumulator
from hermes_agent.decision.models.errors import ModelError


def part(index=None, id=None, name=None, arguments=None, **extra):
    return {"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}, **extra}]}


def reply(*deltas, finish="stop", usage=None):
    built = accumulator.Accumulator()
    for delta in deltas:
        built.add({"choices": [{"delta": delta}]})
    built.add({"choices": [{"delta": {}, "finish_reason": finish}], "usage": usage})
    return built.reply()


A, B = '{"n":1}', '{"n":2}'
TWO_CALLS = {
    "interleaved": [part(0, "a", "f"), part(1, "b", "f"), part(0, arguments=A), part(1, arguments=B)],
    "one index": [part(0, "a", "f", A), part(0, "b", "f", B)],
    "one index and one id": [part(0, "a", "f", A), part(0, "a", "f", B)],
    "one id": [part(0, "a", "f", A), part(1, "a", "f", B)],
    "neither index nor id": [part(name="f", arguments=A), part(name="f", arguments=B)],
    "one index, names apart": [part(0, name="f"), part(0, arguments=A), part(0, name="f"), part(0, arguments=B)],
    "told apart by id": [part(0, "a", "f"), part(0, "b", "f"), part(0, "a", arguments=A), part(0, "b", arguments=B)],
    "index counts chunks": [part(0, "a", "f"), part(1, arguments=A), part(2, "b", "f"), part(3, arguments=B)],
    "index counts chunks, interleaved": [
        part(0, "a", "f"),
        part(1, "b", "f"),
        part(2, "a", arguments=A),
        part(3, "b", arguments=B),
    ],
}
ONE_CALL = {
    "name in pieces": [part(0, "a", "get_"), part(0, name="it"), part(0, arguments=A)],
    "name with every piece": [part(0, "a", "get_it", piece) for piece in ("", A[:3], A[3:], "")],
    "new id with every piece": [part(0, "a", "get_it", A[:3]), part(0, "b", arguments=A[3:])],
    "sent again whole": [part(0, "a", "get_it", A[:3]), part(0, arguments=A[3:]), part(0, "a", "get_it", A)],
}


@pytest.mark.parametrize("shape", TWO_CALLS)
def test_two_calls_stay_two(shape):
    assert [(call.tool, call.arguments) for call in reply(*TWO_CALLS[shape]).calls] == [("f", A), ("f", B)]


@pytest.mark.parametrize("shape", ONE_CALL)
def test_one_call_stays_one(shape):
    assert [(call.tool, call.arguments) for call in reply(*ONE_CALL[shape]).calls] == [("get_it", A)]


def test_the_same_call_under_two_ids_is_two_calls():
    assert [call.id for call in reply(part(0, "a", "f", A), part(0, "b", "f", A)).calls] == ["a", "b"]


def test_broken_arguments_do_not_swallow_the_next_call():
    made = reply(part(0, name="f", arguments='{"n":'), part(0, name="g", arguments=B)).calls
    assert [(call.tool, call.arguments) for call in made] == [("f", '{"n":'), ("g", B)]


@pytest.mark.parametrize(
    ("sent", "kept"), [("", "{}"), (None, "{}"), (" ", "{}"), ({"城": 1}, '{"城": 1}'), ('{"n": ', '{"n":')]
)
def test_arguments_become_text_and_are_never_repaired(sent, kept):
    assert reply(part(0, "a", "f", sent)).calls[0].arguments == kept


def test_provider_fields_are_kept_as_they_were_meant():
    deltas = [{"reasoning_content": "ha", "name": "bot", "details": [n]} for n in (1, 2)]
    made = reply(*deltas, part(0, "a", "f", A, signature="c2ln"))
    assert made.extra == {"reasoning_content": "haha", "name": "bot", "details": [1, 2]}
    assert (made.reasoning, made.calls[0].extra) == ("haha", {"signature": "c2ln"})


def test_text_is_valid_unicode_however_it_was_split():
    assert reply({"content": "\ud83d"}, {"content": "\ude00 \ud83d"}).text == "😀 \ufffd"


def test_counts_that_make_no_sense_are_zero():
    made = reply({"content": "Hi."}, usage={"prompt_tokens": -1, "completion_tokens": "many"})
    assert (made.input_tokens, made.output_tokens) == (0, 0)


@pytest.mark.parametrize("word", ["length", "MAX_TOKENS", "model_length"])
def test_every_word_for_running_out_of_tokens_is_length(word):
    assert reply(part(0, "a", "f"), finish=word).finish_reason == "length"


@pytest.mark.parametrize(
    ("delta", "finish"),
    [
        (part(0, "a", "f", A), None),
        (part(0, "a", "f"), "abort"),
        ({"content": "Half"}, "error"),
        ({}, "tool_calls"),
        ({"content": 7}, "stop"),
        ({"tool_calls": ["f"]}, "stop"),
    ],
)
def test_an_incomplete_or_malformed_reply_is_worth_another_try(delta, finish):
    with pytest.raises(ModelError) as caught:
        reply(delta, finish=finish)
    assert caught.value.transient


def test_a_reply_has_limits(monkeypatch):
    monkeypatch.setattr(accumulator, "REPLY_BYTES", 10)
    monkeypatch.setattr(accumulator, "MOST_CALLS", 2)
    for deltas in (
        [{"content": "word"}] * 3,
        [{"content": "四个汉字"}],
        [part(n, name="f") for n in range(3)],
        [part(0, "i" * 11, "f")],
        [{"k" * 11: ""}, {"content": "."}],
    ):
        with pytest.raises(ModelError, match="limit"):
            reply(*deltas)


def test_a_character_split_between_chunks_does_not_join_two_calls():
    made = reply(part(0, "a", "f", '{"n":"\ud83d'), part(0, arguments='\ude00"}'), part(0, "b", "f", B))
    assert [call.arguments for call in made.calls] == ['{"n":"😀"}', B]


def test_long_arguments_are_not_parsed_again_at_every_piece(monkeypatch):
    parsed = []
    monkeypatch.setattr(accumulator.jsontext, "parse", parsed.append)
    (call,) = reply(*(part(0, "a", "f", piece) for piece in ['{"text":"', *["word "] * 100, '"}'])).calls
    assert (call.arguments, parsed) == ('{"text":"' + "word " * 100 + '"}', [])


_texts = st.lists(st.sampled_from(["a", " ", "{", "}", '"', "北", "😀"]), max_size=4).map("".join)


@settings(derandomize=True, max_examples=150, deadline=None, database=None)
@given(_texts, st.lists(_texts, max_size=3), st.integers(1, 9), st.booleans(), st.booleans())
def test_a_reply_is_the_same_however_it_is_cut_into_chunks(text, values, size, indexed, named_again):
    def cut(whole):
        units = whole.replace("😀", "\ud83d\ude00")
        return [units[at : at + size] for at in range(0, len(units), size)]

    calls = [json.dumps({"v": {"w": value}}, ensure_ascii=False) for value in values]
    deltas = [{key: piece} for key in ("reasoning", "content") for piece in cut(text)]
    for n, arguments in enumerate(calls):
        for at, piece in enumerate(cut(arguments)):
            deltas.append(part(n if indexed else None, None, "f" if named_again or not at else None, piece))
    made = reply(*deltas)
    assert (made.reasoning, made.text, [call.arguments for call in made.calls]) == (text, text, calls)
