import pytest

from hermes_agent.decision.loop.steps import AgentSpec, Attempted, Ended, Observed, Prepared, Proposed, Replied, Started
from hermes_agent.decision.runs.ids import new_id
from hermes_agent.decision.runs.journal import Journal
from hermes_agent.decision.runs.steplog import SUMMARY_CHARACTERS, Sight
from hermes_agent.store import StoreError


async def store(step_log, *steps, input="Go.", user="ana", session=""):
    journal = Journal(step_log, new_id(), Started(input=input, agent=AgentSpec(name="a"), user=user, session=session))
    for step in steps:
        journal.append(step, 0.25)
    await journal.commit()
    return journal


async def test_every_kind_of_step_reads_back_as_it_was_written(step_log):
    call = Proposed(tool="send", arguments='{"n": 1', effect="write", extra={"big": 2**70, "whole": 1.0})
    journal = await store(
        step_log,
        Prepared(tools_digest="d", history=("earlier",)),
        Replied(text="北京\0", reasoning="Hm.", calls=(call,), input_tokens=3),
        Attempted(reply_seq=3, position=0, attempt="a"),
        Observed(reply_seq=3, position=0, status="ok", result_json="9007199254740993"),
        Ended(state="succeeded", answer=""),
    )
    run_id = journal.state.run_id
    assert await step_log.entries(run_id) == journal.stored
    assert [entry.seq for entry in await step_log.entries(run_id, after_seq=4)] == [5, 6]
    assert vars(await step_log.state(run_id)) == vars(journal.state)


async def test_a_place_in_the_log_is_written_once(step_log):
    journal = await store(step_log, Prepared(tools_digest="d"))
    with pytest.raises(StoreError):
        await step_log.append(journal.state, journal.stored[1:])


async def test_a_summary_holds_only_the_beginning_of_long_texts(step_log):
    await store(step_log, Ended(state="succeeded", answer="a" * 5000), input="\0" + "i" * 5000)
    (summary,) = await step_log.summaries(Sight("ana"), "", 10)
    assert (summary.state, len(summary.input), len(summary.answer)) == ("succeeded", *[SUMMARY_CHARACTERS] * 2)
    assert "\0" not in summary.input


async def test_a_sessions_history_is_its_users_latest_earlier_runs(step_log):
    own = [(await store(step_log, session="s")).state for _ in range(3)]
    await store(step_log, session="s", user="bob")
    await store(step_log, session="other")
    current = await store(step_log, session="s")
    await store(step_log, session="s")
    assert await step_log.earlier_in_session(current.state, 2) == [state.run_id for state in own[1:]]
