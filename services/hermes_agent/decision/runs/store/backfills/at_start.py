"""The part of the migration to format 2 that SQL cannot do: old runs' problems, unknown outcomes and histories."""

import contextlib
import logging

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.store import histories, outcomes
from hermes_agent.decision.runs.store.steplog import StepLog
from hermes_agent.store import Conflict, Database, Statement, history

log = logging.getLogger("hermes.runs")

AT_ONCE = 200
STATEMENTS_AT_ONCE = 1000  # A commit takes no further run once it has this many, or PostgreSQL's could time out.


async def backfill(database: Database) -> None:
    """Any number of processes may do this at once. If one dies, the runs that it did not reach stay marked."""
    step_log = StepLog(database)
    await _add_problems_and_outcomes(database, step_log)
    await _add_histories(database, step_log)


async def _add_problems_and_outcomes(database: Database, step_log: StepLog) -> None:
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


async def _add_histories(database: Database, step_log: StepLog) -> None:
    oldest = """SELECT marked.run_id, owner, session FROM history_backlog AS marked
        LEFT JOIN runs ON runs.run_id = marked.run_id ORDER BY marked.run_id LIMIT ?"""
    taking = "DELETE FROM history_backlog WHERE run_id = ? RETURNING 1"
    [(count,)] = await database.read("SELECT count(*) FROM history_backlog")
    if count:
        log.info("Adding %d runs of the previous release to their histories.", count)
    while count and (rows := await database.read(oldest, AT_ONCE)):
        statements = []
        for run_id, user, session in rows:
            entries = sorted(await _with_descendants(step_log, run_id), key=lambda entry: entry.time)
            statements.append(Statement(taking, [run_id], required=True))
            statements += history.append(history.Key.of(user, session, run_id), entries)
            if len(statements) >= STATEMENTS_AT_ONCE:
                break
        with contextlib.suppress(Conflict):  # Another process has taken the first of these runs.
            await database.write(statements)


async def _with_descendants(step_log: StepLog, run_id: str) -> list[history.Entry]:
    if not (stored := await step_log.entries(run_id)):
        return []
    entries = list(histories.of_steps(state := RunState.replay(run_id, stored), stored))
    for child_id in (call.child_id for round_ in state.rounds for call in round_.calls if call.child_id):
        entries += await _with_descendants(step_log, child_id)
    return entries
