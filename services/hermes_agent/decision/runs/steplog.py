"""Reads runs, and their changes. Every method raises StoreError."""

import asyncio
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry
from hermes_agent.decision.runs import codec
from hermes_agent.store import Database, Statement

POLL_SECONDS = 0.25
LATE_SECONDS = 6  # a change is stamped before its transaction commits, by at most this

_SUMMARIES = """SELECT run_id, owner, actor, session, agent, input, trace_id, start_time, state, answer, error,
    end_time, input_tokens, output_tokens, cost, parent, trigger, COALESCE(problems, '') FROM runs"""
_IN_MEMORY = "memory_scope = ? AND memory_scope <> '' AND owner = ?"
# Whether a row of `runs` handles a message, or descends from a run that does. Only a topmost run has a trigger.
_FOR_A_MESSAGE = """EXISTS (WITH RECURSIVE above (parent, trigger) AS (
    SELECT runs.parent, runs.trigger UNION ALL
    SELECT up.parent, up.trigger FROM above JOIN runs AS up ON up.run_id = above.parent
) SELECT 1 FROM above WHERE above.trigger <> '' AND above.trigger NOT LIKE 'schedule:%')"""


@dataclass(frozen=True)
class Summary:
    """A run without its steps, and with only the beginning of its input and answer."""

    run_id: str
    user: str
    actor: str
    session: str
    agent: str
    input: str
    trace_id: str
    start_time: float
    state: str
    answer: str | None
    error: str
    end_time: float | None
    input_tokens: int
    output_tokens: int
    cost: float | None
    parent: str
    trigger: str
    problems: str  # statuses, with spaces between


@dataclass(frozen=True)
class Change:
    run_id: str
    seq: int
    state: str
    time: float


@dataclass(frozen=True)
class Sight:
    """Whose runs somebody may see: everyone's, or a user's and perhaps those that the user started for others."""

    user: str | None
    or_acted: bool = False

    def includes(self, user: str, actor: str) -> bool:
        return self.user in (None, user) or (self.or_acted and self.user == actor)

    def as_sql(self) -> tuple[str, list[str]]:
        if self.user is None:
            return "TRUE", []
        return ("(owner = ? OR actor = ?)", [self.user] * 2) if self.or_acted else ("owner = ?", [self.user])


class StepLog:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def entries(self, run_id: str, after_seq: int = 0) -> list[Entry]:
        sql = "SELECT seq, time, latency, kind, body FROM steps WHERE run_id = ? AND seq > ? ORDER BY seq"
        rows = await self._database.read(sql, run_id, after_seq)
        return [Entry(seq, time, latency, codec.decode(kind, body)) for seq, time, latency, kind, body in rows]

    async def exported(self, run_id: str) -> list[str]:
        """Each step as it is stored, with the fields of whichever format it was written in."""
        sql = "SELECT seq, time, latency, kind, body FROM steps WHERE run_id = ? ORDER BY seq"
        return [codec.exported(run_id, *row) for row in await self._database.read(sql, run_id)]

    async def state(self, run_id: str) -> RunState | None:
        entries = await self.entries(run_id)
        return RunState.fold(run_id, entries) if entries else None

    async def by_request(self, user: str, request_key: str) -> tuple[str, str] | None:
        """The run's id, and the digest of the request that started it."""
        sql = "SELECT run_id, request_digest FROM runs WHERE owner = ? AND request_key = ?"
        return next(iter(await self._database.read(sql, user, request_key)), None)

    async def summaries(self, sight: Sight, before: str, most: int, **wanted: str) -> list[Summary]:
        """Newest first, with these values in these columns. Each way of seeing a run is a query on its own index."""
        whose = ["owner = ?", *["actor = ? AND actor <> ''"] * sight.or_acted] if sight.user else ["TRUE"]
        rows, wanted = [], {column: value for column, value in wanted.items() if value}
        filters = "".join(f" AND {column} = ?" for column in wanted)
        for condition in whose:
            sql = f"{_SUMMARIES} WHERE {condition}{filters} AND run_id < ? ORDER BY run_id DESC LIMIT ?"
            rows += await self._database.read(sql, *filter(None, [sight.user]), *wanted.values(), before or "g", most)
        return [Summary(*row) for row in sorted(rows, key=lambda row: row[0], reverse=True)[:most]]

    async def remembered(self, run_id: str, scope: str, user: str, most: int) -> list[Summary]:
        """What a run recalls: its user's runs that succeeded with this memory, newest first.

        A subscriber's runs share one user, whoever published the message. So they neither recall nor are recalled.
        """
        if await self._database.read(f"SELECT 1 FROM runs WHERE run_id = ? AND {_FOR_A_MESSAGE}", run_id):
            return []
        sql = f"""{_SUMMARIES} WHERE {_IN_MEMORY} AND state = 'succeeded' AND NOT {_FOR_A_MESSAGE}
            ORDER BY run_id DESC LIMIT ?"""
        return [Summary(*row) for row in await self._database.read(sql, scope, user, most)]

    async def forget(self, scope: str, user: str) -> None:
        """The user's runs stay, and are no longer remembered."""
        await self._database.write([Statement(f"UPDATE runs SET memory_scope = '' WHERE {_IN_MEMORY}", (scope, user))])

    async def changes(self, sight: Sight) -> AsyncGenerator[list[Change]]:
        """Those since the last batch, by any process, for good. The first batch is empty, and marks the start."""
        whose, values = sight.as_sql()
        # SQLite keeps the order of a CROSS JOIN. Left to itself, or asked to sort, it reads every run or step.
        sql = f"""SELECT steps.run_id, steps.seq, new_state, time FROM steps CROSS JOIN runs
            WHERE changed_at > ? AND runs.run_id = steps.run_id AND {whose}"""
        seen: set[Change] | None = None
        [(since,)] = await self._database.read("SELECT {now}")
        while True:
            [(now,)] = await self._database.read("SELECT {now}")
            found = [Change(*row) for row in sorted(await self._database.read(sql, since - LATE_SECONDS, *values))]
            yield [] if seen is None else [change for change in found if change not in seen]
            seen, since = set(found), now
            await asyncio.sleep(POLL_SECONDS)
