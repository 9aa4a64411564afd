"""Each tool has its own slots and its own bounded queue, so that a slow one holds up no other."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from hermes_tools._proto.internal.v1.executor_pb2 import ExecuteRequest
from hermes_tools._wire import limits, metrics, tracing

QUEUED_BYTES = 64 * limits.MIB  # of one tool's arguments


class Overloaded(Exception):
    """The call was not sent. The message is for the model."""


class _Lane:
    def __init__(self) -> None:
        self.slots = self.taken = self.queued_bytes = 0
        self.queue: deque[asyncio.Future[None]] = deque()

    def hand_out(self) -> None:
        while self.queue and self.taken < self.slots:
            self.taken += 1
            self.queue.popleft().set_result(None)


class Lanes:
    def __init__(self, tracer: tracing.Tracer) -> None:
        self._tracer = tracer
        self._lanes: dict[tuple[str, str], _Lane] = {}
        about = "Calls that wait for a slot of their tool."
        metrics.gauge(
            "executor",
            "hermes.executor.queued",
            about,
            lambda: sum(len(each.queue) for each in list(self._lanes.values())),
        )

    @asynccontextmanager
    async def slot(self, request: ExecuteRequest) -> AsyncIterator[None]:
        """First come, first served. Raises Overloaded."""
        key = (request.server, request.invoke.tool)
        lane = self._lanes.setdefault(key, _Lane())
        lane.slots = min(request.max_concurrency or limits.CALLS_PER_TOOL, limits.CALLS_PER_TOOL)
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        lane.queue.append(turn)
        try:
            lane.hand_out()
            if not turn.done():
                await self._wait(lane, turn, request)
            yield
        finally:
            if turn.done():
                lane.taken -= 1
            else:
                lane.queue.remove(turn)
            lane.hand_out()
            if not lane.taken:
                del self._lanes[key]

    async def _wait(self, lane: _Lane, turn: asyncio.Future[None], request: ExecuteRequest) -> None:
        busy, size = (
            f"`{request.invoke.tool}` is busy with its limit of {lane.slots:,} calls at once",
            request.ByteSize(),
        )
        if len(lane.queue) > limits.QUEUED_PER_TOOL or lane.queued_bytes + size > QUEUED_BYTES:
            bound = f"{limits.QUEUED_PER_TOOL:,} calls or {QUEUED_BYTES // limits.MIB} MiB"
            raise Overloaded(f"{busy}, and its queue of {bound} is full. Nothing ran.")
        lane.queued_bytes += size
        try:
            with self._tracer.waiting("max_concurrency"):
                await asyncio.wait([turn], timeout=request.queue_seconds)
        finally:
            lane.queued_bytes -= size
        if not turn.done():
            raise Overloaded(f"{busy}, and no slot came free in {request.queue_seconds:.3g} s. Nothing ran.")
