"""The order of a session's conversation.

A turn is a stretch of a run's steps. It ends when the run does, or when the run lets its session go on while it waits.
So most runs have one turn, and one that is retried or comes back after others has more. Only the run that has the
session's turn gives out numbers, so the turns before a number never change their order.
"""

from collections.abc import Iterable
from typing import NamedTuple

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.store.leases import WAKING, Lease
from hermes_agent.store import Database, Row, Statement
from hermes_agent.store.ids import new_id

TABLES = [
    # A turn has the steps above `after_seq`, up to `seq`. Its `number` is 0 if its run ended out of turn, until the
    # next run takes the turn. `version` changes whenever one of those steps does.
    """CREATE TABLE session_turns (
        run_id TEXT NOT NULL, seq INTEGER NOT NULL, after_seq INTEGER NOT NULL, owner TEXT NOT NULL,
        session TEXT NOT NULL, number INTEGER NOT NULL, version TEXT NOT NULL, is_reset INTEGER NOT NULL DEFAULT 0,
        has_summary INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (run_id, seq)
    )""",
    "CREATE INDEX turns_in_order ON session_turns (owner, session, number)",
    "CREATE INDEX turns_reset ON session_turns (owner, session, number) WHERE is_reset = 1",
    """INSERT INTO session_turns SELECT run_id, seq, 0, owner, session,
        row_number() OVER (PARTITION BY owner, session ORDER BY run_id), '', is_reset, 0
        FROM runs WHERE session <> '' AND end_time IS NOT NULL""",
    # A run that has let its session go on is `waiting`, `returning` for the turn, or `held` by a person or a restore.
    "ALTER TABLE runs ADD COLUMN aside TEXT NOT NULL DEFAULT ''",
]

OF_SESSION = "FROM session_turns WHERE owner = ? AND session = ?"
OPEN_RUNS = "owner = ? AND session = ? AND session <> '' AND run_id <> ? AND end_time IS NULL"
# A condition on `runs`. Given a number of seconds, it says that the run has its session's last summary, and that the
# session has been in use since that long ago.
HAS_NEEDED_SUMMARY = """(runs.session <> '' AND (
    SELECT 1 FROM session_turns AS own WHERE own.run_id = runs.run_id AND has_summary = 1 AND is_reset = 0
    AND (SELECT 1 FROM session_turns AS later WHERE later.owner = own.owner AND later.session = own.session
        AND later.number > own.number AND later.has_summary = 1 LIMIT 1) IS NULL
    AND (SELECT 1 FROM runs AS other WHERE other.owner = own.owner AND other.session = own.session
        AND other.session <> '' AND COALESCE(other.end_time, {now}) >= {now} - ?
        ORDER BY other.run_id DESC LIMIT 1) IS NOT NULL
    LIMIT 1) IS NOT NULL)"""

_OWN_SEQ = "(SELECT COALESCE(max(seq), 0) FROM session_turns WHERE run_id = ?)"


class Place(NamedTuple):
    """Where a turn stands in its session. The fields are those of the step Prepared."""

    turn: int = 0
    after_seq: int = 0
    reset_turn: int = 0
    waiting: tuple[str, ...] = ()


def statements(state: RunState, seqs: Iterable[int]) -> list[Statement]:
    """What a commit of these steps changes in the run's session."""
    started, made = state.started, []
    whose = (started.user, started.session)
    for seq in filter(state.turn_ends.__contains__, seqs):
        adding = f"INSERT INTO session_turns VALUES (?, ?, {_OWN_SEQ}, ?, ?, ?, ?, 0, ?)"
        has_summary = int(bool(state.turn_ends[seq] and state.compacted and state.compacted.through_turn))
        row = (state.run_id, seq, state.run_id, *whose, state.turn_ends[seq], new_id(), has_summary)
        made.append(Statement(adding, row))
        if state.prepared is None or state.prepared.waiting or state.aside_seq:
            waking = f"""{WAKING} WHERE {OPEN_RUNS}
                AND aside = 'returning' AND EXISTS (SELECT 1 FROM runs WHERE run_id = ? AND has_turn = 1)"""
            made.append(Statement(waking, (*whose, state.run_id, state.run_id)))
            made.append(Statement("UPDATE runs SET has_turn = 0 WHERE run_id = ?", [state.run_id]))
    if state.aside_seq:
        made.append(Statement("UPDATE runs SET aside = ? WHERE run_id = ?", (_aside(state), state.run_id)))
    return made


def revising(run_id: str) -> Statement:
    """Must go with any change to a stored step, so that no process uses its cached copy again."""
    return Statement("UPDATE session_turns SET version = ? WHERE run_id = ?", (new_id(), run_id))


def dropping_summary(run_id: str) -> Statement:
    """Must go with the removal of a run's summaries, which are then no reason to keep the run."""
    return Statement("UPDATE session_turns SET has_summary = 0 WHERE run_id = ?", [run_id])


async def place(database: Database, state: RunState, lease: Lease) -> Place:
    """Finds the place of a run that has just taken the turn. If the last turn is its own, that one goes on.

    Raises Conflict if the lease is lost.
    """
    whose, run_id = (state.started.user, state.started.session), state.run_id
    rows, found = await _surroundings(database, whose, run_id)
    number = max((row[2] for row in rows), default=0)
    unnumbered = [row[:2] for row in rows if not row[2] and row[0] != run_id]
    reopened = [row for row in rows if row[0] == run_id and not (row[2] and unnumbered)]
    numbering = "UPDATE session_turns SET number = ? WHERE run_id = ? AND seq = ?"
    changes = [Statement("DELETE FROM session_turns WHERE run_id = ? AND seq = ?", row[:2]) for row in reopened]
    changes += [Statement(numbering, (at, *row)) for at, row in enumerate(unnumbered, number + 1)]
    if changes:
        await database.write([lease.fence(), *changes])
        _, found = await _surroundings(database, whose, run_id)
    turn = number if any(row[2] for row in reopened) else number + len(unnumbered) + 1
    return found._replace(turn=turn)


async def _surroundings(database: Database, whose: tuple[str, str], run_id: str) -> tuple[list[Row], Place]:
    """The run, step and number of the newest turn and of those with no number, and the run's place but for its turn."""
    sql = f"""SELECT 'own', '', {_OWN_SEQ}, (SELECT COALESCE(max(number), 0) {OF_SESSION} AND is_reset = 1)
        UNION ALL SELECT 'waiting', run_id, 0, 0 FROM runs WHERE {OPEN_RUNS} AND aside <> ''
        UNION ALL SELECT 'turn', run_id, seq, number {OF_SESSION} AND number = 0
        UNION ALL SELECT 'turn', run_id, seq, number FROM
        (SELECT run_id, seq, number {OF_SESSION} AND number > 0 ORDER BY number DESC LIMIT 1) AS newest"""
    own, *rows = sorted(await database.read(sql, run_id, *whose, *whose, run_id, *whose, *whose))
    waiting = tuple(row[1] for row in rows if row[0] == "waiting")
    return [row[1:] for row in rows if row[0] == "turn"], Place(0, own[2], own[3], waiting)


def _aside(state: RunState) -> str:
    if not state.is_aside:
        return ""
    if state.paused is None or state.paused.for_turn:
        return "returning"
    return "waiting" if state.may_wait_aside else "held"
