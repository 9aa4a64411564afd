"""One execution of a run: from when this process starts or claims it until it releases or loses the lease."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry.trace import Span, SpanKind

from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Claimed, Entry, Resumed, Retried, Started, Step
from hermes_agent.decision.meters import meters
from hermes_agent.decision.runs import spans
from hermes_agent.decision.runs.admission import Stopping
from hermes_agent.decision.runs.budgets.account import Account, Budgets
from hermes_agent.decision.runs.driver import Driver
from hermes_agent.decision.runs.journal import Journal, LeaseLost
from hermes_agent.decision.runs.router_client import new_span_id
from hermes_agent.decision.runs.store import Lease, RunStore, commits, tombstones
from hermes_agent.mesh.copies import replace
from hermes_agent.mesh.tracer import Tracer
from hermes_agent.store import Conflict, Statement, StoreError
from hermes_wire import conventions, tracing

log = logging.getLogger("hermes.runs")

# A run is given up after this many holders in a row have stopped without getting it a step further.
MOST_LAPSES = 5
MOST_LAPSES_OF_A_PARENT = 50  # A parent gets no step further while it waits, however well its children do.

_GIVE_UP = Signal("cancel", reason="The process that drove this run was stopped.")


class Execution:
    """Cancelling its task hands the run over: the next holder settles whatever was under way.

    Attributes:
        opened: Has the run's state once the execution's first steps are stored.
        lost: Whether another process has taken the run while this one lived.
    """

    def __init__(
        self,
        lease: Lease,
        store: RunStore,
        tracer: Tracer,
        new_driver: Callable[[Journal], Driver],
        budgets: Budgets,
    ) -> None:
        self._budgets = budgets
        self.lease, self._store, self._tracer, self._new_driver = lease, store, tracer, new_driver
        self.journal: Journal | None = None
        self.opened: asyncio.Future[RunState] = asyncio.get_running_loop().create_future()
        self.lost = self._gives_up = False
        self._driver: Driver | None = None
        self._signals: list[Signal] = []

    @property
    def is_driving(self) -> bool:
        return bool(self.journal and not self.journal.state.at_rest)

    def interrupt(self, signal: Signal) -> None:
        self._driver.interrupt(signal) if self._driver else self._signals.append(signal)

    def give_up(self) -> None:
        """Cancels the run. Cancelling the task then ends the run too, with its writes in doubt."""
        self._gives_up = True
        self.interrupt(_GIVE_UP)

    async def until_opened(self, task: asyncio.Task[None]) -> None:
        either: list[asyncio.Future[Any]] = [self.opened, task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)

    async def first_state(self, task: asyncio.Task[None]) -> RunState:
        """The run's state once its first steps are stored. Raises what the task does if it ends before that."""
        await self.until_opened(task)
        if not self.opened.done():
            try:
                with contextlib.suppress(asyncio.CancelledError):
                    task.result()
            finally:
                del task  # Its failure's traceback holds this frame, and those of the callers, who must do the same.
            raise Stopping("The decision service is stopping.")
        return self.opened.result()

    async def begin(
        self,
        started: Started,
        request: commits.RequestKey,
        parent: tracing.Carrier,
        alongside: Sequence[Statement],
        account: Account,
    ) -> None:
        """Stores a new run, and drives it. Raises Conflict if the request key is taken, or StoreError."""
        store = self._store
        if started.trigger:
            await store.restore_detector.check()
        # Every replica may try to start the run of a message or a schedule. Only the one that stores it has a span.
        name = spans.name(started.agent.name)
        with self._tracer.span(name, {}, parent=parent, kind=SpanKind.SERVER, unless=(Conflict,)) as span:
            own, callers = tracing.carrier().get("traceparent", ""), parent.get("traceparent", "")[:128]
            first = Entry(1, time.time(), 0, replace(started, traceparent=own, caller_traceparent=callers))
            journal = Journal(store.database, self.lease, [first], store.retry_seconds, store.restore_detector, account)
            unused = [tombstones.refusal(started.user, request.key, request.digest)] if request.key else []
            await journal.create([*alongside, commits.creation(journal.state, store.leases, request), *unused])
            await self._drive(journal, span)

    async def resume(
        self, first_steps: Sequence[Step] = (), alongside: Sequence[Statement] = (), after_seq: int = 0
    ) -> None:
        """Drives on a stored run that has been claimed, after adding these steps, which follow step `after_seq`."""
        store, lease = self._store, self.lease
        entries = await store.log.entries(lease.run_id)
        await store.restore_detector.check()  # If the log has lost steps, this takes the lease away.
        if after_seq and entries[-1].seq != after_seq:  # The lease has lapsed since the claim, and the run has gone on.
            raise LeaseLost
        account = Account(self._budgets, RunState(lease.run_id, entries[0]).started)
        journal = Journal(store.database, lease, entries, store.retry_seconds, store.restore_detector, account)
        started, span_id = journal.state.started, new_span_id()
        if not first_steps and journal.state.paused and journal.state.paused.until in ("child_moves", "turn"):
            first_steps = [Resumed()]  # It looks again.
        if (ended := journal.state.end_time) is not None and ended < store.restore_detector.restore_time:
            first_steps = [replace(step, restored=True) if isinstance(step, Retried) else step for step in first_steps]
        if lease.lapses >= (MOST_LAPSES_OF_A_PARENT if journal.state.awaited else MOST_LAPSES):
            reason = f"The run was given up: {lease.lapses} processes in a row stopped while they had it."
            self.interrupt(Signal("fail", reason=reason))
        name, parent = spans.name(started.agent.name), {"traceparent": started.traceparent}
        with self._tracer.span(name, {}, parent=parent, span_id=span_id, unless=(LeaseLost,)) as span:
            for step in (Claimed(span_id=span_id, recovered=lease.recovered), *first_steps):
                journal.append(step)
            try:
                await journal.commit(alongside=alongside)
            except LeaseLost:
                await store.leases.give_back(lease)  # It may be one of the other statements that failed.
                raise
            if lease.recovered:
                meters().takeovers.add(1)
                log.warning("Run %s was recovered from a process that stopped.", lease.run_id)
                spans.export_interrupted(self._tracer, RunState.replay(lease.run_id, entries), entries)
            await self._drive(journal, span)

    async def _drive(self, journal: Journal, span: Span) -> None:
        span.set_attributes(spans.attributes(journal.state) | {conventions.OPERATION: conventions.INVOKE_AGENT})
        self.journal, self._driver = journal, self._new_driver(journal)
        self.opened.set_result(RunState.replay(self.lease.run_id, journal.stored))
        for signal in self._signals:
            self._driver.interrupt(signal)
        try:
            await self._driver.drive()
        except asyncio.CancelledError:
            await self._release(journal)
        except LeaseLost:
            log.warning("Run %s has been taken over by another process.", self.lease.run_id)
            conventions.record_failure(span, "lease_lost")
            self.lost = True
            return
        finally:
            journal.close()
        spans.report(span, journal.state)

    async def _release(self, journal: Journal) -> None:
        journal.retry_seconds = 0
        if self._gives_up and not journal.state.at_rest:
            for step in decide.stop(journal.state, "cancelled", _GIVE_UP.reason):
                journal.append(step)
        with contextlib.suppress(LeaseLost, StoreError):  # Then the lease lapses instead.
            await journal.commit(release=True)
