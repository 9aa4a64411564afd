"""The log of a run that this process drives. Watchers see a step only once it is stored."""

import asyncio
import time
from collections.abc import AsyncIterator
from dataclasses import dataclass

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Started, Step
from hermes_agent.decision.runs.steplog import StepLog


@dataclass(frozen=True)
class Text:
    text: str
    restarted: bool = False


class Journal:
    def __init__(self, log: StepLog, run_id: str, started: Started) -> None:
        first = Entry(1, time.time(), 0, started)
        self.state = RunState(run_id, first)
        self.stored: list[Entry] = []
        self._log = log
        self._unstored = [first]
        self._committing = asyncio.Lock()
        self._draft: list[str] = []
        self._changed = asyncio.Event()
        self._closed = False

    def append(self, step: Step, latency: float = 0) -> None:
        entry = Entry(self.state.seq + 1, time.time(), latency, step)
        self.state.apply(entry)
        self._unstored.append(entry)

    async def commit(self) -> None:
        """Store what has been appended. Raises StoreError."""
        async with self._committing:
            if entries := list(self._unstored):
                await self._log.append(self.state, entries)
                del self._unstored[: len(entries)]
                self.stored += entries
                self._draft = []
                self._notify()

    def write(self, text: str) -> None:
        self._draft.append(text)
        self._notify()

    def discard(self) -> None:
        self._draft = []
        self._notify()

    def close(self) -> None:
        self._closed = True
        self._notify()

    async def follow(self) -> AsyncIterator[Entry | Text]:
        """Everything from the first step until the journal closes. Each watcher has its own pace, and no queue."""
        cursor = shown = 0
        draft = self._draft
        while True:
            if cursor < len(self.stored):
                cursor, shown = cursor + 1, 0
                yield self.stored[cursor - 1]
            elif draft is not self._draft:
                restarted, draft, shown = shown > 0, self._draft, 0
                if restarted:
                    yield Text("", restarted=True)
            elif shown < len(draft):
                text, shown = "".join(draft[shown:]), len(draft)
                yield Text(text)
            elif self._closed:
                return
            else:
                await self._changed.wait()

    def _notify(self) -> None:
        self._changed.set()
        self._changed.clear()
