"""The outbox: queued messages that are due, and whose `relayed` is NULL. Any change to a message clears that.

Every method raises StoreError. Updates skip locked rows, so that they never wait for a delivery or for each other.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hermes_agent.decision.triggers.message_store import BATCH_SIZE
from hermes_agent.store import Database, Statement
from hermes_agent.store.database import slots

_RELAYED = "FROM messages WHERE state = 'queued' AND subscriber = ? AND relayed < {now} - ?"


class Entry(NamedTuple):
    key: str
    version: int
    subscriber: str
    priority: int


class Outbox:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def due(self, subscribers: Collection[str]) -> list[Entry]:
        sql = f"""SELECT key, version, subscriber, priority FROM messages WHERE state = 'queued' AND relayed IS NULL
            AND due <= {{now}} AND subscriber IN ({slots(subscribers)}) ORDER BY priority DESC, key LIMIT ?"""
        return [Entry(*row) for row in await self._database.read(sql, *subscribers, BATCH_SIZE)]

    async def mark(self, entries: Iterable[Entry]) -> None:
        """Marks these as relayed, except any that has changed since it was read."""
        by_version = defaultdict(list)
        for entry in entries:
            by_version[entry.version].append(entry.key)
        sql = """UPDATE messages SET relayed = {now} WHERE key IN
            (SELECT key FROM messages WHERE version = ? AND key IN (%s) {skip_locked})"""
        await self._database.write([Statement(sql % slots(keys), (each, *keys)) for each, keys in by_version.items()])

    async def count_relayed(self, subscriber: str, seconds_ago: float) -> int:
        """How many messages are still queued, though the broker took them over `seconds_ago`."""
        return int((await self._database.read(f"SELECT count(*) {_RELAYED}", subscriber, seconds_ago))[0][0])

    async def put_back(self, subscriber: str, seconds_ago: float) -> None:
        sql = f"UPDATE messages SET relayed = NULL WHERE key IN (SELECT key {_RELAYED} {{skip_locked}})"
        await self._database.write([Statement(sql, (subscriber, seconds_ago))])
