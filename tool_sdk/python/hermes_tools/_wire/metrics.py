"""Sends metrics to the OTLP collector that the standard OTEL_* variables name. With none named, nothing is kept."""

import functools
import logging
import os
from typing import Any

from opentelemetry.metrics import Meter, NoOpMeter

from hermes_tools._wire import export


@functools.cache
def meter(role: str) -> Meter:
    if not export.endpoint("METRICS") or os.environ.get("OTEL_METRICS_EXPORTER", "otlp") != "otlp":
        return NoOpMeter("hermes")
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

    reader = PeriodicExportingMetricReader(_exporter())
    provider = MeterProvider([reader], export.resource(role), shutdown_on_exit=False)
    export.on_flush("METRICS", provider.force_flush)
    return provider.get_meter("hermes")


def _exporter() -> Any:
    if export.protocol("METRICS") == "grpc":
        from opentelemetry.exporter.otlp.proto.grpc import exporter, metric_exporter

        logging.getLogger(exporter.__name__).addFilter(_is_news)
        return metric_exporter.OTLPMetricExporter()
    from opentelemetry.exporter.otlp.proto.http import metric_exporter as over_http

    logging.getLogger(over_http.__name__).addFilter(_is_news)
    return over_http.OTLPMetricExporter()


def _is_news(record: logging.LogRecord) -> bool:
    """Jaeger takes traces alone, and would have every export of metrics logged as an error."""
    message = record.getMessage()
    return not ("metrics" in message and ("UNIMPLEMENTED" in message or "404" in message))
