"""Sessions, whose runs take turns and are shown to the model as its history."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from hermes_agent.decision.loop import crashes
from hermes_agent.decision.loop.state import Crashes, RunState
from hermes_agent.decision.runs.store import tombstones
from hermes_agent.decision.runs.store.steplog import StepLog
from hermes_agent.decision.runs.store.turn_queue import TurnQueue
from hermes_agent.decision.runs.store.turns import OPEN_RUNS
from hermes_agent.store import Conflict, Database, Statement

MOST_WAITING = 10  # A session takes no new message while this many of its runs wait aside.
MOST_OPEN = 500  # Nor does it take one while this many of its runs have not ended.

_OF_SESSION = "owner = ? AND session = ? AND session <> ''"
_DRIVEN = f"SELECT run_id FROM runs WHERE {OPEN_RUNS} AND holder <> '' AND due >= {{now}}"
_STOPPED = f"{OPEN_RUNS} AND (aside <> '' OR state = 'paused' OR due < {{now}})"
_HAS_ROOM = f"SELECT 1 WHERE (SELECT count(*) FROM runs WHERE {OPEN_RUNS}) < ?"
_TAKING = "UPDATE runs SET has_turn = 1 WHERE run_id = ? AND end_time IS NULL AND (has_turn = 1 OR ({})) RETURNING 1"
_IS_FREE = f"NOT EXISTS (SELECT 1 FROM runs WHERE {OPEN_RUNS} AND has_turn = 1)"
# A run that waited aside is ahead of every new one from the moment that it can go on.
_IS_NEXT = f"""NOT EXISTS (SELECT 1 FROM runs WHERE {OPEN_RUNS} AND (has_turn = 1 OR aside = 'held'
    OR (aside = '' AND run_id < ?)
    OR (aside <> '' AND (holder <> '' OR (due < {{now}} AND (program = ? OR signal = 'cancel'))))))
    AND (SELECT count(*) FROM runs WHERE {OPEN_RUNS} AND aside <> '') < ?"""


class SessionHeld(Exception):
    """The run ahead will not end without a person. The message names it."""


class Sessions:
    """Unless this process `recovers` runs, one whose process has died holds up its session as a paused one does."""

    def __init__(self, database: Database, *, recovers: bool) -> None:
        self._database, self._recovers = database, recovers
        self.queue = TurnQueue(database)

    async def is_clear(self, user: str, session: str) -> bool:
        """Whether each of the session's open runs is being driven. Then none has a question, or holds it up."""
        return not await self._database.read(f"SELECT 1 FROM runs WHERE {_STOPPED} LIMIT 1", user, session, "")

    async def check(self, user: str, session: str, run_id: str = "", *, only_holder: bool = False) -> list[str]:
        """Raises SessionHeld if another run of the session, or the one with the turn, will not end without a person.

        Returns the runs that wait aside and are due, as one is whose approval has expired.
        """
        sql = f"""SELECT run_id, state, due < {{now}}, signal, program, aside, holder FROM runs
            WHERE {_STOPPED} {"AND has_turn = 1" * only_holder}"""
        due, waiting = [], 0
        for other, state, is_due, signal, program, aside, holder in await self._database.read(
            sql, user, session, run_id
        ):
            waiting += bool(aside and signal != "cancel")
            if aside in ("waiting", "returning") and not holder:
                due += [other] if is_due else []
            elif state == "paused" and signal != "cancel" and aside in ("", "held"):
                raise SessionHeld(await self._refusal(other))
            elif is_due and (program or not self._recovers):
                raise SessionHeld(f"The session waits for run {other}, whose process stopped. Resume or cancel it.")
        if waiting - len(due) >= MOST_WAITING:
            raise SessionHeld(f"The session has its limit of {MOST_WAITING} runs that wait. Decide or cancel one.")
        return due

    async def _refusal(self, run_id: str) -> str:
        refusal = f"The session waits for run {run_id}, which is paused. Decide, resume or cancel it."
        if (run := await StepLog(self._database).state(run_id)) and run.may_wait_aside and not run.started.team:
            return f"{refusal} An agent with `talk_while_waiting: true` lets its sessions go on during such a wait."
        return refusal

    async def driven(self, user: str, session: str, run_id: str) -> str | None:
        """Another run of the session that some process is driving, if there is one."""
        return next((other for (other,) in await self._database.read(_DRIVEN, user, session, run_id)), None)

    def none_driven(self, user: str, session: str, run_id: str) -> Statement:
        """Fails with Conflict if `driven` would find a run."""
        return Statement(f"SELECT 1 WHERE NOT EXISTS ({_DRIVEN})", (user, session, run_id), required=True)

    def room(self, user: str, session: str) -> Statement:
        """Goes with the storing of a new run, and fails with Conflict if the session then has over MOST_OPEN."""
        return Statement(_HAS_ROOM, (user, session, "", MOST_OPEN), required=True)

    async def take_turn(self, state: RunState, program: str, claim: Callable[[str], Awaitable[None]]) -> None:
        """Waits for the runs ahead. `claim` drives one that is due, if it is of this process's `program`.

        Raises SessionHeld.
        """
        whose = (state.started.user, state.started.session, state.run_id)
        values = whose if state.is_aside else (*whose, state.run_id, program, *whose, MOST_WAITING)
        sql = _TAKING.format(_IS_FREE if state.is_aside else _IS_NEXT)
        with self.queue.joined(state) as waiter:
            while True:  # Each run tries once, wherever it stands, since it may have the turn from before a crash.
                with suppress(Conflict):
                    await self._database.write([Statement(sql, (state.run_id, *values), required=True)])
                    return
                if self.queue.is_first(state, waiter):
                    for run_id in await self.check(*whose, only_holder=state.is_aside):
                        await claim(run_id)
                await self.queue.wait(waiter)

    async def has_turn(self, run_id: str) -> bool:
        return bool(await self._database.read("SELECT 1 FROM runs WHERE run_id = ? AND has_turn = 1", run_id))

    async def crashes(self, state: RunState, history: Sequence[RunState]) -> Crashes:
        """The crashed writes of the session's earlier turns, those of deleted runs included."""
        if not state.started.session:
            return {}
        since = crashes.last_takeover(history)
        after = "" if since is None else history[since].run_id
        deleted = await tombstones.crashes(self._database, state.started.user, state.started.session, after)
        return crashes.carried(history, deleted)

    async def run_with_suffix(self, state: RunState, suffix: str) -> str | None:
        """The latest run of the session whose id ends in these six digits, as a result's ref begins."""
        sql = f"""SELECT run_id FROM runs WHERE {_OF_SESSION} AND substr(run_id, length(run_id) - 5) = ?
            ORDER BY run_id DESC LIMIT 1"""
        rows = await self._database.read(sql, state.started.user, state.started.session, suffix)
        return rows[0][0] if rows else None

    async def actors(self, state: RunState) -> list[str]:
        """The callers who started the turns before this run's for its user. An empty one is the user."""
        sql = """SELECT DISTINCT actor FROM session_turns AS turn JOIN runs ON runs.run_id = turn.run_id
            WHERE turn.owner = ? AND turn.session = ? AND number > 0 AND number < ?"""
        rows = await self._database.read(sql, state.started.user, state.started.session, state.turn)
        return [actor for (actor,) in rows]

    async def reset(self, user: str, session: str) -> int:
        """From now on, the turns so far are shown without their calls. Returns how many runs they belong to."""
        sql = "UPDATE session_turns SET is_reset = 1 WHERE owner = ? AND session = ? RETURNING run_id"
        return len(set((await self._database.write([Statement(sql, (user, session))]))[0]))
