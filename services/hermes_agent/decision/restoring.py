"""After the store has lost commits, work that it shows as unfinished may have been done. This stops all such work.

Any number of processes may do it at once, and each does it to the end before it takes on a run or a message.
"""

import contextlib
import logging
import time
from dataclasses import dataclass

from hermes_agent.config import Config
from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.steps import Entry, Restored
from hermes_agent.decision.runs import appending, tables
from hermes_agent.decision.runs.backfill import backfill
from hermes_agent.decision.runs.leases import Lease
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.triggers import messages
from hermes_agent.decision.triggers import tables as trigger_tables
from hermes_agent.store import Conflict, Database, Statement, StoreError, ids, open_store
from hermes_agent.store.restore_detector import report_restore
from hermes_wire.errors import SetupError

log = logging.getLogger("hermes.runs")

AT_ONCE = 200
EPOCH_LEAP = 1000  # A live process may hold a later epoch than the restored store has.

_DEAD = "The store was restored, so this message may have been handled. Check before you replay it."


@dataclass
class Contained:
    paused_runs: int = 0
    unknown_outcomes: int = 0
    dead_messages: int = 0


async def declare_restored(config: Config) -> tuple[str, Contained]:
    """`hermes store restored`. Returns the store's name too. Raises SetupError."""
    async with open_store(config, {"runs": tables.FORMATS, "triggers": trigger_tables.FORMATS}) as store:
        try:
            await backfill(store.database)
            await report_restore(store.database)
            return store.database.name, await contain(store.database)
        except StoreError as error:
            raise SetupError(f"{error} Run this command again.") from None


async def contain(database: Database) -> Contained:
    """Raises StoreError."""
    done = Contained()
    for number, cutoff in await database.read("SELECT number, cutoff FROM restores WHERE contained = 0"):
        await _pause_runs(database, cutoff, done)
        await _end_messages(database, cutoff, done)
        await database.write(
            [*_skip_ahead(cutoff), Statement("UPDATE restores SET contained = 1 WHERE number = ?", [number])]
        )
    counts = (done.paused_runs, done.unknown_outcomes, done.dead_messages)
    log.info("After a restore, %d runs are paused, %d writes unknown and %d messages dead.", *counts)
    return done


async def _end_messages(database: Database, cutoff: str, done: Contained) -> None:
    """A message whose run has ended counts too, since the message that follows from it may have been handled."""
    store = messages.Messages(database)
    while found := await store.page(None, "queued", "", cutoff, AT_ONCE) or [
        message for message in await store.handled() if message.key < cutoff
    ]:
        with contextlib.suppress(Conflict):
            await database.write([messages.change(message.ended("dead", _DEAD)) for message in found])
            done.dead_messages += len(found)


async def _pause_runs(database: Database, cutoff: str, done: Contained) -> None:
    sql = "SELECT run_id, epoch FROM runs WHERE end_time IS NULL AND run_id < ? AND paused_for < ? LIMIT ?"
    while rows := await database.read(sql, cutoff, cutoff, AT_ONCE):
        for run_id, epoch in rows:
            with contextlib.suppress(Conflict):  # It has moved, and is looked at again.
                done.unknown_outcomes += await _pause(database, Lease(run_id, epoch + EPOCH_LEAP), cutoff)
                done.paused_runs += 1


async def _pause(database: Database, lease: Lease, cutoff: str) -> int:
    """Takes the run from whoever holds it. Returns how many of its writes were under way. Raises Conflict."""
    state = await StepLog(database).state(lease.run_id)
    if state is None or state.ended:
        raise Conflict
    known = len(state.unknown)
    changes: list[appending.Change] = []
    for step in [*decide.in_doubt(state, "The store's history ends"), Restored()]:
        entry, before = Entry(state.seq + 1, time.time(), 0, step), state.name
        state.apply(entry)
        changes.append((entry, state.name if state.name != before else None))
    taking = "UPDATE runs SET epoch = ?, woken = 0, paused_for = ? WHERE run_id = ? AND paused_for < ? RETURNING 1"
    taken = Statement(taking, (lease.epoch, cutoff, lease.run_id, cutoff), required=True)
    await database.write([taken, *appending.statements(state, changes, lease, let_go=True)])
    return len(state.unknown) - known


def _skip_ahead(cutoff: str) -> list[Statement]:
    """No schedule catches up and no notice is made again. New messages come after any cursor that a consumer has."""
    now = ids.microseconds(cutoff) / 1e6
    raising = """INSERT INTO marks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value
        WHERE marks.value < excluded.value"""
    return [
        Statement("UPDATE schedules SET checked = ? WHERE checked < ?", (now, now)),
        Statement(raising, ("notices", now)),
        Statement(raising, ("position", float(int(now * 1000)))),
    ]
