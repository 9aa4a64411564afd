"""Posts bytes to a model's endpoint through its official client, and reads the raw reply.

The clients' typed layers are passed by, since they cost several times the CPU.
"""

import asyncio
import importlib
import json
import re
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

import httpx2

from hermes_agent.config import ModelSettings
from hermes_agent.decision.models import clients, failures
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.events import Events, OnEvent
from hermes_agent.decision.models.routes import Reply, Route, can_repeat
from hermes_agent.mesh import exact_json
from hermes_wire import jsontext, limits


class Connection:
    """The connections to one model's endpoint. A `path` is what follows /v1, such as /responses or /messages.

    Making one imports the client's package, which is slow, so do that in a thread.
    """

    def __init__(self, settings: ModelSettings) -> None:
        with suppress(ImportError):  # The first request names the missing extra.
            importlib.import_module("anthropic" if settings.api == "anthropic" else "openai")
        self._settings = settings
        self._root, self._versions = _root_and_versions(settings)
        self._client: clients.Client = None
        self._lock = asyncio.Lock()
        self._routes: dict[str, Route] = {}  # The key is a POST's path.

    async def stream(self, path: str, body: bytes, on_event: OnEvent) -> bool:
        """Posts, and passes on each event's JSON, or the whole body's if it is no stream. Raises ModelError.

        Returns whether the endpoint marked the end. Keep-alive events are not passed on, and error events are raised.
        """
        events = None
        try:
            async with self._exchange(path, body) as (response, deadline):
                if "eventstream" not in response.content_type.replace("-", ""):
                    on_event(await _read_json(response, exact_json.parse_object))
                    return True
                events = Events(on_event, deadline, self._settings.stall_timeout)
                await events.read(response, self._client._make_sse_decoder())
        except ModelError:
            if not (events and events.ended):
                raise
        return bool(events and events.ended)

    async def fetch(self, path: str, body: bytes | None = None, *, from_root: bool = False) -> Any:
        """Returns the JSON that answers a POST, or a GET if there is no body. Raises ModelError.

        A path `from_root` is beside /v1, not under it.
        """
        async with self._exchange(path, body, from_root=from_root) as (response, _):
            return await _read_json(response, jsontext.parse)

    async def close(self) -> None:
        if self._client:
            await self._client.close()

    @asynccontextmanager
    async def _exchange(
        self, path: str, body: bytes | None, *, from_root: bool = False
    ) -> AsyncIterator[tuple[Reply, asyncio.Timeout]]:
        """Yields a response of status 2xx, and the deadline of a stall. Raises ModelError, also while it is read."""
        response = None
        try:
            if self._client is None:
                async with self._lock:
                    self._client = self._client or await asyncio.to_thread(clients.make, self._settings, self._root)
            async with asyncio.timeout(self._settings.stall_timeout) as deadline:
                response = await (self._send(path, body) if from_root else self._send_to_version(path, body))
                yield response, deadline
        except ModelError:
            raise
        except Exception as error:
            if response is not None and not failures.is_of_transport(error):
                raise  # It comes from whoever was given an event.
            error.__traceback__ = None  # The response keeps its error, and the cycle would keep the run in memory.
            raise failures.explain(error, self._settings) from None
        finally:
            if response is not None:
                await response.close()

    async def _send_to_version(self, path: str, body: bytes | None) -> Reply:
        """Finds out, at the first request that succeeds, whether a URL that was given without /v1 needs it."""
        version, *others = self._versions
        try:
            response = await self._send(version + path, body)
        except Exception as error:
            if not others or getattr(error, "status_code", None) not in (404, 405):
                raise
            try:
                response = await self._send((version := others[0]) + path, body)
            except Exception as second:
                is_vaguer = getattr(second, "status_code", None) == 404 and isinstance(vars(error).get("body"), dict)
                raise error if is_vaguer else second from None
        if body is not None:
            self._versions = (version,)
        return response

    async def _send(self, path: str, body: bytes | None) -> Reply:
        if body is not None and (route := self._routes.get(path)):
            return await route.post(body)
        send, content = self._client.post, dict[str, Any](content=body)
        if body is None:
            send, content = self._client.get, {}
        elif self._settings.platform in ("bedrock", "vertex"):  # Their clients move fields of the body into the URL.
            content = {"body": json.loads(body)}
        response: httpx2.Response = await send(path, cast_to=httpx2.Response, stream=True, **content)
        # A platform's credentials change.
        if body is not None and not self._settings.platform and can_repeat(response.request):
            self._routes[path] = Route(self._client, response.request)
        return Reply.of(response)


def _root_and_versions(settings: ModelSettings) -> tuple[str, tuple[str, ...]]:
    """Returns the endpoint's URL without a last /v1, and what may come between that and a path, likeliest first."""
    url = urlsplit(settings.url)
    path = url.path.rstrip("/")
    if settings.platform == "azure" and path in ("", "/openai"):
        path = "/openai/v1"
    root = url._replace(path=path.removesuffix("/v1")).geturl()
    if path.endswith("/v1") or settings.api == "anthropic":
        return root, ("/v1",)
    if re.search("/v[0-9]", path):
        return root, ("",)
    return root, ("", "/v1") if settings.api == "chat" else ("/v1", "")


async def _read_json(response: Reply, parse: Callable[[str], Any]) -> Any:
    """Reads and parses the whole body. Raises ModelError."""
    body = bytearray()
    async for piece in response.pieces:
        body += piece
        if len(body) > limits.MESSAGE_BYTES:
            most = limits.MESSAGE_BYTES // limits.MIB
            raise ModelError("too_large", f"sent a response over the limit of {most} MiB.")
    try:
        return parse(body.decode())
    except ValueError:
        raise ModelError("malformed", "did not answer with JSON. Check its URL, which usually ends in /v1.") from None
