"""Starts runs, claims those that are due, and follows them whichever process drives them."""

import asyncio
import contextlib
import logging
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from typing import Any

from hermes_agent.config.sections import Runs
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Started, Step
from hermes_agent.decision.runs.appending import RequestKey
from hermes_agent.decision.runs.journal import LeaseLost, Text
from hermes_agent.decision.runs.leases import Lease
from hermes_agent.decision.runs.refusals import Busy, Stopping
from hermes_agent.decision.runs.stretch import Ground, Stretch
from hermes_agent.mesh import metrics
from hermes_agent.store import Conflict, Statement, StoreError, ids
from hermes_wire import tracing

log = logging.getLogger("hermes.runs")

CLAIMS_AT_ONCE = 64
POLL_SECONDS = 0.2
TICK_SECONDS = 0.5
LET_GO_SECONDS = 5


class Runner:
    """An `embedded` one claims only the runs that it is asked about. `program` names the Agent that it serves."""

    def __init__(self, ground: Ground, settings: Runs, *, embedded: bool, program: str) -> None:
        self.embedded, self.program, self.restore_detector = embedded, program, ground.restore_detector
        self._ground, self._leases, self._step_log = ground, ground.leases, ground.means.step_log
        self._stretches: dict[str, Stretch] = {}
        self._tasks: dict[asyncio.Task[None], Stretch] = {}
        self._capacity, self._per_user = settings.capacity, max(1, int(settings.capacity * settings.user_share))
        self._by_user: Counter[str] = Counter()
        self._to_excuse: list[str] = []
        self._claiming = asyncio.Lock()  # so that a renewal never takes a fresh claim for one that nobody drives
        self._stopping = False
        self.on_triggered_run_let_go: Callable[[], None] = lambda: None
        metrics.gauge("decision", "hermes.runs.in_flight", "Runs that this process drives.", lambda: len(self._tasks))

    async def start(
        self,
        started: Started,
        request: RequestKey,
        parent: tracing.Carrier,
        *,
        run_id: str = "",
        alongside: Sequence[Statement] = (),
    ) -> RunState:
        """Returns once it is stored, with `alongside`, and goes on whatever becomes of the caller.

        Raises Conflict for a used key or id, or if one of those statements does.
        """
        self._check_room(started)
        stretch = Stretch(self._ground, Lease(run_id or ids.new_id()), self)
        task = self._spawn(stretch, stretch.begin(started, request, parent, alongside))
        self._count(started.user, task)
        return await _opened(stretch, task)

    async def continue_with(
        self, state: RunState, steps: Sequence[Step], *, alongside: Sequence[Statement] = ()
    ) -> RunState | None:
        """Add steps to a run at rest, and drive it on. None if the run has moved since `state` was read."""
        self._check_room(state.started)
        async with self._claiming:
            if (lease := await self._leases.claim_at(state.run_id, state.seq)) is None:
                return None
            stretch, task = self._take_on(lease, steps, alongside)
        self._count(state.started.user, task)
        try:
            return await _opened(stretch, task)
        except LeaseLost:
            return None

    async def signal(self, run_id: str, signal: Signal) -> None:
        await self._leases.signal(run_id, signal)
        if stretch := self._stretches.get(run_id):
            stretch.interrupt(signal)

    async def claim_if_due(self, run_id: str) -> None:
        is_cancelling = self.embedded and self._tasks  # a parent may need a paused child to end
        if run_id in self._stretches or (self._stopping and not is_cancelling):
            return
        async with self._claiming:
            if (lease := await self._leases.claim_if_due(run_id, self.program)) is None:
                return
            stretch, task = self._take_on(lease)
        await _first_of(stretch.opened, task)

    async def follow(self, state: RunState) -> AsyncIterator[Entry | Text]:
        """What comes after `state`, which is kept up to date, until the run ends or pauses."""
        run_id, restores = state.run_id, self.restore_detector.restores
        while True:
            if self.embedded:
                await self.claim_if_due(run_id)
            if (stretch := self._stretches.get(run_id)) and (journal := stretch.journal):
                async for event in journal.follow(state.seq):
                    if isinstance(event, Entry):
                        state.apply(event)
                    yield event
                if journal.failure:
                    raise journal.failure
                if state.at_rest:
                    return
            for entry in await self._step_log.entries(run_id, state.seq):
                state.apply(entry)
                yield entry
            if state.at_rest:
                return
            self.check_running()
            if self.restore_detector.restores != restores:  # The steps that `state` has may be gone.
                raise StoreError("The store has been restored. Ask for the run again.")
            await asyncio.sleep(POLL_SECONDS)

    def check_running(self) -> None:
        if self._stopping:
            raise Stopping("The decision service is stopping. Its runs go on in another, or when it is back.")

    async def keep_up(self) -> None:
        """Runs for good: renews leases, passes on signals from other processes, and claims runs that are due."""
        renewed, complaint = time.monotonic(), ""
        while True:
            try:
                await self.restore_detector.heartbeat()
                if not self._stretches:
                    renewed = time.monotonic()
                elif time.monotonic() - renewed > self._leases.seconds / 4:
                    began = time.monotonic()
                    await self._renew()
                    renewed = began
                for run_id, signal in (await self._leases.signals() if self._stretches else {}).items():
                    if stretch := self._stretches.get(run_id):
                        stretch.interrupt(signal)
                while self._to_excuse:
                    await self._leases.excuse(self._to_excuse[0])
                    del self._to_excuse[0]
                busy = not self.embedded and await self._claim_due()
                complaint = ""
            except StoreError as error:
                if complaint != str(error):
                    log.error("%s", error)
                busy, complaint = False, str(error)
            await asyncio.sleep(0 if busy else min(TICK_SECONDS, self._leases.seconds / 8) * random.uniform(0.8, 1.2))

    async def close(self, seconds: float) -> None:
        """Hand every run over at once. An embedded one has no successor: it cancels them, and waits for writes."""
        self._stopping = True
        if self.embedded and self._tasks:
            for stretch in self._tasks.values():
                _give_up(stretch)
            await asyncio.wait(self._tasks, timeout=seconds)
        if opening := [stretch.opened for stretch in self._tasks.values() if not stretch.opened.done()]:
            await asyncio.wait(opening, timeout=1)
        for _ in range(2):  # the second gives up on a store that does not answer
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=LET_GO_SECONDS)

    async def _renew(self) -> None:
        async with self._claiming:
            driving = {task: stretch for task, stretch in self._tasks.items() if stretch.journal}
            held = await self._leases.renew()
            kept = {(lease.run_id, lease.epoch) for lease in held}
            for task, stretch in driving.items():
                if (stretch.lease.run_id, stretch.lease.epoch) not in kept and stretch.is_driving:
                    stretch.lost = True
                    task.cancel()  # another process has it, and its watchers should look there
            undriven = [lease for lease in held if lease.run_id not in self._stretches]
        for lease in undriven:
            await self._leases.abandon(lease)

    async def _claim_due(self) -> bool:
        """Whether more may be due."""
        if self._stopping or (room := min(CLAIMS_AT_ONCE, self._capacity - len(self._tasks))) <= 0:
            return False
        async with self._claiming:
            for lease in (claimed := await self._leases.claim_due(room)):
                self._take_on(lease)
        return len(claimed) == room

    def _check_room(self, started: Started) -> None:
        """A child is always taken, or parents could fill the service and wait for good."""
        self.check_running()
        if started.parent:
            return
        if len(self._tasks) >= self._capacity:
            raise Busy(f"This decision service has its limit of {self._capacity:,} runs in flight. Try again shortly.")
        if self._by_user[started.user] >= self._per_user:
            raise Busy(
                f"User `{started.user}` has their limit of {self._per_user:,} runs in flight. Try again shortly."
            )

    def _count(self, user: str, task: asyncio.Task[None]) -> None:
        """Runs that were claimed from another process count only towards the capacity."""

        def uncount(_: object) -> None:
            self._by_user[user] -= 1
            if not self._by_user[user]:
                del self._by_user[user]

        self._by_user[user] += 1
        task.add_done_callback(uncount)

    def _take_on(
        self, lease: Lease, steps: Sequence[Step] = (), alongside: Sequence[Statement] = ()
    ) -> tuple[Stretch, asyncio.Task[None]]:
        stretch = Stretch(self._ground, lease, self)
        return stretch, self._spawn(stretch, stretch.go_on(steps, alongside))

    def _spawn(self, stretch: Stretch, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        if self._stopping and self.embedded:
            _give_up(stretch)
        task = asyncio.create_task(work)
        self._stretches[stretch.lease.run_id] = self._tasks[task] = stretch
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[None]) -> None:
        stretch = self._tasks.pop(task)
        if self._stretches.get(run_id := stretch.lease.run_id) is stretch:
            del self._stretches[run_id]
        if stretch.journal and stretch.journal.state.started.trigger:
            self.on_triggered_run_let_go()
        error = None if task.cancelled() else task.exception()
        was_stored = stretch.journal or stretch.lease.epoch > 1
        if stretch.lost or (was_stored and isinstance(error, LeaseLost | StoreError)):
            self._to_excuse.append(run_id)
        if error and not isinstance(error, Conflict | LeaseLost):
            unforeseen = None if isinstance(error, StoreError) else error
            log.error("Run %s is left for the next process. %s", run_id, error, exc_info=unforeseen)


def _give_up(stretch: Stretch) -> None:
    stretch.give_up = Signal("cancel", reason="The process that drove this run was stopped.")
    stretch.interrupt(stretch.give_up)


async def _first_of(*futures: asyncio.Future[Any]) -> None:
    await asyncio.wait(futures, return_when=asyncio.FIRST_COMPLETED)


async def _opened(stretch: Stretch, task: asyncio.Task[None]) -> RunState:
    await _first_of(stretch.opened, task)
    if not stretch.opened.done():
        with contextlib.suppress(asyncio.CancelledError):
            task.result()
        raise Stopping("The decision service is stopping.")
    return stretch.opened.result()
