from hermes_agent.decision.loop.steps import AgentSpec, Replied, Started
from hermes_agent.decision.runs.journal import Journal, Text

STARTED = Started(input="Go.", agent=AgentSpec(name="a"), user="ana")


async def test_a_watcher_is_told_to_drop_the_text_of_a_failed_try(step_log):
    journal = Journal(step_log, "run", STARTED)
    await journal.commit()
    events = journal.follow()
    assert (await anext(events)).step == STARTED
    journal.write("Ha")
    journal.write("lf")
    assert await anext(events) == Text("Half")
    journal.discard()
    journal.write("Whole")
    assert [await anext(events), await anext(events)] == [Text("", restarted=True), Text("Whole")]
    journal.append(Replied(text="Whole."))
    await journal.commit()
    journal.close()
    assert [event.step async for event in events] == [Replied(text="Whole.")]


async def test_a_watcher_never_sees_a_step_that_is_not_stored(step_log):
    journal = Journal(step_log, "run", STARTED)
    await journal.commit()
    journal.append(Replied(text="Not stored."))
    journal.close()
    assert [event.step async for event in journal.follow()] == [STARTED]
