"""Health alone, in plain text, on the port that HERMES_HEALTH_LISTEN names: Kubernetes's probes cannot speak TLS.

The service "" says that the process lives, whatever else is away. `readiness` says that it can do its work.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable

from hermes_tools._wire import tasks
from hermes_tools._wire.servers import Server

log = logging.getLogger("hermes")

LISTEN = "HERMES_HEALTH_LISTEN"
READINESS = "readiness"
CHECK_SECONDS = 1
ANSWER_SECONDS = 5

Lack = Callable[[], Awaitable[str]]


class Probes:
    def __init__(self, server: Server | None) -> None:
        self._server = server

    @contextlib.asynccontextmanager
    async def ready_unless(self, lack: Lack) -> AsyncIterator[None]:
        """For the length of the block. `lack` says what the process is without, if anything."""
        if self._server is None:
            yield
            return
        checking = asyncio.create_task(_keep_checking(self._server, lack))
        try:
            yield
        finally:
            await tasks.cancel(checking)
            await self._server.report(READINESS, serving=False)


@contextlib.asynccontextmanager
async def serve() -> AsyncIterator[Probes]:
    if not (listen := os.environ.get(LISTEN)):
        yield Probes(None)
        return
    server = Server(listen, lacking=None)
    await server.report(READINESS, serving=False)
    await server.start()
    try:
        yield Probes(server)
    finally:
        await server.stop(0)


async def _keep_checking(server: Server, lack: Lack) -> None:
    before = ""
    while True:
        try:
            lacking = await asyncio.wait_for(lack(), ANSWER_SECONDS)
        except TimeoutError:
            lacking = "Something that it depends on does not answer."
        await server.report(READINESS, serving=not lacking)
        if lacking != before:
            log.log(
                logging.WARNING if lacking else logging.INFO,
                "%s",
                f"Not ready. {lacking}" if lacking else "Ready again.",
            )
        before = lacking
        await asyncio.sleep(CHECK_SECONDS)
