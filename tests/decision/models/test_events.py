import asyncio

import anthropic._streaming
import httpx2
import openai._streaming
import pytest

from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.events import Events
from hermes_agent.decision.models.routes import Reply

STREAM = '\ufeffdata:{"a": "北"}\n\n: keep-alive\n\nid: 1\ndata: {"b":\ndata: 2}\n\ndata: [DONE]\n\ndata: {"c": 3}\n\n'


@pytest.fixture(params=[openai, anthropic], ids=["openai", "anthropic"])
def chunks(request):
    async def read(*pieces):
        async def body():
            for piece in pieces:
                yield piece

        response, taken = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=body()), []
        async with asyncio.timeout(60) as deadline:
            await Events(taken.append, deadline, 60).read(Reply.of(response), request.param._streaming.SSEDecoder())
        return taken

    return read


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
async def test_a_stream_reads_the_same_wherever_it_is_split(chunks, ending):
    stream = STREAM.replace("\n", ending).encode()
    for at in range(1, len(stream)):
        assert await chunks(stream[:at], stream[at:]) == [{"a": "北"}, {"b": 2}]


async def test_a_byte_that_is_not_utf_8_spoils_only_its_own_character(chunks):
    assert await chunks(b'data: {"a": ', b'"x\xe5', b'y"}\n\n') == [{"a": "x\ufffdy"}]


async def test_a_last_event_needs_no_blank_line(chunks):
    assert await chunks(b'data: {"a": 1}') == [{"a": 1}]


@pytest.mark.parametrize(
    ("stream", "kind"),
    [(b'event: error\ndata: {"message": "Overloaded"}\n\n', "stream_error"), (b"data: <html>\n\n", "malformed")],
)
async def test_what_is_no_chunk_is_an_error(chunks, stream, kind):
    with pytest.raises(ModelError) as caught:
        await chunks(stream)
    assert caught.value.kind == kind


async def test_an_endless_line_is_refused(chunks):
    with pytest.raises(ModelError, match="over the limit"):
        await chunks(*[b"x" * 2**20] * 41)


async def test_a_calls_long_number_and_half_of_a_surrogate_pair_are_kept(chunks):
    call, text = await chunks(b'data: {"arguments": {"n": 0.12345678901234567890}}\n\ndata: "\\ud83d"\n\n')
    assert (call["arguments"]["n"].text, text) == ("0.12345678901234567890", "\ud83d")


async def test_plain_events_and_others_may_take_turns_in_any_pieces(chunks):
    stream = b"data: 1\n\ndata: [2,\ndata: 3]\n\ndata: 4\n\nevent: ping\ndata: 5\n\ndata: 6\n\n\ndata: 7\n\n"
    for first in range(1, len(stream)):
        for second in range(first + 1, len(stream), 3):
            assert await chunks(stream[:first], stream[first:second], stream[second:]) == [1, [2, 3], 4, 6, 7]
