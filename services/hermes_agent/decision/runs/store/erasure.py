"""The SQL that erases a user from the runs' tables, and from the ledger. All of it can be done again."""

from collections.abc import Sequence

from hermes_agent.decision.loop.steps import Attempted
from hermes_agent.decision.runs.store import copies, tombstones
from hermes_agent.mesh import fingerprints
from hermes_agent.store import Database, Statement
from hermes_agent.store.audit import erasure as audit
from hermes_agent.store.database import has_component, slots

AT_ONCE = 100
ERASED_REASON = "Its arguments and the reason have been erased."


async def runs_of(database: Database, user: str) -> list[str]:
    """A batch of the user's runs."""
    sql = "SELECT run_id FROM runs WHERE owner = ? ORDER BY run_id DESC LIMIT ?"
    return [run_id for (run_id,) in await database.read(sql, user, AT_ONCE)]


async def unfinished_of(database: Database, user: str) -> list[str]:
    """Parents come before their children."""
    sql = "SELECT run_id FROM runs WHERE owner = ? AND end_time IS NULL ORDER BY run_id"
    return [run_id for (run_id,) in await database.read(sql, user)]


async def unfinished_among(database: Database, run_ids: Sequence[str]) -> list[str]:
    sql = f"SELECT run_id FROM runs WHERE run_id IN ({slots(run_ids)}) AND end_time IS NULL ORDER BY run_id"
    return [run_id for (run_id,) in await database.read(sql, *run_ids)]


async def is_memory_used(database: Database, scope: str) -> bool:
    """Whether any run that is left used this scope of memory."""
    sql = "SELECT 1 FROM runs WHERE memory_scope = ? AND memory_scope <> '' LIMIT 1"
    return bool(await database.read(sql, scope))


async def erase_calls_of_runs(database: Database, run_ids: Sequence[str]) -> int:
    """Erases what is kept of the runs' calls outside their logs. Returns how many unknown outcomes that was."""
    await audit.erase_runs(database, run_ids)
    await erase_results_in_ledger(database, run_ids)
    return await _erase_outcomes(database, f"run_id IN ({slots(run_ids)})", *run_ids)


async def erase_results_in_ledger(database: Database, run_ids: Sequence[str]) -> None:
    """Deletes what the executor kept of the writes of runs that have ended."""
    found = await copies.steps_of(database, run_ids, Attempted)
    await _erase_in_ledger(database, [each.step.attempt for each in found if isinstance(each.step, Attempted)])


async def erase_outcomes(database: Database, user: str) -> int:
    """Erases the user's unknown outcomes, and their notes on others'. Returns how many there were of the first."""
    await database.write([Statement("UPDATE unknown_outcomes SET note = '' WHERE resolved_by = ?", [user])])
    return await _erase_outcomes(database, "owner = ?", user)


async def erase_keyed_calls(database: Database, user: str) -> int:
    """Deletes the keys and stored answers of the user's direct calls. Returns how many there were."""
    count, sql = 0, "SELECT request_key, request_digest, attempt FROM calls WHERE owner = ? LIMIT ?"
    while rows := await database.read(sql, user, AT_ONCE):
        await _erase_in_ledger(database, [attempt for _, _, attempt in rows])
        deleting = "DELETE FROM calls WHERE owner = ? AND request_key = ?"
        used = [tombstones.of_request(user, key, digest) for key, digest, attempt in rows if attempt]
        await database.write([*(Statement(deleting, (user, key)) for key, _, _ in rows), *used])
        count += len(rows)
    return count


async def erase_histories(database: Database, user: str) -> None:
    """Leaves only each call's tool, status, effect and tags. The name of a tool that was not found goes too."""
    emptying = """UPDATE history_entries SET body = NULL, tool = CASE WHEN status = 'not_found' THEN '' ELSE tool END
        WHERE history_id = ? AND (body IS NOT NULL OR status = 'not_found')"""
    revising = "UPDATE histories SET revision = revision + 1 WHERE history_id = ?"
    after, sql = "", "SELECT history_id FROM histories WHERE owner = ? AND history_id > ? ORDER BY history_id LIMIT ?"
    while rows := await database.read(sql, user, after, AT_ONCE):
        await database.write([Statement(each, row) for each in (emptying, revising) for row in rows])
        (after,) = rows[-1]


async def _erase_outcomes(database: Database, condition: str, *values: str) -> int:
    """An outcome stays as open as it was. A fingerprint takes the place of its arguments, to know a repeat by."""
    sql = f"""SELECT outcome_id, arguments FROM unknown_outcomes WHERE {condition} AND (reason <> ? OR note <> '')
        LIMIT 10"""  # Each may hold 16 MiB of arguments.
    erasing = "UPDATE unknown_outcomes SET arguments = ?, reason = ?, note = '', session = '' WHERE outcome_id = ?"
    count = 0
    while rows := await database.read(sql, *values, ERASED_REASON):
        await _erase_in_ledger(database, [outcome_id for outcome_id, _ in rows])
        await database.write([Statement(erasing, (fingerprints.of(text), ERASED_REASON, id_)) for id_, text in rows])
        count += len(rows)
    return count


async def _erase_in_ledger(database: Database, attempts: Sequence[str]) -> None:
    """Deletes the outcomes that the executor kept. The rows stay, so that no attempt can be sent again."""
    if attempts and await has_component(database, "ledger"):
        for start in range(0, len(attempts), AT_ONCE):
            batch = attempts[start : start + AT_ONCE]
            sql = f"UPDATE ledger SET outcome = NULL WHERE attempt IN ({slots(batch)}) AND outcome IS NOT NULL"
            await database.write([Statement(sql, batch)])
