"""The part of the migration to format 2 that SQL cannot do: old runs' problems, unknown outcomes and histories."""

from hermes_agent.decision.runs.store import histories, outcomes
from hermes_agent.decision.runs.store.steplog import StepLog
from hermes_agent.store import Database, Statement

AT_ONCE = 200


async def backfill(database: Database) -> None:
    """Any number of processes may do this at once. If one dies, the runs that it did not reach stay marked."""
    step_log = StepLog(database)
    while rows := await database.read("SELECT run_id FROM runs WHERE problems IS NULL LIMIT ?", AT_ONCE):
        statements = []
        for (run_id,) in rows:
            state = await step_log.state(run_id)
            if state:
                unknown = (seen for seen in state.observations() if state.call(seen) in state.unknown)
                statements += [outcomes.of_run(state, seen) for seen in unknown]
            noting = "UPDATE runs SET problems = ? WHERE run_id = ? AND problems IS NULL"
            statements.append(Statement(noting, (" ".join(state.problems if state else ()), run_id)))
        await database.write(statements)
    await histories.backfill(database)
