"""Makes a service's spans, by hand: one for each hop costs a third of what ready-made interceptors do."""

import asyncio
import random
import time
from contextlib import AbstractContextManager
from types import TracebackType
from typing import Any

from opentelemetry import context, trace
from opentelemetry.sdk.trace import sampling
from opentelemetry.trace import SpanContext, SpanKind, TraceFlags

from hermes_agent.mesh import spans
from hermes_agent.mesh.spans import Span
from hermes_wire import conventions, tracing
from hermes_wire.conventions import Attributes

_ROOT_FLAGS = TraceFlags(TraceFlags.SAMPLED | TraceFlags.RANDOM_TRACE_ID)


class Tracer:
    """The spans of one service. Several services in one process keep their own names and share the exporter."""

    def __init__(self, role: str) -> None:
        provider = tracing.provider(role)
        self._resource, self._sampler, self._processor = provider.resource, provider.sampler, spans.processor()

    def span(
        self,
        name: str,
        attributes: Attributes,
        *,
        parent: tracing.Carrier | None = None,
        kind: SpanKind = SpanKind.INTERNAL,
        span_id: str = "",
        unless: tuple[type[Exception], ...] = (),
    ) -> AbstractContextManager[Span, None]:
        """A span under `parent`, or else under the current span. Never hold it across a generator's `yield`.

        `span_id` is one that was written down before the span began. An error in `unless` means that the work never
        began here, so the span is not exported.
        """
        return _Current(self, self._start(name, attributes, parent, kind, "", span_id), unless)

    def interrupted(
        self,
        name: str,
        attributes: Attributes,
        *,
        ids: tuple[str, str],
        parent: tracing.Carrier,
        times: tuple[float, float],
    ) -> None:
        """Export a span that a dead process left open, under its own trace and span ids, for its children's sake."""
        span = self._start(name, attributes | {conventions.INTERRUPTED: True}, parent, SpanKind.INTERNAL, *ids)
        span.start_time = int(times[0] * 1e9)
        conventions.record_failure(span, "interrupted")
        self.end(span, int(times[1] * 1e9))

    def waiting(self, reason: str) -> AbstractContextManager[Span, None]:
        """A span for a wait, with the run, user and agent of the span that waits."""
        known = getattr(trace.get_current_span(), "attributes", None) or {}
        who = {key: known[key] for key in (conventions.RUN_ID, conventions.USER, conventions.AGENT) if key in known}
        return self.span("wait", who | {conventions.WAIT_REASON: reason})

    async def wait(self, seconds: float, reason: str) -> None:
        with self.waiting(reason):
            await asyncio.sleep(seconds)

    def end(self, span: Any, nanoseconds: int) -> None:
        span.end_time = nanoseconds
        if self._processor:
            self._processor.on_end(span)

    def _start(
        self,
        name: str,
        attributes: Attributes,
        carrier: tracing.Carrier | None,
        kind: SpanKind,
        trace_id: str,
        span_id: str,
    ) -> Span:
        parent = trace.get_current_span().get_span_context() if carrier is None else tracing.span_of(carrier)
        if has_parent := parent.is_valid:
            number, flags = parent.trace_id, parent.trace_flags
        else:
            number, flags = int(trace_id or "0", 16) or random.getrandbits(128) or 1, _ROOT_FLAGS
        state = parent.trace_state
        if self._sampler is not sampling.DEFAULT_ON:  # That one follows the parent, and samples every root.
            result = self._sampler.should_sample(tracing.context_of(parent), number, name, kind, attributes)
            flags = TraceFlags(
                flags & TraceFlags.RANDOM_TRACE_ID | (result.decision is sampling.Decision.RECORD_AND_SAMPLE)
            )
            state = result.trace_state or state
        own = SpanContext(number, int(span_id or "0", 16) or random.getrandbits(64) or 1, False, flags, state)
        return Span(name, kind, own, parent if has_parent else None, attributes, self._resource)


class _Current:
    """Makes a span the current one for a block, and then ends it."""

    __slots__ = ("_span", "_token", "_tracer", "_unless")

    def __init__(self, tracer: Tracer, span: Span, unless: tuple[type[Exception], ...]) -> None:
        self._tracer, self._span, self._unless = tracer, span, unless

    def __enter__(self) -> Span:
        self._token = context.attach(trace.set_span_in_context(self._span))
        return self._span

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, _: TracebackType | None) -> None:
        context.detach(self._token)
        if isinstance(error, self._unless):
            return
        if kind:
            conventions.record_failure(self._span, kind.__name__)
        self._tracer.end(self._span, time.time_ns())
