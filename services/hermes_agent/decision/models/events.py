"""Reads a response's events with the official client's decoder, within limits of size and time."""

import asyncio
import codecs
from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from typing import Any, Protocol, cast

import httpx2

from hermes_agent.decision.models import errors
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.mesh import exact_json
from hermes_wire import limits

LINGER_SECONDS = 0.2  # A connection is reused only if the body ends this soon after its last event.

_KEEP_ALIVE = frozenset({"ping", "keepalive"})
_LAST = frozenset({"message_stop", "response.completed", "response.incomplete", "response.failed"})

# Takes an event's JSON. It may return False for an event that says nothing new, which then does not put off a stall.
OnEvent = Callable[[Any], bool | None]


class Decoder(Protocol):
    """Either client's decoder. Each of its events has a name, `event`, and a text, `data`."""

    def aiter_bytes(self, iterator: AsyncIterator[bytes]) -> AsyncIterator[Any]: ...


class Events:
    """One streamed response. `ended` says whether the endpoint has marked its end."""

    def __init__(self, response: httpx2.Response, decoder: Decoder) -> None:
        self.ended = False
        self._response, self._decoder = response, decoder
        self._size = 0  # This many bytes have come since the last event.

    async def read(self, on_event: OnEvent, deadline: asyncio.Timeout, stall_seconds: float) -> None:
        """Passes on each event, and moves the deadline while they come. Raises ModelError, or a client's error."""
        clock, slack, move_at = asyncio.get_running_loop().time, stall_seconds / 20, 0.0
        events = cast(AsyncGenerator[Any], self._decoder.aiter_bytes(pieces := self._pieces()))
        async with aclosing(pieces), aclosing(events):
            async for event in events:
                self._size, name, data = 0, event.event, event.data.strip()
                if self.ended or not data or name in _KEEP_ALIVE:
                    continue
                if data.startswith("[DONE]"):
                    self._end(deadline)
                    continue
                value = _parsed(name, data)
                kind = str(value["type"]) if isinstance(value, dict) and "type" in value else name
                if kind in _KEEP_ALIVE:
                    continue
                is_news = on_event(value) is not False
                if kind in _LAST:
                    self._end(deadline)
                elif is_news and (now := clock()) >= move_at and not deadline.expired():
                    move_at = now + slack  # Setting a timer for every piece would cost more than reading it.
                    deadline.reschedule(move_at + stall_seconds)

    def _end(self, deadline: asyncio.Timeout) -> None:
        self.ended = True
        if not deadline.expired():
            deadline.reschedule(asyncio.get_running_loop().time() + LINGER_SECONDS)

    async def _pieces(self) -> AsyncGenerator[bytes]:
        """Yields the body. Text is mended, since the decoders fail on bad UTF-8 and drop an unclosed event."""
        headers = self._response.headers
        is_text = "event-stream" in headers.get("content-type", "")
        mend = codecs.getincrementaldecoder("utf-8-sig")("replace").decode
        body = self._response.aiter_bytes() if "content-encoding" in headers else self._response.stream
        is_clean = not is_text  # While this holds, no character is half read.
        async for piece in cast(AsyncIterator[bytes], body):
            self._size += len(piece)
            if self._size > limits.MESSAGE_BYTES:
                most = limits.MESSAGE_BYTES // limits.MIB
                raise ModelError("too_large", f"sent an event over the limit of {most} MiB.")
            if is_text and not (is_clean and piece.isascii()):
                is_clean, piece = len(piece) > 2 and piece[-1] < 0x80, mend(piece).encode()
            yield piece
        if is_text:
            yield b"\n\n"


def _parsed(name: str | None, data: str) -> Any:
    try:
        value = exact_json.parse(data)
    except (ValueError, RecursionError):
        if name != "error":
            raise ModelError("malformed", "sent a stream that is not JSON.", transient=True) from None
        value = data
    if name == "error":
        raise errors.from_event(value)
    return value
