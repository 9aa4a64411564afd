"""The store of messages. A change names the version that it began from, so of two processes one gets a Conflict.

Every method raises StoreError.
"""

from collections.abc import Sequence
from dataclasses import replace

import pydantic

from hermes_agent.decision.runs.store.steplog import ACTIVE, PAUSED, UNFINISHED, run_is
from hermes_agent.decision.triggers.message import Message
from hermes_agent.store import Database, Row, Statement
from hermes_agent.store.database import Value

AT_ONCE = 200
POSITIONED_AT_ONCE = 2000

_BODY = pydantic.TypeAdapter(Message)
_SELECT = "SELECT body, version FROM messages"
_CREATE = """INSERT INTO messages (key, message_id, root, event_type, publisher, priority, state, subscriber, run_id,
    expires, body, due) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now})"""
_AT_WORK = f"FROM messages WHERE state = 'processing' AND {run_is('messages.run_id', ACTIVE)}"


def creation(message: Message) -> Statement:
    fixed = (message.key, message.message_id, message.root, message.event_type, message.publisher, message.priority)
    return Statement(_CREATE, (*fixed, *_moving(message)))


def change(message: Message, delay: float = 0) -> Statement:
    return Statement(
        """UPDATE messages SET state = ?, subscriber = ?, run_id = ?, expires = ?, body = ?, due = {now} + ?,
        relayed = NULL, version = version + 1 WHERE key = ? AND version = ? RETURNING 1""",
        (*_moving(message), delay, message.key, message.version),
        required=True,
    )


def lock(name: str) -> Statement:
    return Statement("INSERT INTO marks VALUES (?, 0) ON CONFLICT (name) DO UPDATE SET value = marks.value", [name])


def taking(message: Message, most: int) -> list[Statement]:
    """The change to `processing`, if its subscriber is at work on fewer than `most`, over all processes."""
    room = f"SELECT 1 WHERE (SELECT count(*) {_AT_WORK} AND subscriber = ?) < ?"
    return [
        lock(f"subscriber {message.subscriber}"),
        Statement(room, (message.subscriber, most), required=True),
        change(message),
    ]


class Messages:
    """`root` narrows a query to one chain."""

    def __init__(self, database: Database) -> None:
        self.database = database

    async def by_id(self, publisher: str, message_id: str) -> Message | None:
        sql = f"{_SELECT} WHERE message_id = ? AND publisher = ?"
        return next(iter(await self._read(sql, message_id, publisher)), None)

    async def publishers(self, message_id: str, most: int) -> list[str]:
        """Those that have a message with this id."""
        sql = "SELECT publisher FROM messages WHERE message_id = ? ORDER BY publisher LIMIT ?"
        return [publisher for (publisher,) in await self.database.read(sql, message_id, most)]

    async def chain(self, root: str, most: int) -> list[Message]:
        """Each after its cause, whatever the clocks of the processes that made them."""
        found = await self._read(f"{_SELECT} WHERE root = ? ORDER BY key LIMIT ?", root, most)
        return sorted(found, key=lambda message: (message.hop_count, message.copy))

    async def is_moving(self, root: str) -> bool:
        """Whether any message of the chain will go on without a person."""
        sql = f"""SELECT 1 FROM messages WHERE root = ? AND state IN ('queued', 'processing')
            AND NOT (state = 'processing' AND {run_is("messages.run_id", PAUSED)}) LIMIT 1"""
        return bool(await self.database.read(sql, root))

    async def awaited_runs(self, root: str) -> list[str]:
        """The runs at work on the chain's messages, and those that take up the room that its queued ones need."""
        sql = f"""SELECT run_id {_AT_WORK} AND (root = ? OR subscriber IN
            (SELECT subscriber FROM messages WHERE root = ? AND state = 'queued'))"""
        return [run_id for (run_id,) in await self.database.read(sql, root, root)]

    async def page(self, publisher: str | None, state: str, event_type: str, before: str, most: int) -> list[Message]:
        """Newest first."""
        wanted = {"publisher": publisher, "state": state, "event_type": event_type}
        conditions = "".join(f"{column} = ? AND " for column, value in wanted.items() if value)
        sql = f"{_SELECT} WHERE {conditions} key < ? ORDER BY key DESC LIMIT ?"
        return await self._read(sql, *filter(None, wanted.values()), before or "g", most)

    async def waited_for(self) -> list[str]:
        """The subscribers that have messages queued, found by hopping along the index."""
        after = "SELECT min(subscriber) FROM messages WHERE state = 'queued' AND subscriber >"
        sql = f"""WITH RECURSIVE names (name) AS ({after} '' UNION ALL
            SELECT ({after} name) FROM names WHERE name IS NOT NULL) SELECT name FROM names WHERE name IS NOT NULL"""
        return [name for (name,) in await self.database.read(sql)]

    async def at_work(self) -> dict[str, int]:
        return dict(await self.database.read(f"SELECT subscriber, count(*) {_AT_WORK} GROUP BY subscriber"))

    async def queued(self, subscriber: str, most: int, root: str = "", *, waited: float = 0) -> list[Message]:
        """The most urgent first, of those that have been due for `waited` seconds."""
        sql = f"{_SELECT} WHERE state = 'queued' AND subscriber = ? AND due <= {{now}} - ? {_within(root)}"
        return await self._read(f"{sql} ORDER BY priority DESC, key LIMIT ?", subscriber, waited, *_given(root), most)

    async def due_among(self, keys: Sequence[str]) -> list[Message]:
        sql = f"{_SELECT} WHERE key IN ({', '.join('?' * len(keys))}) AND state = 'queued' AND due <= {{now}}"
        return await self._read(sql, *keys)

    async def expired(self, root: str = "") -> list[Message]:
        sql = f"{_SELECT} WHERE state = 'queued' AND expires IS NOT NULL AND expires <= {{now}} {_within(root)} LIMIT ?"
        return await self._read(sql, *_given(root), AT_ONCE)

    async def handled(self, root: str = "") -> list[Message]:
        """Those whose run has ended."""
        sql = f"""{_SELECT} WHERE state = 'processing' {_within(root)}
            AND NOT {run_is("messages.run_id", UNFINISHED)} LIMIT ?"""
        return await self._read(sql, *_given(root), AT_ONCE)

    async def after(self, position: int) -> list[tuple[int, Message]]:
        """In the order of their positions. One is given only after its message's commit, so a cursor skips none."""
        if await self.database.read("SELECT 1 FROM messages WHERE position IS NULL LIMIT 1"):
            numbering = """UPDATE messages SET position = number + (SELECT value FROM marks WHERE name = 'position')
                FROM (SELECT key AS own, row_number() OVER (ORDER BY key) AS number FROM messages
                WHERE position IS NULL ORDER BY key LIMIT ?) AS new WHERE key = own"""
            noting = """UPDATE marks SET value = (SELECT max(position) FROM messages)
                WHERE name = 'position' AND value < (SELECT max(position) FROM messages)"""
            await self.database.write([lock("position"), Statement(numbering, [POSITIONED_AT_ONCE]), Statement(noting)])
        sql = "SELECT position, body, version FROM messages WHERE position > ? ORDER BY position LIMIT ?"
        return [(row[0], _message(row[1:])) for row in await self.database.read(sql, position, AT_ONCE)]

    async def delete_old(self, keep_seconds: float) -> None:
        """A dead message stays until it is replayed."""
        old = "state IN ('done', 'unclaimed', 'expired') AND due < {now} - ?"
        sql = f"DELETE FROM messages WHERE key IN (SELECT key FROM messages WHERE {old} LIMIT ?) AND {old} RETURNING 1"
        while (await self.database.write([Statement(sql, (keep_seconds, AT_ONCE, keep_seconds))]))[0]:
            pass

    async def _read(self, sql: str, *values: Value) -> list[Message]:
        return [_message(row) for row in await self.database.read(sql, *values)]


def _within(root: str) -> str:
    return "AND root = ?" if root else ""


def _given(root: str) -> Sequence[str]:
    return [root] if root else []


def _moving(message: Message) -> tuple[Value, ...]:
    return message.state, message.subscriber, message.run_id, message.expires, _BODY.dump_json(message).decode()


def _message(row: Row) -> Message:
    return replace(_BODY.validate_json(row[0]), version=row[1])
