"""Draws spans as a tree: service, span and duration."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from opentelemetry.proto.trace.v1.trace_pb2 import Status
from rich.table import Column, Table

from examples.demo.collector import Batch


@dataclass(frozen=True)
class Span:
    id: bytes
    parent: bytes
    service: str
    name: str
    start: int
    milliseconds: float
    failed: bool


def by_trace(batches: Iterable[Batch]) -> dict[str, list[Span]]:
    traces = defaultdict(list)
    for batch in batches:
        service = next(item.value.string_value for item in batch.resource.attributes if item.key == "service.name")
        for span in (span for scope in batch.scope_spans for span in scope.spans):
            traces[span.trace_id.hex()].append(
                Span(
                    id=span.span_id,
                    parent=span.parent_span_id,
                    service=service,
                    name=span.name,
                    start=span.start_time_unix_nano,
                    milliseconds=(span.end_time_unix_nano - span.start_time_unix_nano) / 1e6,
                    failed=span.status.code == Status.STATUS_CODE_ERROR,
                )
            )
    return dict(traces)


def render(spans: list[Span]) -> Table:
    """A span whose parent did not arrive is drawn as a root."""
    known = {span.id for span in spans}
    children: dict[bytes, list[Span]] = defaultdict(list)
    for span in sorted(spans, key=lambda span: span.start):
        children[span.parent if span.parent in known else b""].append(span)

    def rows(span: Span, branch: str, indent: str) -> Iterator[tuple[str, str, str]]:
        yield span.service, f"{branch}{span.name}{' (failed)' if span.failed else ''}", f"{span.milliseconds:,.1f} ms"
        for child in children[span.id]:
            last = child is children[span.id][-1]
            yield from rows(child, indent + ("└─ " if last else "├─ "), indent + ("   " if last else "│  "))

    table = Table("service", "span", Column("duration", justify="right"), box=None, header_style="dim")
    for root in children[b""]:
        for row in rows(root, "", ""):
            table.add_row(*row)
    return table
