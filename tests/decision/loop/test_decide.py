import pytest

from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.steps import Attempted, Replied
from tests.decision.transcript import append, begin, calls, play, propose


def test_an_answer_ends_the_run():
    state = begin()
    assert play(state, "Hello.") == ["ask", "succeeded"]
    assert state.ended.answer == "Hello."


def test_neighbouring_reads_run_at_once_and_other_calls_alone():
    reply = calls("look", "find", "send", "save", "look", "find")
    assert play(begin(parallel_calls="all"), reply, "Done.") == [
        "ask",
        "call look find",
        "call send",
        "call save",
        "call look find",
        "ask",
        "succeeded",
    ]


def test_calls_are_reported_in_the_models_order_whichever_ends_first():
    state = begin()
    play(state, calls("look", "find"))
    assert [state.proposed(seen).tool for seen in state.observations()] == ["look", "find"]


def test_many_reads_run_in_batches():
    lines = play(begin(), calls(*["look"] * (decide.READS_AT_ONCE + 2)))
    assert [line.count("look") for line in lines[1:]] == [decide.READS_AT_ONCE, 2]


def test_max_steps_ends_in_a_request_for_the_answer():
    assert play(begin(max_steps=2), calls("look"), calls("find"), "So far, nothing.") == [
        "ask",
        "call look",
        "ask",
        "call find",
        "ask for the answer",
        "succeeded",
    ]


def test_a_call_in_place_of_the_last_answer_is_not_made():
    state = begin(max_steps=0)
    assert play(state, calls("send")) == ["ask for the answer, cut send", "failed"]
    assert "max_steps (0)" in state.ended.error


@pytest.mark.parametrize(("reason", "named"), [("length", "max_tokens"), ("content_filter", "content filter")])
def test_a_call_that_was_cut_off_is_answered_and_never_made(reason, named):
    state = begin()
    assert play(state, calls("save", "send", finish_reason=reason), "Sorry.") == [
        "ask",
        "call save",
        "record invalid_arguments",
        "ask",
        "succeeded",
    ]
    assert named in state.rounds[0].calls[1].observed.error


@pytest.mark.parametrize(("reason", "named"), [("length", "max_tokens"), ("content_filter", "content filter")])
def test_an_answer_that_was_cut_off_fails_and_keeps_its_text(reason, named):
    state = begin()
    assert play(state, Replied(text="It was a dark", finish_reason=reason)) == ["ask", "failed"]
    assert state.ended.answer == "It was a dark"
    assert named in state.ended.error


@pytest.mark.parametrize("signal", [None, decide.Signal("cancel"), decide.Signal("pause")])
def test_a_write_that_may_have_been_sent_is_settled_before_anything_else(signal):
    state = propose(begin(timeout=5), calls("send", "send"))
    append(state, Attempted(reply_seq=state.seq, position=0, attempt="a"))
    assert decide.next_action(state, seconds_left=0, signal=signal) == decide.Settle(state.rounds[-1].calls[0])


@pytest.mark.parametrize(("tool", "recorded"), [("save", ["outcome_unknown"]), ("look", [])])
def test_a_call_that_is_safe_to_repeat_is_made_again_unless_the_run_is_over(tool, recorded):
    state = propose(begin(timeout=5), calls(tool))
    append(state, Attempted(reply_seq=state.seq, position=0, attempt="a"))
    assert decide.next_action(state, seconds_left=1) == decide.MakeCalls(state.rounds[-1].calls[:1])
    *doubts, ended = decide.next_action(state, seconds_left=0).steps
    assert [doubt.status for doubt in doubts] == recorded
    assert (ended.state, ended.error) == ("timeout", "The run passed its timeout of 5 s.")


def test_an_answer_in_hand_beats_the_timeout():
    (ended,) = decide.next_action(propose(begin(), "Just in time."), seconds_left=0).steps
    assert ended.state == "succeeded"


def test_the_state_and_the_usage_follow_the_log():
    state = begin()
    assert state.name == "pending"
    assert propose(state, calls("look", input_tokens=10, output_tokens=1)).name == "waiting_tool"
    play(state)
    assert state.name == "running"
    play(state, Replied(text="Done.", input_tokens=20, output_tokens=2))
    assert (state.name, state.input_tokens, state.output_tokens) == ("succeeded", 30, 3)
