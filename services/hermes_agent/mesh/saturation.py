"""Tells when a service has more requests than its core can take, so that it refuses new work and its queue stays short.

gRPC hands a busy event loop one request at a time, and queues the others where the loop cannot see them. So the
service sends itself an empty request, a check, which waits in the same queue.
That wait is measured in the loop's own CPU time: a machine that is slow for other reasons, or a store that stalls, does
not make a service saturated.
"""

import asyncio
import contextvars
import time
from collections import defaultdict
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass

from hermes_agent.mesh.links import Link, LinkError
from hermes_agent.mesh.scratch import scratch_folder
from hermes_wire import addresses, limits, tasks
from hermes_wire.servers import Rpc, Server

# A check is sent after this many requests for work. As many must be ahead of it, so one slow request refuses nobody.
REQUESTS_PER_CHECK = 100
HEALTH_CHECK = "/grpc.health.v1.Health/Check"

_CHECK = ("hermes-check", "delay")


@dataclass
class _Queue:
    """One method's latest check, the CPU time at which it was sent, and the requests that have been taken since."""

    check: asyncio.Task[None] | None = None
    sent_at: float = 0
    requests: int = 0

    @property
    def is_checking(self) -> bool:
        return self.check is not None and not self.check.done()


class Saturation:
    """`max_delay` is the CPU seconds that a request may wait behind. Until `start`, nothing is refused."""

    def __init__(self, max_delay: float) -> None:
        self._max_delay, self._address = max_delay, ""
        self._link: Link | None = None
        self._queues: defaultdict[str, _Queue] = defaultdict(_Queue)

    async def start(self, server: Server, stack: AsyncExitStack, *, has_tls: bool, embedded: bool = False) -> str:
        """Starts the server, and returns its address. An `embedded` service sends no checks, and so refuses nothing.

        Its certificate may name no local address, so with TLS the checks use a socket that only this user can reach.
        """
        if embedded:
            return await server.start()
        if has_tls:
            server.listen_privately(private := f"unix:{stack.enter_context(scratch_folder())}/self")
        address = await server.start()
        self._address = private if has_tls else addresses.dialable(address)
        stack.push_async_callback(self._close)
        return address

    @property
    def is_saturated(self) -> bool:
        waiting = (each for each in self._queues.values() if each.requests >= REQUESTS_PER_CHECK and each.is_checking)
        return any(time.thread_time() - each.sent_at > self._max_delay for each in waiting)

    def count(self, method: str = HEALTH_CHECK) -> None:
        """Counts a request for work, which waited in the queue of the method with this path.

        Calls that share a stream have no such queue. They wait only for the event loop, as a health check does.
        """
        queue = self._queues[method]
        queue.requests += 1
        if queue.requests >= REQUESTS_PER_CHECK and self._address and not queue.is_checking:
            queue.requests, queue.sent_at = 0, time.thread_time()
            queue.check = asyncio.create_task(self._check(method), context=contextvars.Context())

    def refuses(self) -> bool:
        """Counts a call that came on a shared stream, and says whether to refuse it."""
        self.count()
        return self.is_saturated

    async def _check(self, method: str) -> None:
        self._link = link = self._link or Link(self._address, "this service", keepalive=False)
        with suppress(LinkError):
            await link.call(link.channel.unary_unary(method), b"", timeout=limits.UNREAD_SECONDS, metadata=[_CHECK])

    async def _close(self) -> None:
        self._address = ""
        await tasks.cancel(*(queue.check for queue in self._queues.values() if queue.check))
        if self._link:
            await self._link.close()


def is_check(rpc: Rpc) -> bool:
    """Whether a request only measures its method's queue. It must be answered at once, and do nothing."""
    return _CHECK in tuple(rpc.invocation_metadata() or ())
