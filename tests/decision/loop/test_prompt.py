import json

import pytest

from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.prompt import FINAL_REQUEST
from hermes_agent.decision.loop.steps import Attempted, ToolCall
from tests.decision.transcript import append, begin, calls, play, prompt_of, propose
from tests.support import provider_rules


def encoded(prompt, final):
    return Request(prompt.messages(final=final)).messages_json(prompt.encoding)


def messages(state, history=(), provider="", final=False):
    """As a provider would accept them."""
    sent = json.loads(encoded(prompt_of(state, history, provider), final))
    assert provider_rules.faults({"model": "any", "messages": sent}) == []
    return sent


def after(*replies):
    state = begin()
    play(state, *replies)
    return state


def calls_in(sent):
    return [call for message in sent for call in message.get("tool_calls", ())]


def observations_in(sent):
    return [json.loads(message["content"]) for message in sent if message["role"] == "tool"]


def test_the_system_text_has_the_runs_own_date_and_its_context():
    state = begin(instructions="Be brief.", started={"timezone": "Asia/Shanghai", "context_json": '{"shop":7}'})
    system = messages(state)[0]["content"]
    assert system.startswith("Be brief.")
    assert "Thursday, 2026-01-01 01:00 (Asia/Shanghai, UTC+0800)" in system
    assert '{"shop":7}' in system


def test_each_request_begins_with_the_one_before():
    state = begin()
    prompt = prompt_of(state)
    before = encoded(prompt, final=False)
    for final in (False, False, True):
        play(state, calls("look"))
        now = encoded(prompt, final=final)
        assert now.startswith(before[:-1] + b",")
        before = now
    assert json.loads(now)[-1]["content"] == FINAL_REQUEST
    assert now == encoded(prompt_of(state), final=True)


def test_ids_that_are_empty_or_repeated_are_replaced():
    same = ToolCall(tool="look", id="call_0")
    ids = [call["id"] for call in calls_in(messages(after(calls(same, same, "look"), calls(same, "look"))))]
    assert ids[0] == "call_0"
    assert len(set(ids)) == 5


@pytest.mark.parametrize("arguments", ['{"a": ', "[1]", "words", '{"a": NaN}', '{"a": 1e999}', '{"a": "\\ud800"}'])
def test_arguments_in_the_history_are_always_an_object(arguments):
    (call,) = calls_in(messages(after(calls(ToolCall(tool="look", arguments=arguments)))))
    assert call["function"]["arguments"] == "{}"


def test_names_in_the_history_are_safe_even_if_made_up():
    sent = messages(after(calls("crm_get", "no such tool!", "")))
    assert [call["function"]["name"] for call in calls_in(sent)] == ["crm_get", "no_such_tool_", "unnamed"]


def test_a_cut_call_is_not_in_the_history():
    sent = messages(after(calls("look", "send")))
    assert [call["function"]["name"] for call in calls_in(sent)] == ["look"]
    assert observations_in(sent) == [{"status": "ok", "data": "look"}]


def test_provider_fields_and_ids_go_back_to_their_maker_alone():
    signed = ToolCall(tool="look", id="functions.look:0", extra={"signature": "c2ln"})
    state = after(calls(signed, provider="maker", extra={"reasoning_content": "Hm."}))
    own = messages(state, provider="maker")[2]
    assert own["reasoning_content"] == "Hm."
    assert (own["tool_calls"][0]["signature"], own["tool_calls"][0]["id"]) == ("c2ln", "functions.look:0")
    other = json.dumps(messages(state, provider="another"))
    assert not any(text in other for text in ("Hm.", "c2ln", "functions.look"))


def test_a_session_repeats_earlier_turns_with_their_calls():
    sent = messages(begin("And now?", "later"), [after(calls("look"), "Sunny.")])
    assert [message["role"] for message in sent] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert [message["content"] for message in sent[-2:]] == ["Sunny.", "And now?"]


def test_open_calls_of_an_earlier_run_are_closed_truthfully():
    earlier = propose(begin(), calls("send", "send"))
    append(earlier, Attempted(reply_seq=earlier.seq, position=0, attempt="a"))
    append(earlier, *decide.stop(earlier, "cancelled", "Stopped."))
    sent = messages(begin(run_id="later"), [earlier])
    assert [seen["status"] for seen in observations_in(sent)] == ["outcome_unknown", "unavailable"]
