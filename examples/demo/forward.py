"""Passes the demo's spans on to the user's own collector.

They go through OpenTelemetry's exporters, so the user's settings for headers and certificates apply.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from typing import Any

from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import SpanContext, SpanKind, Status, StatusCode

from examples.demo.collector import Batch

TIMEOUT_SECONDS = 3


def wanted() -> bool:
    off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
    return bool(_setting("ENDPOINT")) and not off


def send(batches: Iterable[Batch]) -> str:
    """Returns what happened, for a person."""
    protocol = _setting("PROTOCOL") or "grpc"
    exporter: SpanExporter
    if protocol == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        exporter = over_grpc.OTLPSpanExporter(timeout=TIMEOUT_SECONDS)
    elif protocol == "http/protobuf":
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        exporter = over_http.OTLPSpanExporter(timeout=TIMEOUT_SECONDS)
    else:
        return f"nothing was sent, because the OTLP protocol is {protocol!r}. It must be `grpc` or `http/protobuf`."
    logging.getLogger("opentelemetry").setLevel(logging.ERROR)  # it warns of every retry
    result = exporter.export([span for batch in batches for span in _sdk_spans(batch)])
    exporter.shutdown()
    if result is SpanExportResult.SUCCESS:
        return f"the spans were also sent to {_setting('ENDPOINT')}."
    return f"{_setting('ENDPOINT')} did not take the spans over {protocol}, so they are only shown here."


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _sdk_spans(batch: Batch) -> Iterator[ReadableSpan]:
    resource = Resource(_attributes(batch.resource.attributes))
    for scoped in batch.scope_spans:
        for span in scoped.spans:
            yield ReadableSpan(
                name=span.name,
                context=_context(span.trace_id, span.span_id),
                parent=_context(span.trace_id, span.parent_span_id) if span.parent_span_id else None,
                resource=resource,
                instrumentation_scope=InstrumentationScope(scoped.scope.name),
                kind=SpanKind(max(span.kind - 1, 0)),  # on the wire, 0 is "unspecified"
                status=Status(StatusCode(span.status.code), span.status.message or None),
                attributes=_attributes(span.attributes),
                events=[Event(e.name, _attributes(e.attributes), e.time_unix_nano) for e in span.events],
                start_time=span.start_time_unix_nano,
                end_time=span.end_time_unix_nano,
            )


def _context(trace_id: bytes, span_id: bytes) -> SpanContext:
    return SpanContext(int.from_bytes(trace_id), int.from_bytes(span_id), is_remote=False)


def _attributes(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: _value(pair.value) for pair in pairs}


def _value(value: AnyValue) -> Any:
    kind = value.WhichOneof("value") or "string_value"
    return [_value(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)
