"""Puts the gateway on a socket, and drains it."""

import asyncio
import contextlib
import socket
from collections.abc import Iterator
from typing import Self

import uvicorn

from hermes_agent.client import AsyncClient, HermesError
from hermes_agent.config import Config
from hermes_agent.gateway import app
from hermes_wire import addresses, limits
from hermes_wire.errors import SetupError
from hermes_wire.servers import refuse_exposure

MOST_CONNECTIONS = 4096
IDLE_SECONDS = 75  # This is over a proxy's usual 60 s, so a proxy never reuses a connection as it closes.
UNREAD_SECONDS = 60


class Gateway:
    """The HTTP server, which runs inside `async with`. With `any_port`, a free port replaces one that is taken."""

    def __init__(
        self, config: Config, listen: str, decision: str, *, insecure: bool = False, any_port: bool = False
    ) -> None:
        self.address = listen
        self._config, self._decision, self._insecure, self._any_port = config, decision, insecure, any_port

    async def __aenter__(self) -> Self:
        config, (host, port) = self._config, addresses.split(self.address)
        if not (config.authenticates_callers or self._insecure):
            refuse_exposure(self.address, "set `auth.tokens` or `auth.oidc`")
        try:
            self._client = AsyncClient(self._decision, tls=config.tls)
        except HermesError as error:
            raise SetupError(str(error)) from None
        self._draining = asyncio.Event()
        self._server = _Server(
            uvicorn.Config(
                app.build(config, self._client, host, self._draining),
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                server_header=False,
                proxy_headers=False,  # The decision service judges X-Forwarded-For.
                limit_concurrency=MOST_CONNECTIONS,
                timeout_keep_alive=IDLE_SECONDS,
                timeout_graceful_shutdown=limits.DRAIN_SECONDS,
            )
        )
        listener = _listen(host, port, self._any_port)
        self.address = addresses.join(host, listener.getsockname()[1])
        self._serving = asyncio.create_task(self._server.serve([listener]))
        return self

    async def __aexit__(self, *_: object) -> None:
        """Stop serving. Streams that can be resumed end at once, and other requests get time to finish."""
        self._draining.set()
        self._server.should_exit = True
        await self._serving
        await self._client.close()

    async def readiness_problem(self) -> str:
        return await self._client.readiness_problem()


class _Server(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Leave signals to the process, which uvicorn would otherwise take over."""
        yield


def _listen(host: str, port: int, any_port: bool) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if any_port:
            return _listen(host, 0, False)
        reason = str(error.strerror).partition(" (")[0].lower()
        raise SetupError(f"Cannot listen on {addresses.join(host, port)}: {reason}.") from None
    if hasattr(socket, "TCP_USER_TIMEOUT"):  # It drops a connection whose peer takes no data for so long.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
    return listener
