import json
from dataclasses import replace

import pytest

from hermes_agent.decision.loop.steps import Retried
from tests.decision.transcript import append, begin, calls, play, use

SCHEMA = json.dumps({"type": "object", "required": ["n"], "properties": {"n": {"type": "integer"}}})


@pytest.mark.parametrize(
    "answer",
    [
        ' {"n": 1}\n',
        '```json\n{"n": 1}\n```',
        '```json{"n": 1}```',
        'Here it is:\r\n```\r\n{"n": 1}\r\n```\r\nAnything else?',
        'I ran\n```sql\nSELECT 1\n```\nand got\n```JSON\n{"n": 1}\n```\nfrom\n```\nthe table\n```',
    ],
)
def test_json_is_found_with_or_without_a_fence(answer):
    state = begin(output_schema_json=SCHEMA)
    assert play(state, answer) == ["ask", "succeeded"]
    assert (state.ended.output_json, state.ended.answer) == ('{"n":1}', answer)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("One.", "not valid JSON"),
        ("", "not valid JSON"),
        ('{"n": NaN}', "not valid JSON"),
        ("{}", '"n" is a required property'),
        ('{"n": "one"}', 'at `n`, the value is not of type "integer"'),
        (json.dumps(list(range(1000))), 'is not of type "object"'),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_answer_is_asked_for_again_with_the_reason(answer, reason):
    state = begin(output_schema_json=SCHEMA)
    assert play(state, answer, '{"n": 1}') == ["ask", "told output", "ask for the answer", "succeeded"]
    (told,) = state.rounds[0].feedback
    assert reason in told.text
    assert len(told.text) < 1200


def test_there_are_two_more_tries_and_a_retry_gives_new_ones():
    state = begin(output_schema_json=SCHEMA)
    for _ in range(2):
        assert play(state, *["{}"] * 5)[1:] == [*["told output", "ask for the answer"] * 2, "failed"]
        assert "does not fit `output_schema`" in state.ended.error
        append(state, Retried())


def test_the_answer_after_the_last_step_is_checked_too():
    lines = play(begin(output_schema_json=SCHEMA, max_steps=1), calls("look"), "One.", '{"n": 1}')
    assert lines[2:] == ["ask for the answer", "told output", "ask for the answer", "succeeded"]


def test_require_tool_sends_back_an_answer_from_memory():
    lines = play(begin(require_tool=True), "Rain.", calls("look"), "Sun.")
    assert lines == ["ask", "told require_tool", "ask", "call look", "ask", "succeeded"]


@pytest.mark.parametrize("no_call", [calls("made_up"), calls("look", finish_reason="length")])
def test_a_call_that_could_not_be_made_does_not_satisfy_require_tool(no_call):
    state = begin(require_tool=True)
    assert play(state, no_call, *["Rain."] * 5)[2:] == [*["ask", "told require_tool"] * 2, "ask", "failed"]


def test_nor_does_a_plan():
    lines = play(begin(require_tool=True, plan=True), use("plan", kind="query", steps=["Look."]), "Rain.")
    assert lines[-1] == "told require_tool"


def costly(number, **counts):
    return replace(use("send", number=number), **counts)


@pytest.mark.parametrize("counts", [{"input_tokens": 1000}, {"estimate": 1000}], ids=["counted", "estimated"])
def test_the_budget_keeps_enough_for_an_answer(counts):
    state = begin(token_budget=4500)
    lines = play(state, *(costly(number, **counts) for number in range(3)), "Three are sent.")
    assert lines == [*["ask", "call send"] * 3, "noted budget", "ask for the answer", "succeeded"]


def test_the_budget_reckons_with_a_chinese_result():
    chinese = {"result_json": f'"{"订单" * 1000}"'}
    lines = play(begin(token_budget=2400), costly(0, input_tokens=100), outcome=lambda _: chinese)
    assert lines[-1] == "noted budget"


def test_with_no_answer_within_the_budget_the_calls_made_are_the_answer():
    state = begin(token_budget=1500)
    assert play(state, costly(1, input_tokens=1000), costly(2))[-2:] == ["ask for the answer, cut send", "failed"]
    assert 'send {"number": 1}: ok' in state.ended.answer
    assert "token_budget (1,500)" in state.ended.error
