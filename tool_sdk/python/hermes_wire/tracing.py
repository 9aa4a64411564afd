"""Trace context between processes, and the tracer provider of a tool server."""

import re
from collections.abc import Mapping

from opentelemetry import context, trace
from opentelemetry.sdk.trace import SpanLimits, TracerProvider
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hermes_wire import export
from hermes_wire.servers import Rpc
from hermes_wire.span_batches import ATTRIBUTE_CHARACTERS

Carrier = Mapping[str, str]

_W3C = TraceContextTextMapPropagator()
_FIELDS = frozenset(_W3C.fields)
# Every hop of every call has this one header, and the library takes several times as long to read and write it.
_USUAL = re.compile("00-([0-9a-f]{32})-([0-9a-f]{16})-([0-9a-f]{2})")


def provider(role: str) -> TracerProvider:
    """A provider with the standard variables' sampler and limits. It exports nothing until it has a processor."""
    limits = SpanLimits(max_attribute_length=attribute_characters())
    return TracerProvider(resource=export.resource(role), shutdown_on_exit=False, span_limits=limits)


def attribute_characters() -> int:
    return SpanLimits().max_span_attribute_length or ATTRIBUTE_CHARACTERS


def carrier() -> dict[str, str]:
    """The W3C headers that make the next hop's span a child of the current one."""
    span = trace.get_current_span().get_span_context()
    if span.is_valid and not span.trace_state:
        return {"traceparent": f"00-{span.trace_id:032x}-{span.span_id:016x}-{span.trace_flags:02x}"}
    fields: dict[str, str] = {}
    _W3C.inject(fields)
    return fields


def span_of(parent: Carrier) -> trace.SpanContext:
    """The span that the headers name. It is not valid unless they are."""
    if "tracestate" not in parent and (usual := _USUAL.fullmatch(parent.get("traceparent", ""))):
        return trace.SpanContext(int(usual[1], 16), int(usual[2], 16), True, trace.TraceFlags(int(usual[3], 16)))
    return trace.get_current_span(_W3C.extract(parent, context.Context())).get_span_context()


def context_of(span: trace.SpanContext) -> context.Context:
    """A context in which a new span is a child of this one."""
    return trace.set_span_in_context(trace.NonRecordingSpan(span), context.Context())


def from_metadata(rpc: Rpc) -> Carrier:
    return {key: str(value) for key, value in rpc.invocation_metadata() or () if key in _FIELDS}
