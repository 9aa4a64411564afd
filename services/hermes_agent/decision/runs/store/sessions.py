"""Sessions, whose runs take turns and are shown to the model as its history."""

import asyncio
from collections.abc import Collection

from hermes_agent.decision.loop.state import Crashes, RunState
from hermes_agent.decision.loop.steps import Prepared
from hermes_agent.decision.runs.store import codec, tombstones
from hermes_agent.store import Conflict, Database, Statement

HISTORY_RUNS = 20  # A history grows to twice this many runs, and is then cut back to this many.
POLL_SECONDS = 0.1

_OTHERS = "owner = ? AND session = ? AND session <> '' AND run_id <> ?"
_DRIVEN = f"SELECT run_id FROM runs WHERE {_OTHERS} AND end_time IS NULL AND holder <> '' AND due >= {{now}}"


class SessionHeld(Exception):
    """The run ahead will not end without a person. The message names it."""


class Sessions:
    """Unless this process `recovers` runs, one whose process has died holds up its session as a paused one does."""

    def __init__(self, database: Database, *, recovers: bool) -> None:
        self._database, self._recovers = database, recovers

    async def check(self, user: str, session: str, run_id: str = "") -> None:
        """Raises SessionHeld if another run of the session will not end without a person."""
        sql = f"SELECT run_id, state, due < {{now}}, signal, program FROM runs WHERE {_OTHERS} AND end_time IS NULL"
        for other, state, is_due, signal, program in await self._database.read(sql, user, session, run_id):
            if state == "paused" and signal != "cancel":
                raise SessionHeld(f"The session waits for run {other}, which is paused. Decide, resume or cancel it.")
            if is_due and (program or not self._recovers):
                raise SessionHeld(f"The session waits for run {other}, whose process stopped. Resume or cancel it.")

    async def driven(self, user: str, session: str, run_id: str) -> str | None:
        """Another run of the session that some process is driving, if there is one."""
        return next((other for (other,) in await self._database.read(_DRIVEN, user, session, run_id)), None)

    def none_driven(self, user: str, session: str, run_id: str) -> Statement:
        """Fails with Conflict if `driven` would find a run."""
        return Statement(f"SELECT 1 WHERE NOT EXISTS ({_DRIVEN})", (user, session, run_id), required=True)

    async def take_turn(self, state: RunState) -> dict[str, bool]:
        """Waits for the runs ahead. Returns those to show the model, oldest first, and whether each has been reset.

        Raises SessionHeld.
        """
        whose = (state.started.user, state.started.session, state.run_id)
        taking = Statement(
            f"""UPDATE runs SET has_turn = 1 WHERE run_id = ? AND end_time IS NULL AND (has_turn = 1 OR NOT EXISTS
            (SELECT 1 FROM runs WHERE {_OTHERS} AND end_time IS NULL AND (has_turn = 1 OR run_id < ?))) RETURNING 1""",
            (state.run_id, *whose, state.run_id),
            required=True,
        )
        while True:
            try:
                await self._database.write([taking])
                break
            except Conflict:
                await self.check(*whose)
                await asyncio.sleep(POLL_SECONDS)
        sql = f"SELECT run_id, is_reset FROM runs WHERE {_OTHERS} AND end_time IS NOT NULL ORDER BY run_id DESC LIMIT ?"
        rows = await self._database.read(sql, *whose, 2 * HISTORY_RUNS + 1)
        shown = await self._history_length([run_id for run_id, _ in rows])
        return {run_id: bool(is_reset) for run_id, is_reset in reversed(rows[:shown])}

    async def deleted_crashes(self, state: RunState, shown: Collection[str]) -> dict[str, Crashes]:
        """By run, the crashed writes of the deleted runs that would otherwise be among those `shown` to this one."""
        started, after = state.started, min(shown) if len(shown) >= HISTORY_RUNS else ""
        return await tombstones.crashes(self._database, started.user, started.session, after) if started.session else {}

    async def _history_length(self, newest_first: list[str]) -> int:
        """Starts a history where the last one started, since one that slid would empty the cache at every turn."""
        if len(newest_first) <= HISTORY_RUNS:
            return HISTORY_RUNS
        sql = f"""SELECT run_id, kind, body FROM steps WHERE run_id IN ({", ".join("?" * len(newest_first))})
            AND kind = ? ORDER BY run_id DESC, seq DESC LIMIT 1"""
        for run_id, kind, body in await self._database.read(sql, *newest_first, Prepared.stored_as):
            prepared = codec.decode(kind, body)
            assert isinstance(prepared, Prepared)
            first = min([run_id, *prepared.history])
            if HISTORY_RUNS < (length := sum(each >= first for each in newest_first)) <= 2 * HISTORY_RUNS:
                return length
        return HISTORY_RUNS

    async def reset(self, user: str, session: str) -> int:
        """From now on, the runs that have ended are shown without their calls. Returns how many there are."""
        sql = f"UPDATE runs SET is_reset = 1 WHERE {_OTHERS} AND end_time IS NOT NULL RETURNING 1"
        return len((await self._database.write([Statement(sql, (user, session, ""))]))[0])
