"""Reads a response's events with the official client's decoder, within limits of size and time."""

import asyncio
import codecs
import io
import re
from collections.abc import AsyncIterator, Callable
from typing import Any, Protocol

import pydantic_core

from hermes_agent.decision.models import errors
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.routes import Reply
from hermes_agent.mesh import exact_json
from hermes_wire import limits

LINGER_SECONDS = 0.2  # A connection is reused only if the body ends this soon after its last event.
TICK_SECONDS = 0.1  # All streams are read at the same ticks, since a token costs far less among others than alone.
EVENTS_AT_ONCE = 8  # So many are taken as they come, so that a reply's first text is not held back.
BURST_BYTES = 16 * 1024  # After a piece this large, the next is read at once.

_OBJECT_CALL = re.compile(r'"(?:arguments|input)"\s*:\s*[^"\s]')
_ONLY_DATA = re.compile("data: .*+\n(?:\ndata: .*+\n)*+")
_KEEP_ALIVE = frozenset({"ping", "keepalive"})
_LAST = frozenset({"message_stop", "response.completed", "response.incomplete", "response.failed"})

# Takes an event's JSON. It may return False for an event that says nothing new, which then does not put off a stall.
OnEvent = Callable[[Any], bool | None]


class Decoder(Protocol):
    """Either client's decoder. Each of its events has a name, `event`, and a text, `data`."""

    def decode(self, line: str) -> Any:
        """Takes a line of server-sent events, and returns the event that it ends, if any."""

    def aiter_bytes(self, iterator: AsyncIterator[bytes]) -> AsyncIterator[Any]: ...


class Events:
    """Passes on a stream's events, and moves `deadline` while they come. `ended` says that the last one has come."""

    def __init__(self, on_event: OnEvent, deadline: asyncio.Timeout, stall_seconds: float) -> None:
        self.ended = False
        self._on_event, self._deadline, self._stall_seconds = on_event, deadline, stall_seconds
        self._clock, self._move_at = asyncio.get_running_loop().time, 0.0
        self._size = 0  # This many bytes have come since the last event.
        self._taken, self._is_between_events = 0, True

    async def read(self, reply: Reply, decoder: Decoder) -> None:
        """Raises ModelError, or an error of the client."""
        if "event-stream" in reply.content_type:
            return await self._read_text(reply, decoder)
        async for event in decoder.aiter_bytes(self._counted(each) async for each in reply.pieces):  # It is Bedrock's.
            self._take(event.event, event.data)
        return None

    async def _read_text(self, reply: Reply, decoder: Decoder) -> None:
        """Feeds the decoder lines. Given bytes, it is slower, fails on bad UTF-8, and drops an unclosed last event."""
        to_text = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")("replace"), True).decode
        unfinished: list[str] = []
        gather = reply.gather if self._stall_seconds > 2 * TICK_SECONDS else None
        async for piece in reply.pieces:
            unfinished.append(text := to_text(self._counted(piece)))
            if "\n" in text:
                whole, _, rest = "".join(unfinished).removeprefix("\ufeff").rpartition("\n")
                unfinished = [rest]
                self._take_lines(whole, decoder)
            if gather and self._taken >= EVENTS_AT_ONCE and len(piece) < BURST_BYTES and not self.ended:
                await gather(next_tick(self._clock()))
        self._take_lines("".join(unfinished) + "\n", decoder)

    def _take_lines(self, text: str, decoder: Decoder) -> None:
        """Most streams have only events that are one line of data. Those need no decoder."""
        lines = text.split("\n")
        if self._is_between_events and _ONLY_DATA.fullmatch(text):
            for line in lines[::2]:
                self._take(None, line[6:])
            return
        self._is_between_events = not lines[-1]
        for event in filter(None, map(decoder.decode, lines)):
            self._take(event.event, event.data)

    def _counted(self, piece: bytes) -> bytes:
        self._size += len(piece)
        if self._size > limits.MESSAGE_BYTES:
            raise ModelError("too_large", f"sent an event over the limit of {limits.MESSAGE_BYTES // limits.MIB} MiB.")
        return piece

    def _take(self, name: str | None, data: str) -> None:
        self._size = 0
        if self.ended or name in _KEEP_ALIVE:
            return
        try:
            # The quicker parser would round the long numbers of a call that is sent as an object.
            has_call = ('"arguments"' in data or '"input"' in data) and _OBJECT_CALL.search(data)
            value = exact_json.parse(data) if has_call else pydantic_core.from_json(data)
        except (ValueError, RecursionError):
            if data.lstrip().startswith("[DONE]"):
                self._end()
            if self.ended or not data.strip():
                return
            value = _leniently_parsed(name, data)
        if name == "error":
            raise errors.from_event(value)
        kind = str(value["type"]) if type(value) is dict and "type" in value else name
        is_news = kind not in _KEEP_ALIVE and self._on_event(value) is not False
        self._taken += is_news
        if kind in _LAST:
            self._end()
        elif is_news and (now := self._clock()) >= self._move_at:
            self._move_at = now + self._stall_seconds / 20  # A new timer for every piece would cost too much.
            self._move_deadline(self._move_at + self._stall_seconds)

    def _end(self) -> None:
        self.ended = True
        self._move_deadline(self._clock() + LINGER_SECONDS)

    def _move_deadline(self, to: float) -> None:
        if not self._deadline.expired():
            self._deadline.reschedule(to)


def next_tick(now: float) -> float:
    """A time of the loop's clock. The tick at hand does not count, although its timer may have fired a little early."""
    return (int(now / TICK_SECONDS + 0.1) + 1) * TICK_SECONDS


def _leniently_parsed(name: str | None, data: str) -> Any:
    """Accepts half of a surrogate pair, and an error in plain text."""
    try:
        return exact_json.parse(data)
    except (ValueError, RecursionError):
        if name == "error":
            return data
        raise ModelError("malformed", "sent a stream that is not JSON.", transient=True) from None
