"""Sends spans to the OTLP collector that the standard OTEL_* variables name. With none named, nothing is sent."""

import functools
import os
import socket
import threading
from urllib.parse import urlsplit

from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter

from hermes_tools._wire.errors import SetupError

FLUSH_SECONDS = 3


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def endpoint() -> str:
    off = os.environ.get("OTEL_SDK_DISABLED", "").lower() == "true" or os.environ.get("OTEL_TRACES_EXPORTER") == "none"
    return "" if off else _setting("ENDPOINT")


def protocol() -> str:
    return _setting("PROTOCOL") or "grpc"


def exporter(timeout: float | None = None) -> SpanExporter:
    if protocol() == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import trace_exporter as over_grpc

        return over_grpc.OTLPSpanExporter(timeout=timeout)
    if protocol() == "http/protobuf":
        from opentelemetry.exporter.otlp.proto.http import trace_exporter as over_http

        return over_http.OTLPSpanExporter(timeout=timeout)
    raise SetupError(f"OTEL_EXPORTER_OTLP_PROTOCOL is {protocol()!r}; it must be `grpc` or `http/protobuf`.")


@functools.cache
def processor() -> BatchSpanProcessor | None:
    return BatchSpanProcessor(exporter()) if endpoint() else None


def flush() -> None:
    """Send what is left before the process ends. A collector that is not there does not hold it up."""
    if processor.cache_info().currsize and (batches := processor()):
        sending = threading.Thread(target=lambda: _refuses() or batches.force_flush(), daemon=True)
        sending.start()
        sending.join(FLUSH_SECONDS)


def _refuses() -> bool:
    """The exporters take a refused connection as a reason to try again for ten seconds."""
    try:
        url = urlsplit(endpoint() if "//" in endpoint() else f"//{endpoint()}")
        socket.create_connection((url.hostname, url.port or (80 if url.scheme == "http" else 443)), 1).close()
    except (OSError, ValueError) as error:
        return isinstance(error, ConnectionRefusedError)
    return False
