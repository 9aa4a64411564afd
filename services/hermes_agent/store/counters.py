"""The counts behind rate limits, which are exact over any number of processes.

The router charges them, or has the executor do so in the transaction that enters a write in the ledger. A counter
has no maximum and no window of its own, so changing a limit does not reset its count.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from hermes_agent.store import ids
from hermes_agent.store.database import Conflict, Database, Statement

FORMATS = [
    [],  # The first release kept no counts.
    [
        # A counter's row is the lock on it. `issued` numbers its charges, and `time` never goes back.
        "CREATE TABLE counters (counter TEXT PRIMARY KEY, issued BIGINT NOT NULL, time DOUBLE PRECISION NOT NULL)",
        """CREATE TABLE charges (
            attempt TEXT NOT NULL, counter TEXT NOT NULL, time DOUBLE PRECISION NOT NULL, number BIGINT NOT NULL,
            PRIMARY KEY (attempt, counter)
        )""",
        "CREATE INDEX charges_in_order ON charges (counter, time, number)",
    ],
]
LONGEST_WINDOW_SECONDS = 86400
DELETE_BATCH_SIZE = 5000

_LOCK = """INSERT INTO counters VALUES (?, 1, {now}) ON CONFLICT (counter) DO UPDATE SET issued = counters.issued + 1,
    time = CASE WHEN excluded.time > counters.time THEN excluded.time ELSE counters.time END"""
_IN_WINDOW = "FROM charges WHERE charges.counter = counters.counter AND charges.time > counters.time - ?"
# The numbers give an upper bound with one look at the index. Only a counter that is nearly full is counted.
_HAS_ROOM = f"""CASE
    WHEN issued - COALESCE((SELECT number {_IN_WINDOW} ORDER BY charges.time, number LIMIT 1), issued) < ?
    THEN TRUE ELSE (SELECT count(*) {_IN_WINDOW}) < ? END"""


class Limit(Protocol):
    """At most `most` charges on the counter in any `seconds`."""

    @property
    def counter(self) -> str: ...
    @property
    def most(self) -> int: ...
    @property
    def seconds(self) -> float: ...


@dataclass(frozen=True)
class Room:
    """How many more calls a limit allows now, and if none, the seconds until it allows one."""

    calls: int
    seconds: float = 0


def charge_statements(attempt: str, limits: Sequence[Limit]) -> list[Statement]:
    """Statements that put one charge on each counter. Their transaction raises Conflict if a limit is used up."""
    statements = []
    for counter in sorted({limit.counter for limit in limits}):  # One order of locking avoids deadlocks.
        own = [limit for limit in limits if limit.counter == counter]
        sql = _charging(len(own))
        windows = [value for limit in own for value in (limit.seconds, limit.most) * 2]
        statements += [Statement(_LOCK, [counter]), Statement(sql, (attempt, counter, *windows), required=True)]
    return statements


@functools.cache
def _charging(limits: int) -> str:
    return f"""INSERT INTO charges SELECT ?, counter, time, issued FROM counters
        WHERE counter = ? AND {" AND ".join([_HAS_ROOM] * limits)} RETURNING 1"""


def is_no_room(conflict: Conflict) -> bool:
    """Whether one of the `charge_statements` found its limit used up."""
    return conflict.statement is not None and _HAS_ROOM in conflict.statement.sql


class Counters:
    """The counters in the store. Every method raises StoreError."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def room(self, limit: Limit) -> Room:
        sql = """SELECT count(*), min(time) - {now} FROM
            (SELECT time FROM charges WHERE counter = ? AND time > {now} - ? ORDER BY time DESC LIMIT ?) AS latest"""
        [(used, oldest)] = await self._database.read(sql, limit.counter, limit.seconds, limit.most)
        return Room(limit.most - used) if used < limit.most else Room(0, oldest + limit.seconds)

    async def take(self, attempt: str, limits: Sequence[Limit]) -> bool:
        """Charges all of the limits, or none if one is used up. Returns whether it did."""
        try:
            await self._database.write(charge_statements(attempt, limits))
        except Conflict:
            return False
        return True

    async def give_back(self, attempt: str, limits: Sequence[Limit] = ()) -> None:
        await self._database.write([Statement("DELETE FROM charges WHERE attempt = ?", [attempt])])

    async def forget_old(self) -> None:
        cutoff = ids.cutoff(LONGEST_WINDOW_SECONDS)
        old = "SELECT attempt FROM charges WHERE attempt < ? AND time < {now} - ? LIMIT ?"
        delete = Statement(
            f"DELETE FROM charges WHERE attempt IN ({old}) RETURNING 1",
            (cutoff, LONGEST_WINDOW_SECONDS, DELETE_BATCH_SIZE),
        )
        while (await self._database.write([delete]))[0]:
            pass
        await self._database.write([Statement("DELETE FROM counters WHERE time < {now} - ?", [LONGEST_WINDOW_SECONDS])])
