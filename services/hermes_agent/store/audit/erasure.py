"""Takes a user's words out of audit records. Who called what, when, and how it ended stay. All raise StoreError."""

import time
from collections.abc import Sequence

from hermes_agent.store.audit.records import Record, adding, name_key, time_of
from hermes_agent.store.database import Database, Statement, Value, has_component
from hermes_wire import jsontext

AT_ONCE = 1000
TOOL = "hermes.users.erase"  # An erasure's own record has this for its tool.

_OWN = "owner_key = ? AND owner = ?"
# The name of a tool that was not found may be anything that somebody wrote.
_ERASING = f"""UPDATE audit SET omitted = CASE WHEN arguments IS NULL THEN omitted ELSE 'erased' END, arguments = NULL,
    digests = substr(digests, 1, 16), address = NULL,
    tool = CASE WHEN outcome = 'not_found' THEN 'unknown' ELSE tool END,
    tool_key = CASE WHEN outcome = 'not_found' THEN {name_key("unknown")} ELSE tool_key END"""


async def has_calls_under_way(database: Database, user: str) -> bool:
    """Whether a call of the user's that has an effect, in a run or not, has yet to end and still has time to."""
    sql = "SELECT 1 FROM audit WHERE status = 'pending' AND status <> 'ok' AND deadline > ? AND owner = ? LIMIT 1"
    return bool(await database.read(sql, time.time(), user))


async def erase_user(database: Database, user: str) -> None:
    """Also deletes the outcomes that the ledger has kept of the user's writes, which only their records lead to."""
    own, after, has_ledger = (name_key(user), user), -1, await has_component(database, "ledger")
    page = f"""SELECT max(time_ns) FROM
        (SELECT time_ns FROM audit WHERE {_OWN} AND time_ns > ? ORDER BY time_ns LIMIT ?) AS page"""
    while last := (await database.read(page, *own, after, AT_ONCE))[0][0]:
        await database.write(_erasing(f"{_OWN} AND time_ns > ? AND time_ns <= ?", (*own, after, last), has_ledger))
        after = last


async def erase_runs(database: Database, run_ids: Sequence[str]) -> None:
    """The same for the calls of runs, whoever's they are. A call's id begins with its run's."""
    has_ledger, within = await has_component(database, "ledger"), "call_id > ? AND call_id < ?"
    await database.write([each for id_ in run_ids for each in _erasing(within, (id_, f"{id_}g"), has_ledger)])


def record(erasure_id: str, user: str, by: str, actor: str, roles: Sequence[str]) -> list[Statement]:
    """Stores the record of an erasure of `user`."""
    arguments = jsontext.dump({"name": user})
    made = Record(erasure_id, time_of(erasure_id), by, TOOL, "allowed", "ok", actor=actor, arguments=arguments)
    return adding([made._replace(roles=roles)])


def _erasing(condition: str, values: Sequence[Value], has_ledger: bool) -> list[Statement]:
    kept = f"""UPDATE ledger SET outcome = NULL WHERE outcome IS NOT NULL
        AND attempt IN (SELECT attempt FROM audit WHERE {condition})"""
    return [*[Statement(kept, values)] * has_ledger, Statement(f"{_ERASING} WHERE {condition}", values)]
