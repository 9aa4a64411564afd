"""Repeats a POST that an official client has made, on that client's own aiohttp connections.

Making the URL and the headers anew, and passing each piece of a reply through httpx, costs as much as all the rest.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import NamedTuple

import aiohttp
import httpx2
from aiohttp.abc import AbstractCookieJar
from aiohttp.connector import Connection
from aiohttp.http import HttpProcessingError, RawResponseMessage
from yarl import URL

from hermes_agent.decision.models import clients

_WRITTEN_ANEW = ("content-length", "cookie")
_TIMEOUT = aiohttp.ClientTimeout(connect=clients.CONNECT_SECONDS, sock_connect=clients.CONNECT_SECONDS)


class Reply(NamedTuple):
    """A response of status 2xx, whose body is yet to be read.

    `gather`, if it has that, lets pieces pile up until a time of the loop's clock, or until the body has ended.
    """

    content_type: str
    pieces: AsyncIterator[bytes]
    close: Callable[[], Awaitable[None]]
    gather: Callable[[float], Awaitable[None]] | None = None

    @classmethod
    def of(cls, response: httpx2.Response) -> "Reply":
        return cls(response.headers.get("content-type", ""), response.aiter_bytes(), response.aclose)


def can_repeat(request: httpx2.Request) -> bool:
    """Whether the request went to its server as it is. A proxy for plain HTTP gets another target and more headers."""
    return request.url.scheme == "https" or not clients.proxy_for(request.url)


class Route:
    """Where, and with which headers, `accepted` was sent."""

    def __init__(self, client: clients.Client, accepted: httpx2.Request) -> None:
        self._client, self._request = client, httpx2.Request("POST", accepted.url, headers=accepted.headers)
        session = client._client._transport_for_url(accepted.url).client
        self._connector: aiohttp.BaseConnector = session.connector
        self._cookies: AbstractCookieJar = session.cookie_jar  # A load balancer may choose a server by them.
        url, proxy = URL(str(accepted.url)), clients.proxy_for(accepted.url)
        loop = asyncio.get_running_loop()
        self._destination = aiohttp.ClientRequest("POST", url, proxy=URL(proxy) if proxy else None, loop=loop)
        headers = [f"{name}: {value}" for name, value in accepted.headers.items() if name not in _WRITTEN_ANEW]
        self._own_cookies = accepted.headers.get_list("cookie")
        self._head = "\r\n".join([f"POST {url.raw_path_qs} HTTP/1.1", *headers]).encode()

    async def post(self, content: bytes) -> Reply:
        """Raises an error of aiohttp, or the client's own for a status other than 2xx."""
        try:
            connection = await self._connector.connect(self._destination, [], _TIMEOUT)
        except TimeoutError as error:
            raise aiohttp.ConnectionTimeoutError from error
        try:
            head, reader = await _exchange(connection, self._request_for(content))
        except BaseException:
            connection.close()
            raise
        body = _Body(connection, reader)
        if cookies := head.headers.getall("set-cookie", ()):
            self._cookies.update_cookies_from_headers(cookies, self._destination.url)
        if 200 <= head.code < 300 and "content-encoding" not in head.headers:
            return Reply(head.headers.get("content-type", ""), body, body.aclose, body.gather)
        wrapped = httpx2.Response(head.code, headers=head.raw_headers, stream=body, request=self._request)
        if wrapped.is_success:
            return Reply.of(wrapped)
        wrapped.stream = clients.Beginning(body)
        try:
            await wrapped.aread()
        finally:
            await body.aclose()
        raise self._client._make_status_error_from_response(wrapped)

    def _request_for(self, content: bytes) -> bytes:
        kept = self._cookies.filter_cookies(self._destination.url).values() if self._cookies else ()
        cookies = "; ".join([*self._own_cookies, *[f"{each.key}={each.coded_value}" for each in kept]])
        more = (f"\r\ncookie: {cookies}" if cookies else "") + f"\r\ncontent-length: {len(content)}\r\n\r\n"
        return b"".join([self._head, more.encode(errors="surrogateescape"), content])


async def _exchange(connection: Connection, request: bytes) -> tuple[RawResponseMessage, aiohttp.StreamReader]:
    protocol, transport = connection.protocol, connection.transport
    if protocol is None or transport is None or transport.is_closing():
        raise aiohttp.ServerDisconnectedError
    protocol.set_response_params(read_until_eof=True, auto_decompress=False)
    transport.write(request)
    while True:
        try:
            head, reader = await protocol.read()
        except HttpProcessingError as error:
            raise aiohttp.ClientConnectionError("The response is not HTTP.") from error
        if head.code >= 200:  # An interim response may come first, such as 103 Early Hints.
            return head, reader


class _Body(httpx2.AsyncByteStream):
    def __init__(self, connection: Connection, reader: aiohttp.StreamReader) -> None:
        self._connection, self._reader = connection, reader
        self._gathered: asyncio.Future[None] | None = None

    def __aiter__(self) -> "_Body":
        return self

    async def __anext__(self) -> bytes:
        reader = self._reader
        if reader.at_eof():
            raise StopAsyncIteration
        if waiting := reader._buffer:
            # `readany` would take each token by itself, and report a lost connection before what came over it.
            piece = b"".join(waiting)
            waiting.clear()
            waiting.append(piece)
            return reader._read_nowait(-1)
        try:
            piece = await reader.readany()
        except RuntimeError as error:  # aiohttp has closed the connection, for a body that is not HTTP.
            raise aiohttp.ClientPayloadError from error
        if not piece:
            raise StopAsyncIteration
        return piece

    async def gather(self, until: float) -> None:
        if self._reader.is_eof() or self._reader.exception():
            return
        if self._gathered is None:
            self._reader.on_eof(self._end_gathering)
        loop = asyncio.get_running_loop()
        self._gathered, timer = loop.create_future(), loop.call_at(until, self._end_gathering)
        try:
            await self._gathered
        finally:
            timer.cancel()

    async def aclose(self) -> None:
        """Keeps the connection for the next request, if all of this one was sent and all of its response has come."""
        transport = self._connection.transport
        if transport and transport.get_write_buffer_size():
            self._connection.close()
        self._connection.release()
        if not self._reader.is_eof():  # That frees the callback of `gather`, which would close a cycle.
            self._reader.set_exception(aiohttp.ClientConnectionError())

    def _end_gathering(self) -> None:
        if self._gathered and not self._gathered.done():
            self._gathered.set_result(None)
