"""The log of a run that this process drives. Watchers see a step only once it is stored."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Noted, Overflowed, Step, TokensSpent
from hermes_agent.decision.runs.budgets.account import Account
from hermes_agent.decision.runs.store import Lease, commits, histories, lineage
from hermes_agent.store import Conflict, Database, Row, Statement, StoreError, history
from hermes_agent.store.restore_detector import RestoreDetector
from hermes_wire import tasks

log = logging.getLogger("hermes.runs")

BACKOFF_SECONDS = 0.5
GATHER_SECONDS = 0.1  # The watchers of all runs are woken for new text at the same ticks, this far apart.
READING_SECONDS = 0.005  # The models' streams are read at those ticks too, and go first.

T = TypeVar("T")


class LeaseLost(Exception):
    """Another process has the run now."""


@dataclass(frozen=True)
class Text:
    """A piece of a reply that is still being written. `restarted` drops the pieces before it."""

    text: str
    restarted: bool = False


@dataclass(frozen=True)
class Stalled:
    """A commit waits for the store."""

    reason: str


class Journal:
    """A run's state, with the steps that are stored and those that have only been appended.

    `retry_seconds` is how long a commit is tried again while the store fails. `signal` and `user_has_outcomes`, which
    says whether the user has any unknown outcome, are what the last commit found. Each commit charges budgets with
    what `account` owes.
    """

    def __init__(
        self,
        database: Database,
        lease: Lease,
        stored: Sequence[Entry],
        retry_seconds: float,
        restore_detector: RestoreDetector | None = None,
        account: Account | None = None,
    ) -> None:
        self.account = account
        self.lease, self.retry_seconds = lease, retry_seconds
        self.state = RunState.replay(lease.run_id, stored)
        self.stored = list(stored)
        self.signal: Signal | None = None
        self.user_has_outcomes = False
        self.failure = ""  # This says why a commit was given up.
        self.has_waited = False  # A commit had to wait for the store.
        self._database, self._restore_detector = database, restore_detector
        self._unstored: list[commits.NewStep] = []
        self._with_step: dict[int, Sequence[Statement]] = {}
        self._committing = asyncio.Lock()
        self._draft: list[str] = []
        self._gathering: asyncio.TimerHandle | None = None
        self._changed = asyncio.Event()
        self._closing = asyncio.Event()
        self._stalled: Stalled | None = None
        self._keeps_history = histories.is_shared(self.state)
        self._root: lineage.Root | None = None

    async def create(self, creation: Sequence[Statement]) -> None:
        """Stores the step that the journal was made with. Raises StoreError, or Conflict for a used request key."""
        first = commits.statements(self.state, [(self.stored[0], "pending")], self.lease, release=False)
        await self._database.write([*creation, *first, *self._charges(), *await self._history_statements(self.stored)])
        self._note_commit()
        if self.account:
            await self.account.committed()

    def append(self, step: Step, latency: float = 0, alongside: Sequence[Statement] = ()) -> None:
        """`alongside` goes into whichever commit stores the step."""
        self._unstored.append(commits.extend(self.state, step, latency))
        if alongside:
            self._with_step[self.state.seq] = alongside

    def warn(self, kind: str, text: str) -> None:
        """Tells both the run's watchers and the operator."""
        log.warning("Run %s: %s", self.state.run_id, text)
        self.append(Noted(kind=kind, text=text))

    async def commit(self, *, release: bool = False, alongside: Sequence[Statement] = ()) -> None:
        """Store what has been appended, even if the caller is cancelled. Raises LeaseLost or StoreError."""
        if self._unstored or release:
            self._end_gathering()  # The last of a reply's text comes before its step.
            await tasks.shielded(self._commit(release, alongside))

    async def with_retries(self, write: Callable[[], Awaitable[T]]) -> T:
        """Makes a repeatable write that the next step rests on, with the patience of a commit. Raises StoreError."""
        began = time.monotonic()
        while True:
            try:
                result = await write()
            except StoreError as error:
                self._wait_or_give_up(error, began)
            else:
                self._stalled = None
                return result
            await asyncio.sleep(BACKOFF_SECONDS * random.uniform(0.5, 1.5))

    async def root(self) -> lineage.Root:
        self._root = self._root or await lineage.root(self._database, self.state)
        return self._root

    async def history_id(self) -> str:
        """The id of the run's history, if that is stored."""
        return (await self._history_key()).id if self._keeps_history else ""

    async def keep_history(self) -> str:
        """Stores the run's history so far, and from now on with each commit. Returns its id. Raises StoreError."""
        async with self._committing:
            if not self._keeps_history:
                await histories.catch_up(self._database, self.state, self.stored)
                self._keeps_history = True
        return await self.history_id()

    def write(self, text: str) -> None:
        """Adds to the reply that is being written. Its first piece is shown at once, and later ones are gathered."""
        self._draft.append(text)
        if not self._gathering:
            self._show_text(0)

    def discard(self) -> None:
        self._draft = []
        self._end_gathering()
        self._notify()

    def close(self) -> None:
        self._closing.set()
        self._end_gathering()
        self._notify()

    async def final_state(self) -> RunState | None:
        """Waits until the journal closes. Returns the state if the run has come to rest, with all its steps stored."""
        await self._closing.wait()
        return self.state if self.state.at_rest and not (self._unstored or self.failure) else None

    async def follow(self, after_seq: int = 0) -> AsyncIterator[Entry | Text | Stalled]:
        """The steps and text after a step, until the journal closes. Each watcher has its own pace, and no queue."""
        cursor, shown, draft, told = after_seq, 0, self._draft, None
        while True:
            if cursor < len(self.stored) and shown and isinstance(self.stored[cursor].step, Overflowed):
                shown = 0  # This watcher is too late to see the dropped draft go.
                yield Text("", restarted=True)
            elif cursor < len(self.stored):
                cursor, shown = cursor + 1, shown if isinstance(self.stored[cursor].step, TokensSpent) else 0
                yield self.stored[cursor - 1]
            elif draft is not self._draft or (shown and self._closing.is_set()):
                restarted, draft, shown = shown > 0, self._draft, 0
                if restarted:
                    yield Text("", restarted=True)
            elif self._closing.is_set():
                return
            elif shown < len(draft):
                text, shown = "".join(draft[shown:]), len(draft)
                yield Text(text)
            elif self._stalled and self._stalled is not told:
                yield (told := self._stalled)
            else:
                await self._changed.wait()

    async def _commit(self, release: bool, alongside: Sequence[Statement]) -> None:
        async with self._committing:
            if self.failure:  # Whether that commit landed is not known, so nothing can follow it.
                raise StoreError(self.failure)
            if not (changes := list(self._unstored)) and not release:
                return
            statements, seq = commits.statements(self.state, changes, self.lease, release=release), self.state.seq
            statements += [each for entry, _ in changes for each in self._with_step.get(entry.seq, ())]
            noting = await self._history_statements(entry for entry, _ in changes)
            await self._write([*statements, *alongside, *(self._charges() if changes else ()), *noting], seq)
            del self._unstored[: len(changes)]
            self._with_step = {later: each for later, each in self._with_step.items() if later > seq}
            self.stored += [entry for entry, _ in changes]
            self._note_commit()
            self.discard()
            if self.account:
                await self.account.committed()

    def _charges(self) -> list[Statement]:
        return self.account.charges() if self.account else []

    async def _history_key(self) -> history.Key:
        return (await self.root()).history_key(self.state.started.user)

    async def _history_statements(self, entries: Iterable[Entry]) -> list[Statement]:
        new = list(histories.of_steps(self.state, entries)) if self._keeps_history else []
        return history.append(await self._history_key(), new) if new else []

    async def _write(self, statements: list[Statement], seq: int) -> None:
        began, is_retry = time.monotonic(), False
        while True:
            try:
                found = await self._landed(seq) if is_retry else None
                kind, by, self.user_has_outcomes = found or (await self._database.write(statements))[0][0]
            except Conflict:
                if not is_retry:
                    raise LeaseLost from None
            except StoreError as error:
                self._wait_or_give_up(error, began)
                is_retry = True
            else:
                self.signal, self._stalled = Signal(kind, by) if kind else None, None
                return
            await asyncio.sleep(BACKOFF_SECONDS * random.uniform(0.5, 1.5))

    def _wait_or_give_up(self, error: StoreError, began: float) -> None:
        if time.monotonic() - began >= self.retry_seconds or self._closing.is_set():
            self.failure = str(error)
            raise error
        if not self._stalled:
            log.warning("Run %s waits for its store. %s", self.lease.run_id, error)
            self._stalled = Stalled(str(error))
            self._notify()
        self.has_waited = True

    async def _landed(self, seq: int) -> Row | None:
        """What a commit returned, if it went through although its answer was lost."""
        if (last := await commits.last_commit(self._database, self.lease)) is None:
            raise LeaseLost
        return last[1] if last[0] == seq and len(self.stored) < seq else None

    def _note_commit(self) -> None:
        if self._restore_detector:
            self._restore_detector.record_commit(self.lease.run_id, len(self.stored))

    def _show_text(self, pieces_shown: int) -> None:
        self._gathering = None
        if len(self._draft) != pieces_shown:
            loop = asyncio.get_running_loop()
            tick = round(loop.time() / GATHER_SECONDS + 1) * GATHER_SECONDS  # A timer may fire a little early.
            self._gathering = loop.call_at(tick + READING_SECONDS, self._show_text, len(self._draft))
            self._notify()

    def _end_gathering(self) -> None:
        if self._gathering:
            self._gathering.cancel()
            self._gathering = None
            self._notify()

    def _notify(self) -> None:
        self._changed.set()
        self._changed.clear()
