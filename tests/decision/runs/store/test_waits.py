"""A new reason to wait needs only its own steps: the loop, the store and a parent's pause take it as it is."""

import pytest

from hermes_agent.decision.loop import decide, steps
from hermes_agent.decision.loop.calls import Proposed, WaitRequest, WaitResponse
from hermes_agent.decision.loop.waits import ApprovalAsked, Paused
from hermes_agent.decision.runs.store import StepLog, Visibility, codec, waits
from tests.decision.transcript import append, calls

PLACE = {"reply_seq": 3, "position": 0}


class Chosen(WaitResponse):
    choice_id: str
    colour: str = ""

    @property
    def wait_id(self):
        return self.choice_id

    def resolve(self, call):
        if not self.colour:
            return Proposed(call.failure("timeout", "Nobody chose."))
        return Proposed(steps.Observed(**call.place, status="ok", result_json=f'"{self.colour}"'))


class ChoiceAsked(WaitRequest):
    choice_id: str
    colours: tuple[str, ...]

    @property
    def id(self):
        return self.choice_id

    def refusal(self, user):
        return f"Only {user} chooses."

    def expiry(self):
        return Chosen(choice_id=self.id)


ASKED = ChoiceAsked(**PLACE, choice_id="c1", colours=("red", "blue"), expires_at=100)


@pytest.fixture
async def waiting(new_journal, monkeypatch):
    for step in (ChoiceAsked, Chosen):
        monkeypatch.setattr(step, "stored_as", step.__name__, raising=False)
        monkeypatch.setitem(steps.KINDS, step.__name__, step)
    return await new_journal(steps.Prepared(tools_digest=""), calls("choose"), ASKED, Paused())


async def test_its_run_pauses_and_is_listed_by_kind_and_found_by_id(waiting, runs_database):
    table = waits.Waits(runs_database)
    (listed,), _ = await table.page(ChoiceAsked, Visibility("ana"), (), "")
    assert (listed.asked, listed.tool, await table.run_of("c1")) == (ASKED, "choose", waiting.state.run_id)
    assert await table.page(ApprovalAsked, Visibility("ana"), (), "") == ([], "")
    assert await runs_database.read("SELECT due FROM runs") == [(100,)]
    assert decide.next_action(waiting.state, 1, now=99) == decide.Release()


async def test_a_response_ends_the_pause_and_becomes_the_calls_outcome(waiting, runs_database):
    waiting.append(Chosen(choice_id="c1", colour="blue", by="ana"))
    await waiting.commit()
    state = await StepLog(runs_database).state(waiting.state.run_id)
    assert decide.next_action(state, 1) == decide.Record([steps.Observed(**PLACE, status="ok", result_json='"blue"')])
    assert (state.name, await waits.Waits(runs_database).run_of("c1")) == ("waiting_tool", None)


async def test_it_expires(waiting):
    state = append(waiting.state, *decide.next_action(waiting.state, 1, now=100).steps)
    assert [step.status for step in decide.next_action(state, 1).steps] == ["timeout"]


async def test_a_parents_pause_carries_it_through_the_store(waiting):
    paused = Paused(on_children=tuple(waits.of_run(waiting.state)))
    assert [each.asked for each in codec.decode(*codec.encode(paused)).on_children] == [ASKED]
