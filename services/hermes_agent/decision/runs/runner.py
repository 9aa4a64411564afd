"""Starts runs, and finds them again, whether this process drives them or not."""

import asyncio
import logging
from collections.abc import AsyncIterator
from dataclasses import dataclass, replace

from opentelemetry.trace import Span, SpanKind

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Ended, Entry, Started
from hermes_agent.decision.models.model import Model
from hermes_agent.decision.runs import driver, ids
from hermes_agent.decision.runs.journal import Journal, Text
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.store import StoreError
from hermes_tools._wire import conventions, tracing

log = logging.getLogger("hermes.runs")

RUNS_IN_FLIGHT = 4096
POLL_SECONDS = 0.25


class Busy(Exception):
    """No run can be started now."""


class Stopping(Exception):
    """The service is going down."""


@dataclass(frozen=True)
class Launched:
    """Both waits raise StoreError, and neither's cancellation reaches the run."""

    _stored: asyncio.Future[RunState]
    _task: asyncio.Task[RunState]

    async def stored(self) -> RunState:
        await asyncio.wait([self._stored, self._task], return_when=asyncio.FIRST_COMPLETED)
        return self._stored.result() if self._stored.done() else self._task.result()

    async def ended(self) -> RunState:
        return await asyncio.shield(self._task)


class Runner:
    def __init__(self, step_log: StepLog, tools: Tools, tracer: tracing.Tracer) -> None:
        self._step_log, self._tools, self._tracer = step_log, tools, tracer
        self._drivers: dict[str, driver.Driver] = {}
        self._tasks: set[asyncio.Task[RunState]] = set()
        self._stopping = False

    def launch(self, started: Started, model: Model, parent: tracing.Carrier) -> Launched:
        """The run goes on in a task of its own, whatever becomes of the caller."""
        if self._stopping:
            raise Stopping("The decision service is stopping.")
        if len(self._tasks) >= RUNS_IN_FLIGHT:
            raise Busy(f"This decision service has its limit of {RUNS_IN_FLIGHT:,} runs in flight. Try again shortly.")
        stored: asyncio.Future[RunState] = asyncio.get_running_loop().create_future()
        task = asyncio.create_task(self._run(ids.new_id(), started, model, parent, stored))
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return Launched(stored, task)

    async def follow(self, run_id: str, *, stored_only: bool) -> AsyncIterator[Entry | Text]:
        """A run's steps from the first. Nothing, if there is no such run."""
        if not stored_only and (own := self._drivers.get(run_id)):
            async for event in own.journal.follow():
                yield event
            if not isinstance(own.journal.stored[-1].step, Ended):
                raise StoreError(f"Run {run_id} stopped before its end could be stored.")
            return
        seq, ended = 0, False
        while True:
            for entry in await self._step_log.entries(run_id, seq):
                seq, ended = entry.seq, isinstance(entry.step, Ended)
                yield entry
            if ended or stored_only or not seq:
                return
            if self._stopping:
                raise Stopping("The decision service is stopping.")
            await asyncio.sleep(POLL_SECONDS)

    async def close(self, finish_seconds: float) -> None:
        """Give the runs time to finish. Then cancel them, and wait for their writes to report."""
        self._stopping = True
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=finish_seconds)
        for each in self._drivers.values():
            each.stop("cancelled", "The process that drove this run was stopped.")
        if self._tasks:
            await asyncio.wait(self._tasks)

    async def _run(
        self, run_id: str, started: Started, model: Model, parent: tracing.Carrier, stored: asyncio.Future[RunState]
    ) -> RunState:
        name = f"{conventions.INVOKE_AGENT} {started.agent.name}"
        attributes = driver.attributes(run_id, started.user, started.agent.name, started.session)
        attributes[conventions.OPERATION] = conventions.INVOKE_AGENT
        with self._tracer.span(name, attributes, parent=parent, kind=SpanKind.SERVER) as span:
            context = span.get_span_context()
            started = replace(started, trace_id=f"{context.trace_id:032x}", span_id=f"{context.span_id:016x}")
            journal = Journal(self._step_log, run_id, started)
            self._drivers[run_id] = own = driver.Driver(journal, model, self._tools, self._step_log)
            try:
                await journal.commit()
                stored.set_result(RunState(run_id, journal.stored[0]))
                await own.drive()
            finally:
                del self._drivers[run_id]
                journal.close()
            _report(span, journal.state)
            return journal.state

    def _forget(self, task: asyncio.Task[RunState]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            log.error("A run stopped: %s", error)


def _report(span: Span, state: RunState) -> None:
    span.set_attribute(conventions.RUN_STATE, state.name)
    span.set_attribute(conventions.INPUT_TOKENS, state.input_tokens)
    span.set_attribute(conventions.OUTPUT_TOKENS, state.output_tokens)
    if state.name != "succeeded":
        conventions.record_failure(span, state.name)
    fields = {
        "run_id": state.run_id,
        "user": state.started.user,
        "agent": state.started.agent.name,
        "state": state.name,
    }
    log.info("run ended", extra={"fields": fields})
