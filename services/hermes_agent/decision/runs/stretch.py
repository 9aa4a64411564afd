"""One stretch of a run: from when this process starts or claims it until it lets go, however that comes about."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

from opentelemetry.trace import Span, SpanKind

from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Claimed, Entry, Resumed, Retried, Started, Step
from hermes_agent.decision.meters import meters
from hermes_agent.decision.runs import appending, spans
from hermes_agent.decision.runs.children import Runs
from hermes_agent.decision.runs.driver import Driver, Means
from hermes_agent.decision.runs.journal import Journal, LeaseLost
from hermes_agent.decision.runs.leases import Lease, Leases
from hermes_agent.decision.runs.tools import new_span_id
from hermes_agent.store import Database, Statement, StoreError
from hermes_agent.store.restore_detector import RestoreDetector
from hermes_wire import conventions, tracing

log = logging.getLogger("hermes.runs")

MOST_LAPSES = 5
MOST_LAPSES_OF_A_PARENT = 50  # which gets no step further while it waits, however well its children do


@dataclass(frozen=True)
class Ground:
    """What every stretch stands on. `patience` is how long a run waits for a store that fails."""

    database: Database
    leases: Leases
    means: Means
    tracer: tracing.Tracer
    patience: float
    restore_detector: RestoreDetector


class Stretch:
    """Cancelling its task hands the run over: the next holder settles whatever was under way."""

    def __init__(self, ground: Ground, lease: Lease, runs: Runs) -> None:
        self.lease, self._runs = lease, runs
        self.journal: Journal | None = None
        self.opened: asyncio.Future[RunState] = asyncio.get_running_loop().create_future()  # its first steps are stored
        self.give_up: Signal | None = None  # if set, cancelling ends the run instead, with its writes in doubt
        self.lost = False  # to another process, while this one lived
        self._ground = ground
        self._driver: Driver | None = None
        self._signals: list[Signal] = []

    @property
    def is_driving(self) -> bool:
        return bool(self.journal and not self.journal.state.at_rest)

    def interrupt(self, signal: Signal) -> None:
        self._driver.interrupt(signal) if self._driver else self._signals.append(signal)

    async def begin(
        self, started: Started, request: appending.RequestKey, parent: tracing.Carrier, alongside: Sequence[Statement]
    ) -> None:
        """Raises Conflict if the request key is taken, or StoreError."""
        ground = self._ground
        if started.trigger:
            await ground.restore_detector.check()
        with ground.tracer.span(spans.name(started.agent.name), {}, parent=parent, kind=SpanKind.SERVER) as span:
            own, callers = tracing.carrier().get("traceparent", ""), parent.get("traceparent", "")[:128]
            first = Entry(1, time.time(), 0, replace(started, traceparent=own, caller_traceparent=callers))
            journal = Journal(ground.database, self.lease, [first], ground.patience, ground.restore_detector)
            await journal.create([*alongside, appending.creation(journal.state, ground.leases, request)])
            await self._drive(journal, span)

    async def go_on(self, first_steps: Sequence[Step], alongside: Sequence[Statement]) -> None:
        ground, lease = self._ground, self.lease
        entries = await ground.means.step_log.entries(lease.run_id)
        await ground.restore_detector.check()  # If the log has lost steps, this takes the lease away.
        journal = Journal(ground.database, lease, entries, ground.patience, ground.restore_detector)
        started, span_id = journal.state.started, new_span_id()
        if not first_steps and journal.state.paused and journal.state.paused.on_children is not None:
            first_steps = [Resumed()]  # to look at its children again
        if (ended := journal.state.end_time) is not None and ended < ground.restore_detector.restore_time:
            first_steps = [replace(step, restored=True) if isinstance(step, Retried) else step for step in first_steps]
        if lease.lapses >= (MOST_LAPSES_OF_A_PARENT if journal.state.awaited else MOST_LAPSES):
            reason = f"The run was given up: {lease.lapses} processes in a row stopped while they had it."
            self.interrupt(Signal("fail", reason=reason))
        name, parent = spans.name(started.agent.name), {"traceparent": started.traceparent}
        with ground.tracer.span(name, {}, parent=parent, span_id=span_id) as span:
            for step in (Claimed(span_id=span_id, recovered=lease.recovered), *first_steps):
                journal.append(step)
            try:
                await journal.commit(alongside=alongside)
            except LeaseLost:
                await ground.leases.give_back(lease)  # in case it was one of the other statements that failed
                raise
            if lease.recovered:
                meters().takeovers.add(1)
                log.warning("Run %s was recovered from a process that stopped.", lease.run_id)
                spans.export_interrupted(ground.tracer, RunState.fold(lease.run_id, entries), entries)
            await self._drive(journal, span)

    async def _drive(self, journal: Journal, span: Span) -> None:
        span.set_attributes(spans.attributes(journal.state) | {conventions.OPERATION: conventions.INVOKE_AGENT})
        self.journal, self._driver = journal, Driver(journal, self._ground.means, self._runs)
        self.opened.set_result(RunState.fold(self.lease.run_id, journal.stored))
        for signal in self._signals:
            self._driver.interrupt(signal)
        try:
            await self._driver.drive()
        except asyncio.CancelledError:
            await self._let_go(journal)
        except LeaseLost:
            log.warning("Run %s has been taken over by another process.", self.lease.run_id)
            conventions.record_failure(span, "lease_lost")
            self.lost = True
            return
        finally:
            journal.close()
        spans.report(span, journal.state)

    async def _let_go(self, journal: Journal) -> None:
        journal.patience = 0
        if self.give_up and not journal.state.at_rest:
            for step in decide.stop(journal.state, "cancelled", self.give_up.reason):
                journal.append(step)
        with contextlib.suppress(LeaseLost, StoreError):  # then the lease lapses instead
            await journal.commit(let_go=True)
