"""The record of erasures. The decision service adds to it, and a process that caches users' words watches it."""

from hermes_agent.store import ids
from hermes_agent.store.database import Database, Statement
from hermes_wire import jsontext

TABLES = [
    # `counts` is NULL until the erasure has finished.
    """CREATE TABLE erasures (
        erasure_id TEXT PRIMARY KEY, owner TEXT NOT NULL, erased_by TEXT NOT NULL, actor TEXT NOT NULL, counts TEXT
    )"""
]


async def begin(database: Database, user: str, by: str, actor: str) -> str:
    """Records that an erasure has begun, and returns its id. Raises StoreError."""
    row = (erasure_id := ids.new_id(), user, by, actor)
    await database.write([Statement("INSERT INTO erasures VALUES (?, ?, ?, ?, NULL)", row)])
    return erasure_id


def finishing(erasure_id: str, counts: dict[str, int]) -> Statement:
    return Statement("UPDATE erasures SET counts = ? WHERE erasure_id = ?", (jsontext.dump(counts), erasure_id))


async def finished(database: Database) -> int:
    """How many erasures have finished. Raises StoreError."""
    return int((await database.read("SELECT count(counts) FROM erasures"))[0][0])
