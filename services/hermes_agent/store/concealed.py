"""The table of what `conceal` takes out of results. It is the only place in the store that holds those values.

The decision service adds a row with the ending of its call. The executor adds it with an outcome that it keeps.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hermes_agent.mesh.proto.internal.v1.executor_pb2 import Concealed
from hermes_agent.store.database import KEY_MARKS, Database, Statement, key_batches

KEEP_SECONDS = 86400
DELETE_AT_ONCE = 200

FORMATS = [
    [],
    [
        # `run_id` is empty for a direct call. `original` is the result or the error as its tool gave it.
        """CREATE TABLE concealed (
            concealed_id TEXT PRIMARY KEY, owner TEXT NOT NULL, actor TEXT NOT NULL, run_id TEXT NOT NULL,
            tool TEXT NOT NULL, original TEXT NOT NULL, fields TEXT NOT NULL, expires DOUBLE PRECISION NOT NULL
        )""",
        "CREATE INDEX concealed_by_run ON concealed (run_id)",
        "CREATE INDEX concealed_by_expiry ON concealed (expires)",
    ],
]


class Kept(NamedTuple):
    """One call's row. `original_json` and `fields_json` are as in the message Concealed of executor.proto."""

    id: str
    user: str
    actor: str
    run_id: str
    tool: str
    original_json: str
    fields_json: str
    expires: float

    @classmethod
    def of(cls, value: Concealed) -> "Kept":
        return cls(
            value.id, value.user, value.actor, value.run_id, value.tool, value.original_json, value.fields_json, 0
        )

    def as_message(self) -> Concealed:
        return Concealed(**{name: value for name, value in self._asdict().items() if name != "expires"})


def adding(value: Concealed) -> list[Statement]:
    """Adds a row that expires in a day, if there is a value. A row that is there already keeps its time."""
    sql = "INSERT INTO concealed VALUES (?, ?, ?, ?, ?, ?, ?, {now} + ?) ON CONFLICT DO NOTHING"
    return [Statement(sql, (*Kept.of(value)[:-1], KEEP_SECONDS))] if value.id else []


async def read(database: Database, ids: Sequence[str]) -> dict[str, Kept]:
    """Those of these rows that have not expired, in the order of `ids`. Raises StoreError."""
    sql = f"SELECT * FROM concealed WHERE concealed_id IN ({KEY_MARKS}) AND expires > {{now}}"
    found: dict[str, Kept] = {}
    for batch in key_batches(ids):
        found |= {row[0]: Kept(*row) for row in await database.read(sql, *batch)}
    return {each: found[each] for each in ids if each in found}


def forgetting(run_ids: Sequence[str], is_gone: str) -> list[Statement]:
    """Statements to end a transaction that deletes runs. `is_gone` is SQL that says of a run's id whether it went."""
    sql = f"DELETE FROM concealed WHERE run_id = ? AND {is_gone}"
    return [Statement(sql, (run_id, run_id)) for run_id in run_ids]


def erasing(user: str) -> list[Statement]:
    """Statements that delete all of a user's values, with those of direct calls."""
    return [Statement("DELETE FROM concealed WHERE owner = ?", [user])]


async def delete_expired(database: Database) -> None:
    """Raises StoreError."""
    expired = "SELECT concealed_id FROM concealed WHERE expires <= {now} ORDER BY expires LIMIT ?"
    deleting = Statement(f"DELETE FROM concealed WHERE concealed_id IN ({expired}) RETURNING 1", [DELETE_AT_ONCE])
    if await database.read(expired, 1):
        while len((await database.write([deleting]))[0]) == DELETE_AT_ONCE:
            pass
        await database.checkpoint()
