"""Connections to tool servers, and the choice of one for a call."""

import asyncio
import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hermes_tools._proto.v1 import tool_pb2_grpc
from hermes_tools._wire.links import Link, first_connected

CONNECT_SECONDS = 2
IDLE_SECONDS = 300


class Connection:
    def __init__(self, address: str) -> None:
        self.link = Link(address, "the tool server", keepalive=False)
        self.stub = tool_pb2_grpc.ToolServiceStub(self.link.channel)
        self.in_flight = 0
        self.last_turn = 0
        self.last_wanted = time.monotonic()


class Replicas:
    def __init__(self) -> None:
        self._connections: dict[str, Connection] = {}
        self._turns = itertools.count(1)

    async def choose(self, addresses: Sequence[str], seconds_left: float) -> Connection | None:
        """The connected replica with the fewest calls in flight; equals take turns. None if none can be reached."""
        candidates = [self._connection(address) for address in addresses]
        ready = await first_connected([each.link for each in candidates], min(CONNECT_SECONDS, seconds_left))
        connected = (each for each in candidates if each.link in ready)
        return min(connected, key=lambda each: (each.in_flight, each.last_turn), default=None)

    @contextmanager
    def using(self, connection: Connection) -> Iterator[None]:
        connection.in_flight += 1
        connection.last_turn = next(self._turns)
        try:
            yield
        finally:
            connection.in_flight -= 1

    async def close_idle(self) -> None:
        """Runs for good. Replicas come and go, and a channel to one that has gone would keep dialling it."""
        while True:
            await asyncio.sleep(IDLE_SECONDS / 5)
            for address, connection in list(self._connections.items()):
                if not connection.in_flight and time.monotonic() - connection.last_wanted > IDLE_SECONDS:
                    await self._connections.pop(address).link.close()

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.link.close()

    def _connection(self, address: str) -> Connection:
        if (connection := self._connections.get(address)) is None:
            connection = self._connections[address] = Connection(address)
        connection.last_wanted = time.monotonic()
        return connection
