import pytest
from opentelemetry import context, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hermes_wire import tracing

TRACE, SPAN = "0af7651916cd43dd8448eb211c80319c", "00ad6b7169203331"
USUAL = f"00-{TRACE}-{SPAN}-01"


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"traceparent": USUAL},
        {"traceparent": USUAL, "tracestate": "vendor=a,other=b"},
        *({"traceparent": f"00-{TRACE}-{SPAN}-{flags}"} for flags in ("00", "03", "ff", "1", "01-more")),
        *({"traceparent": f"{version}-{TRACE}-{SPAN}-01"} for version in ("01", "ff", " 00")),
        {"traceparent": f"00-{'0' * 32}-{SPAN}-01"},
        {"traceparent": f"00-{TRACE}-{'0' * 16}-01"},
        {"traceparent": USUAL.upper()},
    ],
)
def test_headers_are_read_and_written_as_the_library_does(headers):
    library, written = TraceContextTextMapPropagator(), {}
    library.inject(written, within := library.extract(headers, context.Context()))
    own, expected = tracing.span_of(headers), trace.get_current_span(within).get_span_context()
    assert own == expected if expected.is_valid else not own.is_valid
    token = context.attach(tracing.context_of(own))
    try:
        assert tracing.carrier() == written
    finally:
        context.detach(token)
