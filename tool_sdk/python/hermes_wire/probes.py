"""Health alone, in plain text, on the port that HERMES_HEALTH_LISTEN names: Kubernetes's probes cannot speak TLS.

The service "" says that the process lives, whatever else is away. `readiness` says that it can do its work.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator, Awaitable, Callable

from hermes_wire import tasks
from hermes_wire.servers import Server

log = logging.getLogger("hermes")

LISTEN = "HERMES_HEALTH_LISTEN"
READINESS = "readiness"
CHECK_SECONDS = 1
ANSWER_SECONDS = 5

ReadinessCheck = Callable[[], Awaitable[str]]


class Probes:
    def __init__(self, server: Server | None) -> None:
        self._server = server

    @contextlib.asynccontextmanager
    async def ready_unless(self, check: ReadinessCheck) -> AsyncIterator[None]:
        """For the length of the block. `check` says why the process is not ready, or returns ""."""
        if self._server is None:
            yield
            return
        checking = asyncio.create_task(_keep_checking(self._server, check))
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
    server = Server(listen, how_to_secure=None)
    await server.report(READINESS, serving=False)
    await server.start()
    try:
        yield Probes(server)
    finally:
        await server.stop(0)


async def _keep_checking(server: Server, check: ReadinessCheck) -> None:
    before = ""
    while True:
        try:
            problem = await asyncio.wait_for(check(), ANSWER_SECONDS)
        except TimeoutError:
            problem = "Something that it depends on does not answer."
        await server.report(READINESS, serving=not problem)
        if problem != before:
            log.log(
                logging.WARNING if problem else logging.INFO,
                "%s",
                f"Not ready. {problem}" if problem else "Ready again.",
            )
        before = problem
        await asyncio.sleep(CHECK_SECONDS)
