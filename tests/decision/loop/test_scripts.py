"""A team's run and a parent's, as the pure loop sees them."""

import json

import pytest

from hermes_agent.decision.loop import decide, scripts
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.steps import Ended, Observed, Prepared, Retried, TeamStep
from hermes_agent.decision.loop.waits.child import ChildReturned, Delegated
from hermes_agent.decision.loop.waits.pause import Paused
from tests.decision.transcript import TOOLS, append, begin

STAGES = ((TeamStep(agent="a", task="Find."), TeamStep(agent="b")), (TeamStep(agent="c", task="Write."),))


def at_work():
    state = append(begin("Tea", started={"team": STAGES}), Prepared(tools_digest=""))
    append(state, scripts.reply(state, TOOLS))
    return append(state, *(Delegated(reply_seq=3, position=at, run_id=name) for at, name in enumerate("ab")))


def answer(state, at, value):
    return append(
        state, Observed(reply_seq=state.rounds[-1].seq, position=at, status="ok", result_json=json.dumps(value))
    )


def test_a_step_gets_the_outputs_of_earlier_stages_in_their_order_and_none_of_its_own_stage():
    state = answer(at_work(), 1, {"n": 1})
    assert scripts.assignment(state, 0) == ("a", "Find.\n\nThis is your part of the overall task:\nTea")
    assert scripts.assignment(state, 1) == ("b", "Tea")
    append(answer(state, 0, "Green."), scripts.reply(state, TOOLS))
    assert scripts.assignment(state, 0)[1].endswith('Tea\n\nWhat `a` produced:\nGreen.\n\nWhat `b` produced:\n{"n": 1}')
    ending = decide.next_action(answer(state, 0, {"title": "T"}), 1).steps[-1]
    assert (ending.state, json.loads(ending.output_json)) == ("succeeded", {"title": "T"})


@pytest.mark.parametrize(
    ("signal", "seconds", "passed"),
    [
        (Signal("cancel"), 1, "cancel"),
        (Signal("fail"), 1, "cancel"),
        (Signal("pause"), 1, "pause"),
        (None, 0, "cancel"),
    ],
)
def test_children_are_stopped_before_their_parent(signal, seconds, passed):
    state = at_work()
    assert decide.next_action(state, seconds, signal=signal).signal.kind == passed
    append(state, *(ChildReturned(reply_seq=3, position=at, state="cancelled") for at in (0, 1)))
    assert isinstance(decide.next_action(state, seconds, signal=signal).steps[-1], Ended | Paused)


def test_after_a_retry_a_child_may_be_at_work_before_the_log_says_so():
    failed = [ChildReturned(reply_seq=3, position=at, state="failed", spent=5, problems=("error",)) for at in (0, 1)]
    state = append(at_work(), *failed, Ended(state="failed"), Retried())
    assert isinstance(decide.next_action(state, 1, signal=Signal("cancel")), decide.StopChildren)
    append(state, ChildReturned(reply_seq=3, position=0, state="succeeded", spent=8))
    to_retry = {call.position for call, child in state.children.items() if child.retry}
    assert (state.spent, state.problems, to_retry) == (13, ("error",), {0, 1})
