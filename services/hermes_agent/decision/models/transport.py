"""One chat request, and its stream of server-sent events."""

import asyncio
import contextlib
import json
from collections.abc import Callable
from typing import Any

import aiohttp

from hermes_agent.config import ModelSettings
from hermes_agent.decision.models import errors
from hermes_agent.decision.models.connection import Connection, read_json
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import limits

LINGER_SECONDS = 0.2  # for the body's end after the last event, without which the connection cannot be used again


class Transport:
    def __init__(self, settings: ModelSettings) -> None:
        self._connection = Connection(settings.base_url, settings.api_key, settings.headers, settings.stall_timeout)
        self.close = self._connection.close

    async def post(self, body: bytes, take: Callable[[Any], None]) -> None:
        """Hands each chunk to `take`. Raises ModelError."""
        async with self._connection.post("/chat/completions", body) as response:
            if "event-stream" not in response.content_type:  # a server that ignores `stream`
                return take(await read_json(response))
            events = Events(take)
            while not events.done:
                events.feed(await response.content.readany())
            if not response.content.is_eof():
                with contextlib.suppress(TimeoutError, aiohttp.ClientError):
                    await asyncio.wait_for(response.content.wait_eof(), LINGER_SECONDS)
            return None


class Events:
    def __init__(self, take: Callable[[Any], None]) -> None:
        self.done, self._take = False, take
        self._rest = bytearray()
        self._data: list[bytes] = []
        self._name, self._size = b"", 0
        self._after_return = False  # a line ends in CR, LF or both, and a piece may end between the two

    def feed(self, piece: bytes) -> None:
        """An empty piece is the end, which closes any event that is still open. Raises ModelError."""
        self._size += len(piece)
        if self._size > limits.MESSAGE_BYTES:
            raise ModelError("too_large", f"sent an event over the limit of {limits.MESSAGE_BYTES // limits.MIB} MiB.")
        text = piece.removeprefix(b"\n") if self._after_return else piece
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if piece else b"\n\n"
        self._after_return = piece.endswith(b"\r")
        self._rest += text
        if b"\n" not in text:
            return
        *lines, self._rest = self._rest.split(b"\n")
        for line in lines:
            field, _, value = bytes(line).removeprefix(b"\xef\xbb\xbf").partition(b":")
            if field == b"data":
                self._data.append(value)
            elif field == b"event":
                self._name = value.strip()
            elif not line.strip() and not self.done:
                self._dispatch()
        self.done = self.done or not piece

    def _dispatch(self) -> None:
        data, name = b"\n".join(self._data).strip(), self._name
        self._data, self._name, self._size = [], b"", len(self._rest)
        self.done = data.startswith(b"[DONE]")
        if not data or self.done:
            return
        try:
            chunk = json.loads(data.decode(errors="replace"))
        except (ValueError, RecursionError):
            raise ModelError("malformed", "sent a stream that is not JSON.", transient=True) from None
        if name == b"error":
            raise errors.from_event(chunk.get("error", chunk) if isinstance(chunk, dict) else chunk)
        self._take(chunk)
