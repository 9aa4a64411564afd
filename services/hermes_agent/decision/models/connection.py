"""HTTP to a model's endpoint, on plain aiohttp: the openai client costs more CPU, and is slow to import."""

import asyncio
import json
import ssl
import urllib.request
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import aiohttp
import certifi
from yarl import URL

from hermes_agent.decision.models import errors
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.events import Events
from hermes_agent.mesh import exact_json
from hermes_wire import addresses, jsontext, limits

CONNECT_SECONDS = 10
KEEP_SECONDS = 4  # Servers commonly close a connection that has been idle for 5 seconds.
LINGER_SECONDS = 0.2  # A connection is reused only if the body ends this soon after its last event.
ERROR_BYTES = 64 * 1024


class Connection:
    """A pool of connections to one endpoint. Making one loads the certificates, so do that in a thread."""

    def __init__(self, base_url: str, api_key: str, headers: Mapping[str, str], stall_timeout: float) -> None:
        self._base, self._timeout = URL(base_url), stall_timeout
        self._headers = {"content-type": "application/json", "user-agent": "hermes"}
        self._headers |= {} if self._base.user else {"authorization": f"Bearer {api_key or 'none'}"}
        self._headers |= {name.lower(): value for name, value in headers.items()}
        self._proxy = _proxy_for(self._base)
        self._tls: ssl.SSLContext | bool = True
        if self._base.scheme == "https":
            self._tls = ssl.create_default_context()
            self._tls.load_verify_locations(certifi.where())  # Some Pythons come with no certificate authorities.
        self._session: aiohttp.ClientSession | None = None

    @asynccontextmanager
    async def post(self, path: str, body: bytes) -> AsyncIterator[aiohttp.ClientResponse]:
        """Yields a response of status 2xx. Raises ModelError, also for a failure while it is read."""
        if self._proxy and not self._proxy.lower().startswith(("http://", "https://")):
            raise ModelError("unreachable", "cannot be reached: only an HTTP proxy works. Set HTTPS_PROXY or NO_PROXY.")
        if self._session is None:
            self._session = aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=KEEP_SECONDS, ssl=self._tls),
                timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=self._timeout),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=self._proxy,
            )
        url = self._base.with_path(self._base.raw_path.rstrip("/") + path, encoded=True, keep_query=True)
        try:
            # A session's own headers would also go to a proxy, unencrypted, with the key among them.
            async with self._session.post(url, data=body, headers=self._headers, allow_redirects=False) as response:
                if response.status >= 300:
                    raise await _refusal(response)
                yield response
        except (aiohttp.ClientError, TimeoutError) as error:
            raise self._model_error(error) from None

    async def stream(self, path: str, body: bytes, on_event: Callable[[Any], None]) -> None:
        """Posts, and passes on each event's JSON, or the whole body's if it is no stream. Raises ModelError."""
        async with self.post(path, body) as response:
            if "event-stream" not in response.content_type:
                return on_event(await read_json(response, exact_json.parse_object))
            events = Events(on_event)
            while not events.done:
                events.feed(await response.content.readany())
            if not response.content.is_eof():
                with suppress(TimeoutError, aiohttp.ClientError):
                    await asyncio.wait_for(response.content.wait_eof(), LINGER_SECONDS)
            return None

    async def close(self) -> None:
        if self._session:
            await self._session.close()

    def _model_error(self, error: BaseException) -> ModelError:
        if isinstance(error, aiohttp.ClientProxyConnectionError):
            message = f"cannot be reached: the proxy at {error.host}:{error.port} takes no connection."
            return ModelError("unreachable", message, transient=True)
        if isinstance(error, aiohttp.ClientConnectorError):
            reason = "connection refused" if isinstance(error.os_error, ConnectionRefusedError) else error.os_error
            message = f"cannot be reached ({reason}). Check that it is running, and its URL."
            return ModelError("unreachable", message, transient=not isinstance(error, aiohttp.ClientSSLError))
        if isinstance(error, aiohttp.ConnectionTimeoutError):
            return ModelError("unreachable", f"took no connection in {CONNECT_SECONDS} s.", transient=True)
        if isinstance(error, aiohttp.ClientHttpProxyError):
            return ModelError("unreachable", f"cannot be reached: the proxy answered {error.status}.", transient=True)
        if isinstance(error, TimeoutError):
            return ModelError("stalled", f"sent nothing for {self._timeout:g} s (`stall_timeout`).", transient=True)
        return ModelError("connection_lost", "dropped the connection.", transient=True)


def _proxy_for(url: URL) -> str | None:
    """Finds the proxy in the usual variables, where it may lack its scheme, and an exception may have a port."""
    host, proxies = url.host or "", urllib.request.getproxies()
    if addresses.is_loopback(host) or any(map(urllib.request.proxy_bypass, (host, f"{host}:{url.port}"))):
        return None
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy


async def read_json(response: aiohttp.ClientResponse, parse: Callable[[str], Any] = jsontext.parse) -> Any:
    """Reads and parses the whole body. Raises ModelError."""
    body = await _read(response, limits.MESSAGE_BYTES + 1)
    if len(body) > limits.MESSAGE_BYTES:
        raise ModelError("too_large", f"sent a response over the limit of {limits.MESSAGE_BYTES // limits.MIB} MiB.")
    try:
        return parse(body.decode())
    except ValueError:
        raise ModelError("malformed", "did not answer with JSON. Check its URL, which usually ends in /v1.") from None


async def _read(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    body = bytearray()
    while len(body) < most_bytes and (piece := await response.content.readany()):
        body += piece
    return bytes(body)


async def _refusal(response: aiohttp.ClientResponse) -> ModelError:
    if response.status < 400:  # Following a redirect would hand the headers to whoever it names.
        place = response.headers.get("Location", "").partition("?")[0][:300]
        return ModelError("404", f"has moved to {place} (HTTP {response.status}). Correct its URL.")
    text = (await _read(response, ERROR_BYTES)).decode(errors="replace")
    try:
        body = json.loads(text)  # Unlike jsontext, this accepts half of a surrogate pair.
    except (ValueError, RecursionError):
        body = text
    return errors.from_status(
        response.status, body.get("error", body) if isinstance(body, dict) else body, response.headers
    )
