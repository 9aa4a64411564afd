"""Receives spans over OTLP on loopback, as Jaeger or any other collector would."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans

from examples.demo.loopback import serve_posts

Batch = ResourceSpans

_EXPORT_SETTINGS = ("OTEL_EXPORTER_OTLP_", "OTEL_TRACES_", "OTEL_SDK_DISABLED")


@dataclass(frozen=True)
class Collector:
    url: str
    batches: list[Batch]

    def redirect(self, environment: Mapping[str, str]) -> dict[str, str]:
        """The environment, changed so that every span comes here and loopback traffic passes no proxy."""
        kept = {name: value for name, value in environment.items() if not name.startswith(_EXPORT_SETTINGS)}
        direct = environment.get("no_proxy") or environment.get("NO_PROXY")
        return kept | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self.url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
            "no_proxy": direct if direct == "*" else ",".join(filter(None, (direct, "127.0.0.1"))),
        }


@contextmanager
def serve() -> Iterator[Collector]:
    batches: list[Batch] = []

    def keep(body: bytes) -> bytes:
        batches.extend(ExportTraceServiceRequest.FromString(body).resource_spans)
        return b""

    with serve_posts("/v1/traces", "application/x-protobuf", keep) as url:
        yield Collector(url, batches)
