"""Keeps schedules firing and messages moving."""

import asyncio
import contextlib
import logging
import random
import time
from collections.abc import Awaitable, Callable

from hermes_agent.config import Config
from hermes_agent.decision.recall.service import Recall
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.store import RunStore
from hermes_agent.decision.triggers.bus import Bus
from hermes_agent.decision.triggers.messages import Messages
from hermes_agent.decision.triggers.notices import RunNotices
from hermes_agent.decision.triggers.routing import Similarity
from hermes_agent.decision.triggers.schedules import Schedules
from hermes_agent.store import StoreError

log = logging.getLogger("hermes.events")

TICK_SECONDS = 0.5
QUIET_TICK_SECONDS = 5  # with no subscriber in the config, only messages from an earlier one can be left
WAIT_SECONDS = 0.05
DELETING_SECONDS = 600
CHAIN_MESSAGES = 1000


class Triggers:
    def __init__(self, runs: RunStore, runner: Runner, definitions: Definitions, recall: Recall) -> None:
        self._runner, self._definitions, self._restore_detector = runner, definitions, runs.restore_detector
        self.bus = Bus(Messages(runs.database), runner, definitions, runs.log)
        self.hand_out: Callable[[str], Awaitable[bool]] = self.bus.hand_out  # or a broker's
        self.schedules = Schedules(runs, runner, definitions)
        self.similarity = Similarity(recall.embedder)
        self._notices = RunNotices(runs)
        self._deleted = -float("inf")
        runner.executions.on_triggered_run_released = self.bus.stirred.set

    def prepare(self, config: Config) -> Callable[[], None]:
        """For a reload. A broker's URL may change, but not whether there is one."""
        if bool(config.events.broker) == (self.hand_out != self.bus.hand_out):
            return lambda: None
        return lambda: log.warning("Adding or removing `events.broker` needs a restart. Messages go on as they did.")

    async def keep_up(self) -> None:
        """Runs for good. An embedded mesh does not: it fires no schedule, and moves only the chains it waits for."""
        async with asyncio.TaskGroup() as group:
            group.create_task(_repeat(self._move, self._until_stirred))
            for work in (self.schedules.fire_due, self._tend):
                group.create_task(_repeat(work, _tick))

    async def wait_for(self, root: str) -> None:
        """Until every message of the chain has ended, or waits for a person. Raises StoreError or Stopping."""
        while True:
            while self._runner.embedded and await self._move(root):
                pass
            if not await self.bus.store.is_moving(root):
                return
            for run_id in await self.bus.store.awaited_runs(root) if self._runner.embedded else ():
                await self._runner.leases.claim_if_due(run_id)  # from a command that died
            self._runner.admission.check_running()
            await asyncio.sleep(WAIT_SECONDS)

    async def _move(self, root: str = "") -> bool:
        self.bus.stirred.clear()
        await self._restore_detector.check()
        return any([await self.bus.finish(root), await self.hand_out(root)])

    async def _until_stirred(self) -> None:
        seconds = TICK_SECONDS if self._definitions.config.subscribers else QUIET_TICK_SECONDS
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds * random.uniform(0.8, 1.2)):
                await self.bus.stirred.wait()

    async def _tend(self) -> None:
        config = self._definitions.config
        await self._notices.look(config)
        if time.monotonic() - self._deleted > min(config.runs.keep, DELETING_SECONDS):
            await self.bus.store.delete_old(config.runs.keep)
            self._deleted = time.monotonic()


async def _tick() -> None:
    await asyncio.sleep(TICK_SECONDS * random.uniform(0.8, 1.2))


async def _repeat(work: Callable[[], Awaitable[object]], pause: Callable[[], Awaitable[None]]) -> None:
    """With no pause while the work says that it got somewhere."""
    complaint = ""
    while True:
        try:
            if not await work():
                await pause()
            complaint = ""
        except Exception as error:
            if complaint != str(error):
                log.error("Schedules or events are held up. %s", error, exc_info=not isinstance(error, StoreError))
            complaint = str(error)
            await _tick()
