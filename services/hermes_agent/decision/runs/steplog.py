"""The tables that hold runs. `steps` is the truth; `runs` repeats what lists and look-ups need."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, get_args

import pydantic

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Started, Step
from hermes_agent.store import Database, Statement

SUMMARY_CHARACTERS = 1000

_FORMATS = [
    [
        """CREATE TABLE runs (
            run_id TEXT PRIMARY KEY, owner TEXT NOT NULL, actor TEXT NOT NULL, session TEXT NOT NULL,
            agent TEXT NOT NULL, input TEXT NOT NULL, trace_id TEXT NOT NULL, start_time DOUBLE PRECISION NOT NULL,
            state TEXT NOT NULL, answer TEXT, error TEXT NOT NULL DEFAULT '', end_time DOUBLE PRECISION,
            input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX runs_by_owner ON runs (owner, run_id)",
        "CREATE INDEX runs_by_actor ON runs (actor, run_id) WHERE actor <> ''",
        "CREATE INDEX runs_by_session ON runs (owner, session, run_id) WHERE session <> ''",
        """CREATE TABLE steps (
            run_id TEXT NOT NULL, seq INTEGER NOT NULL, time DOUBLE PRECISION NOT NULL,
            latency DOUBLE PRECISION NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL, PRIMARY KEY (run_id, seq)
        )""",
    ]
]
_CODECS: dict[str, pydantic.TypeAdapter[Any]] = {
    kind.__name__.lower(): pydantic.TypeAdapter(kind) for kind in get_args(Step)
}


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


@dataclass(frozen=True)
class Sight:
    """Whose runs somebody may see: everyone's, or a user's and perhaps those that the user started for others."""

    user: str | None
    or_acted: bool = False

    def includes(self, started: Started) -> bool:
        return self.user in (None, started.user) or (self.or_acted and self.user == started.actor)


class StepLog:
    """Every method raises StoreError."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def open(self) -> None:
        await self._database.migrate("runs", _FORMATS)

    async def append(self, state: RunState, entries: Sequence[Entry]) -> None:
        """`state` already has the entries applied."""
        statements = [_insert_run(state)] if isinstance(entries[0].step, Started) else []
        statements += [_insert_step(state.run_id, entry) for entry in entries]
        await self._database.write([*statements, _update_run(state)])

    async def entries(self, run_id: str, after_seq: int = 0) -> list[Entry]:
        sql = "SELECT seq, time, latency, kind, body FROM steps WHERE run_id = ? AND seq > ? ORDER BY seq"
        rows = await self._database.read(sql, run_id, after_seq)
        return [Entry(seq, time, latency, _CODECS[kind].validate_json(body)) for seq, time, latency, kind, body in rows]

    async def state(self, run_id: str) -> RunState | None:
        entries = await self.entries(run_id)
        return RunState.fold(run_id, entries) if entries else None

    async def summaries(self, sight: Sight, before: str, most: int) -> list[Summary]:
        """Newest first. Each way of seeing a run is its own query, so that each follows an index."""
        whose = ["owner = ?", *["actor = ? AND actor <> ''"] * sight.or_acted] if sight.user else ["TRUE"]
        rows = []
        for condition in whose:
            sql = f"""SELECT run_id, owner, actor, session, agent, input, trace_id, start_time, state, answer, error,
                end_time, input_tokens, output_tokens FROM runs
                WHERE {condition} AND run_id < ? ORDER BY run_id DESC LIMIT ?"""
            rows += await self._database.read(sql, *filter(None, [sight.user]), before or "g", most)
        return [Summary(*row) for row in sorted(rows, key=lambda row: row[0], reverse=True)[:most]]

    async def earlier_in_session(self, state: RunState, most: int) -> list[str]:
        """Oldest first."""
        sql = """SELECT run_id FROM runs WHERE owner = ? AND session = ? AND session <> '' AND run_id < ?
            ORDER BY run_id DESC LIMIT ?"""
        rows = await self._database.read(sql, state.started.user, state.started.session, state.run_id, most)
        return [run_id for (run_id,) in reversed(rows)]


def _insert_run(state: RunState) -> Statement:
    started = state.started
    who = (state.run_id, started.user, started.actor, started.session, started.agent.name)
    return Statement(
        "INSERT INTO runs (run_id, owner, actor, session, agent, input, trace_id, start_time, state) "
        "VALUES (?,?,?,?,?,?,?,?,?)",
        (*who, _brief(started.input), started.trace_id, state.start_time, state.name),
    )


def _insert_step(run_id: str, entry: Entry) -> Statement:
    kind = type(entry.step).__name__.lower()
    body = _CODECS[kind].dump_json(entry.step).decode()
    return Statement(
        "INSERT INTO steps VALUES (?,?,?,?,?,?)", (run_id, entry.seq, entry.time, entry.latency, kind, body)
    )


def _update_run(state: RunState) -> Statement:
    answer, error = (state.ended.answer, state.ended.error) if state.ended else (None, "")
    outcome = (state.name, answer and _brief(answer), _brief(error), state.end_time)
    return Statement(
        """UPDATE runs SET state = ?, answer = ?, error = ?, end_time = ?, input_tokens = ?, output_tokens = ?
        WHERE run_id = ?""",
        (*outcome, state.input_tokens, state.output_tokens, state.run_id),
    )


def _brief(text: str) -> str:
    """Not every database takes a NUL in text."""
    text = text if len(text) <= SUMMARY_CHARACTERS else text[: SUMMARY_CHARACTERS - 1] + "…"
    return text.replace("\0", "\ufffd")
