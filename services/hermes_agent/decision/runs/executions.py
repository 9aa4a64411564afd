"""The runs that this process is driving, each in a task of its own, and how they end when the process does."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

from hermes_agent.decision.loop.steps import Entry
from hermes_agent.decision.runs.admission import Admission
from hermes_agent.decision.runs.execution import Execution
from hermes_agent.decision.runs.journal import LeaseLost
from hermes_agent.decision.runs.store import Lease
from hermes_agent.store import Conflict, StoreError

log = logging.getLogger("hermes.runs")

RELEASE_SECONDS = 5


class Executions:
    """`by_run` has each run's latest execution, and `lost_runs` the ids of runs that this process lost and outlived."""

    def __init__(self, new: Callable[[Lease], Execution], admission: Admission, *, embedded: bool) -> None:
        self.by_run: dict[str, Execution] = {}
        self.tasks: dict[asyncio.Task[None], Execution] = {}
        self.lost_runs: list[str] = []
        self.on_triggered_run_released: Callable[[], None] = lambda: None
        self._new, self._admission, self._embedded = new, admission, embedded

    def spawn(
        self, lease: Lease, work: Callable[[Execution], Coroutine[Any, Any, None]], user: str = ""
    ) -> tuple[Execution, asyncio.Task[None]]:
        execution = self._new(lease)
        if self._admission.stopping and self._embedded:
            execution.give_up()
        task = asyncio.create_task(work(execution))
        self.by_run[lease.run_id] = self.tasks[task] = execution
        self._admission.count(user, 1)
        task.add_done_callback(lambda done: self._forget(done, user))
        return execution, task

    def stored_steps(self, run_id: str) -> list[Entry]:
        """The steps of a run that this process is driving, and none for any other."""
        execution = self.by_run.get(run_id)
        return list(execution.journal.stored) if execution and execution.journal and execution.is_driving else []

    async def shut_down(self, seconds: float) -> None:
        """Hands every run over at once. An embedded process has no successor: it cancels them, and waits for writes."""
        self._admission.stopping = True
        if self._embedded and self.tasks:
            for execution in self.tasks.values():
                execution.give_up()
            await asyncio.wait(self.tasks, timeout=seconds)
        if opening := [each.opened for each in self.tasks.values() if not each.opened.done()]:
            await asyncio.wait(opening, timeout=1)
        for _ in range(2):  # The second round gives up on a store that does not answer.
            for task in self.tasks:
                task.cancel()
            if self.tasks:
                await asyncio.wait(self.tasks, timeout=RELEASE_SECONDS)

    def _forget(self, task: asyncio.Task[None], user: str) -> None:
        execution = self.tasks.pop(task)
        self._admission.count(user, -1)
        if self.by_run.get(run_id := execution.lease.run_id) is execution:
            del self.by_run[run_id]
        if execution.journal and execution.journal.state.started.trigger:
            self.on_triggered_run_released()
        error = None if task.cancelled() else task.exception()
        was_stored = execution.journal or execution.lease.epoch > 1
        if execution.lost or (was_stored and isinstance(error, LeaseLost | StoreError)):
            self.lost_runs.append(run_id)
        is_refused_start = not was_stored and isinstance(error, StoreError)  # Its caller has been given the error.
        if error and not is_refused_start and not isinstance(error, Conflict | LeaseLost):
            unforeseen = None if isinstance(error, StoreError) else error
            log.error("Run %s is left for the next process. %s", run_id, error, exc_info=unforeseen)
