"""Server-sent events. Nothing is queued: the next event is read only when the reader has taken the last."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from typing import Any

from fastapi import Response
from starlette.types import Receive, Scope, Send

from hermes_agent.client import HermesError
from hermes_agent.gateway import bodies, errors
from hermes_wire import tasks

KEEP_ALIVE_SECONDS = 10
OPENING_SECONDS = 1
DESCRIBED: dict[int | str, dict[str, Any]] = {200: {"content": {"text/event-stream": {"schema": {"type": "string"}}}}}

_KEEP_ALIVE = b": keep-alive\n\n"


def event(name: str | None, data: object, id: int | None = None) -> bytes:
    """One event, with its data as JSON. Bytes are taken to be one line of JSON already."""
    head = ("" if id is None else f"id: {id}\n") + (f"event: {name}\n" if name else "")
    return head.encode() + b"data: " + (data if isinstance(data, bytes) else bodies.dump(data)) + b"\n\n"


def _error(error: HermesError) -> bytes:
    return event("error", errors.plain(error))


class Stream(Response):
    """A response of events. A failure before the first is an HTTP error, and a later failure is the last event.

    Args:
        opened: If given, the response begins when this is set. Else with the first event, or after a moment.
        until: Ends the stream, with an error that tells the reader to connect again.
    """

    media_type = "text/event-stream"

    def __init__(
        self,
        events: AsyncGenerator[bytes],
        *,
        opened: asyncio.Event | None = None,
        until: asyncio.Event | None = None,
        failure: Callable[[HermesError], bytes] = _error,
    ) -> None:
        self.status_code, self.background = 200, None
        self.init_headers({"x-accel-buffering": "no"})  # Without this, nginx holds events back.
        self._events, self._opened, self._until, self._failure = events, opened, until or asyncio.Event(), failure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self._next = self._read()
        self._stopped = asyncio.create_task(self._until.wait())
        opening = asyncio.create_task(self._opened.wait() if self._opened else asyncio.sleep(OPENING_SECONDS))
        writing, gone = asyncio.create_task(self._write(opening, send)), asyncio.create_task(disconnection(receive))
        try:
            await _first(writing, gone)
            if writing.done():
                writing.result()
        finally:
            await tasks.cancel(writing, gone, opening, self._stopped)
            await tasks.cancel(self._next)
            await self._events.aclose()

    def _read(self) -> asyncio.Task[bytes]:
        """Start reading the next event, which is empty at the stream's end."""

        async def read() -> bytes:
            return await anext(self._events, b"")

        return asyncio.create_task(read())

    async def _write(self, opening: asyncio.Future[Any], send: Send) -> None:
        async def write(body: bytes, *, more: bool = True) -> None:
            await send({"type": "http.response.body", "body": body, "more_body": more})

        await _first(self._next, opening, self._stopped)
        if self._next.done():
            self._next.result()
        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await write(_KEEP_ALIVE)
        try:
            while True:
                await _first(self._next, self._stopped, timeout=KEEP_ALIVE_SECONDS)
                if self._stopped.done():
                    raise HermesError("The gateway is stopping. Connect again.", "UNAVAILABLE")
                if not self._next.done():
                    await write(_KEEP_ALIVE)
                elif chunk := self._next.result():
                    await write(chunk)
                    self._next = self._read()
                else:
                    return await write(b"", more=False)
        except HermesError as error:
            await write(self._failure(error), more=False)


async def _first(*futures: asyncio.Future[Any], timeout: float | None = None) -> None:
    await asyncio.wait(futures, timeout=timeout, return_when=asyncio.FIRST_COMPLETED)


async def disconnection(receive: Receive) -> None:
    """Return when the caller has closed the connection."""
    while (await receive())["type"] != "http.disconnect":
        pass
