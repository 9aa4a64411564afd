import pytest

from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.events import Events

STREAM = '\ufeff: keep-alive\n\ndata:{"a": "北"}\n\nid: 1\ndata: {"b":\ndata: 2}\n\ndata: [DONE]\n\ndata: {"c": 3}\n\n'


def chunks(*pieces):
    events = Events((taken := []).append)
    for piece in (*pieces, b""):
        if not events.done:
            events.feed(piece)
    return taken


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_stream_reads_the_same_wherever_it_is_split(ending):
    stream = STREAM.replace("\n", ending).encode()
    for at in range(1, len(stream)):
        assert chunks(stream[:at], stream[at:]) == [{"a": "北"}, {"b": 2}]


def test_a_byte_that_is_not_utf_8_spoils_only_its_own_character():
    assert chunks(b'data: {"a": "x\xffy"}\n\n') == [{"a": "x\ufffdy"}]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_stream_ends_at_its_last_event_though_the_body_stays_open(ending):
    events = Events(print)
    events.feed(b"data: [DONE]" + 2 * ending)
    assert events.done


def test_a_last_event_needs_no_blank_line():
    assert chunks(b'data: {"a": 1}') == [{"a": 1}]


@pytest.mark.parametrize(
    ("stream", "kind"),
    [(b'event: error\ndata: {"message": "Overloaded"}\n\n', "stream_error"), (b"data: <html>\n\n", "malformed")],
)
def test_what_is_no_chunk_is_an_error(stream, kind):
    with pytest.raises(ModelError) as caught:
        chunks(stream)
    assert caught.value.kind == kind


def test_an_endless_line_is_refused():
    with pytest.raises(ModelError, match="over the limit"):
        chunks(*[b"x" * 2**20] * 41)
