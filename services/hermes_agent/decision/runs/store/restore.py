"""Pauses the runs that a restored store shows as unfinished, since they may have done more than their logs say."""

import contextlib

from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.steps import Restored
from hermes_agent.decision.runs.store import commits, histories, lineage
from hermes_agent.decision.runs.store.leases import Lease
from hermes_agent.decision.runs.store.steplog import StepLog
from hermes_agent.store import Conflict, Database, Statement, history

AT_ONCE = 200
EPOCH_LEAP = 1000  # A live process may hold a later epoch than the restored store has.


async def pause_runs(database: Database, cutoff: str) -> list[int]:
    """Pauses the runs with ids below `cutoff`. Returns, for each, how many of its writes were under way."""
    sql = "SELECT run_id, epoch FROM runs WHERE end_time IS NULL AND run_id < ? AND paused_for < ? LIMIT ?"
    writes = []
    while rows := await database.read(sql, cutoff, cutoff, AT_ONCE):
        for run_id, epoch in rows:
            with contextlib.suppress(Conflict):  # The run has moved, and is looked at again.
                writes.append(await _pause(database, Lease(run_id, epoch + EPOCH_LEAP), cutoff))
    return writes


async def _pause(database: Database, lease: Lease, cutoff: str) -> int:
    state = await StepLog(database).state(lease.run_id)
    if state is None or state.ended:
        raise Conflict
    known = len(state.unknown)
    changes = [
        commits.extend(state, step) for step in [*decide.in_doubt(state, "The store's history ends"), Restored()]
    ]
    taking = "UPDATE runs SET epoch = ?, woken = 0, paused_for = ? WHERE run_id = ? AND paused_for < ? RETURNING 1"
    taken = Statement(taking, (lease.epoch, cutoff, lease.run_id, cutoff), required=True)
    statements = [taken, *commits.statements(state, changes, lease, release=True)]
    if histories.is_shared(state):
        entries = list(histories.of_steps(state, (entry for entry, _ in changes)))
        statements += history.append((await lineage.root(database, state)).history_key(state.started.user), entries)
    await database.write(statements)
    return len(state.unknown) - known
