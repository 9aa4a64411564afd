"""A gRPC health server without TLS, which Kubernetes's probes cannot speak, on the port in HERMES_HEALTH_LISTEN.

The service "" says that the process lives, whatever else is down. `readiness` says that it can do its work.
"""

import asyncio
import contextlib
import logging
import os
from collections.abc import AsyncIterator
from typing import Protocol

from hermes_wire import tasks
from hermes_wire.servers import Server

log = logging.getLogger("hermes")

LISTEN = "HERMES_HEALTH_LISTEN"
READINESS = "readiness"
CHECK_SECONDS = 1
ANSWER_SECONDS = 5


class Service(Protocol):
    """An async context manager that listens from entry to exit, and drains on the way out."""

    address: str

    async def readiness_problem(self) -> str:
        """What keeps it from doing its work just now, or ""."""

    async def __aenter__(self) -> object: ...
    async def __aexit__(self, *error: object) -> None: ...


@contextlib.asynccontextmanager
async def running(service: Service) -> AsyncIterator[None]:
    """Run the service for the length of the block. While it starts and while it drains, it is alive but not ready."""
    async with contextlib.AsyncExitStack() as stack:
        if listen := os.environ.get(LISTEN):
            health = Server(listen, how_to_secure=None)
            await health.report(READINESS, serving=False)
            await health.start()
            stack.push_async_callback(health.stop, 0)
        await stack.enter_async_context(service)
        if listen:
            stack.push_async_callback(health.report, READINESS, serving=False)
            stack.push_async_callback(tasks.cancel, asyncio.create_task(_report_readiness(health, service)))
        yield


async def _report_readiness(server: Server, service: Service) -> None:
    before = ""
    while True:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):  # On Python 3.11, `wait_for` can swallow a cancellation.
                problem = await service.readiness_problem()
        except TimeoutError:
            problem = "Something that it depends on does not answer."
        await server.report(READINESS, serving=not problem)
        if problem and problem != before:
            log.warning("Not ready. %s", problem)
        elif before and not problem:
            log.info("Ready again.")
        before = problem
        await asyncio.sleep(CHECK_SECONDS)
