from itertools import count

import pytest

from hermes_agent.decision.loop.steps import Retried, ToolCall
from tests.decision.transcript import append, begin, calls, play, use

LOOK = ["ask", "call look"]
WARNED = "told no_progress"


def failing(call):
    return {"status": "error", "error": "No."}


def test_the_same_call_is_warned_once_and_then_ends_the_run():
    state = begin()
    assert play(state, *[calls("look")] * 8) == [*LOOK * 3, WARNED, *LOOK, "failed"]
    assert "repeated `look`" in state.ended.error


def test_a_model_that_heeds_the_warning_goes_on():
    assert play(begin(), *[calls("look")] * 3, calls("find"), "Done.")[-4:] == ["ask", "call find", "ask", "succeeded"]


def test_two_calls_that_alternate_are_stopped():
    lines = play(begin(max_steps=20), *[calls("look"), calls("find")] * 5)
    assert lines == [*[*LOOK, "ask", "call find"] * 2, WARNED, *LOOK, "failed"]


@pytest.mark.parametrize(
    ("tool", "texts", "warned"),
    [
        ("look", ["red shoes", "Red shoes?", "the red shoes"], True),
        ("look", ["北京天气", "北京的天气", "北京天气情况"], True),
        ("look", ["red shoes", "blue shoes", "green shoes"], False),
        ("look", ["report", "report 2024", "report 2024 q1"], False),
        ("look", ["第十章", "第十一章", "第二十一章"], False),
        ("send", ["Hello Ana", "Hello Bo", "Hello Cy"], False),
        ("send", ["Call me", "Call me now", "Call me now please"], False),
        ("send", ["word " * 500 + end for end in ("", ".", "!")], False),
        ("send", ["word " * 500] * 3, True),
    ],
    ids=lambda value: str(value)[:30],
)
def test_which_calls_with_one_result_are_nearly_the_same(tool, texts, warned):
    assert (WARNED in play(begin(), *(use(tool, text=text) for text in texts))) == warned


def test_polling_whose_result_changes_is_progress():
    done = count()
    lines = play(begin(), *[calls("look")] * 7, "Done.", outcome=lambda _: {"result_json": str(next(done))})
    assert lines == [*LOOK * 7, "ask", "succeeded"]


@pytest.mark.parametrize(("threshold", "made"), [(0, 7), (2, 3), (5, 6)])
def test_the_threshold_is_the_call_that_draws_the_warning(threshold, made):
    assert play(begin(no_progress_threshold=threshold), *[calls("look")] * 7).count("call look") == made


def test_a_retry_forgets_the_repeats():
    state = begin(max_steps=20)
    play(state, *[calls("look")] * 4)
    assert play(append(state, Retried()), calls("look"), "Done.") == [*LOOK, "ask", "succeeded"]


def test_a_failing_call_gets_two_more_tries_however_it_is_spelt():
    spelt = ['{"a":1,"b":2}', '{"b":2,"a":1}', '{"a": 1, "b": 2}', '{"b": 2, "a": 1}']
    replies = (calls(ToolCall(tool="look", arguments=each)) for each in spelt)
    assert play(begin(no_progress_threshold=0), *replies, outcome=failing) == [*LOOK * 3, "ask", "record denied"]


@pytest.mark.parametrize("mended", ["paris", "PARIS, France"])
def test_the_least_change_to_a_failing_call_is_tried(mended):
    state = begin()
    play(state, *[use("look", city="PARIS")] * 3, outcome=failing)
    assert play(state, use("look", city=mended), "Done.") == [*LOOK, "ask", "succeeded"]


def test_a_write_that_succeeds_gives_a_failing_call_new_tries():
    state = begin()
    play(state, *[calls("look")] * 3, outcome=failing)
    assert play(state, calls("send"), calls("look")) == ["ask", "call send", *LOOK]


def test_a_write_in_doubt_is_left_to_a_person():
    lines = play(begin(no_progress_threshold=0), *[calls("send")] * 5, outcome=lambda _: {"status": "outcome_unknown"})
    assert lines == ["ask", "call send"] * 5
