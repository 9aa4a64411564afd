"""What each tool server last offered, kept in the store, so that a new router knows of tools that are away."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from hermes_agent.router.catalog.tools import CompiledTool, compile_tools
from hermes_agent.store import Conflict, Database, Statement, StoreError
from hermes_wire import jsontext
from hermes_wire.proto.v1 import tool_pb2

log = logging.getLogger("hermes.router")

FORMATS = [
    [],  # The first release kept no catalog.
    [
        # `tools` is a DescribeResponse in base64. `addresses` lists the static ones at which the server was found.
        """CREATE TABLE tool_servers (
            server TEXT PRIMARY KEY, addresses TEXT NOT NULL, tools TEXT NOT NULL,
            seen DOUBLE PRECISION NOT NULL
        )"""
    ],
]
TOUCH_SECONDS = 30


@dataclass(frozen=True)
class Snapshot:
    """A server's tools. It was at these static `addresses`, or with none, in Consul. `seen` is a time.time()."""

    tools: Sequence[CompiledTool]
    addresses: tuple[str, ...]
    seen: float


class Snapshots:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._saved: dict[str, Snapshot] = {}

    async def load(self, is_wanted: Callable[[str, Snapshot], bool]) -> dict[str, Snapshot]:
        """`is_wanted` is asked before a server's tools are read. Raises StoreError."""
        found = {}
        for server, static, age in await self._database.read(
            "SELECT server, addresses, {now} - seen FROM tool_servers"
        ):
            snapshot = Snapshot((), tuple(jsontext.parse(static)), time.time() - age)
            reading = "SELECT tools FROM tool_servers WHERE server = ?"
            for (text,) in await self._database.read(reading, server) if is_wanted(server, snapshot) else ():
                specs = tool_pb2.DescribeResponse.FromString(base64.b64decode(text)).tools
                tools, _ = await asyncio.to_thread(compile_tools, specs)
                found[server] = replace(snapshot, tools=tools)
        return found

    async def save(self, present: Mapping[str, Snapshot], gone: Collection[str]) -> None:
        """If the store is away, the next call saves those present, and a row of one that is gone is left behind."""
        try:
            for server in gone:
                self._saved.pop(server, None)
                await self._database.write([Statement("DELETE FROM tool_servers WHERE server = ?", [server])])
            for server, snapshot in present.items():
                await self._save(server, snapshot)
        except StoreError as error:
            log.debug("The tool servers are not remembered yet. %s", error)

    async def _save(self, server: str, snapshot: Snapshot) -> None:
        """Its tools if they have changed, and otherwise now and then the time."""
        if (saved := self._saved.get(server)) is None or replace(saved, seen=snapshot.seen) != snapshot:
            await self._database.write([_storing(server, snapshot)])
        elif snapshot.seen - saved.seen < TOUCH_SECONDS:
            return
        else:
            touching = "UPDATE tool_servers SET seen = {now} WHERE server = ? RETURNING 1"
            try:
                await self._database.write([Statement(touching, [server], required=True)])
            except Conflict:  # Another router took it for gone.
                await self._database.write([_storing(server, snapshot)])
        self._saved[server] = snapshot


def _storing(server: str, snapshot: Snapshot) -> Statement:
    tools = tool_pb2.DescribeResponse(tools=[tool.spec for tool in snapshot.tools]).SerializeToString()
    return Statement(
        """INSERT INTO tool_servers VALUES (?, ?, ?, {now}) ON CONFLICT (server) DO UPDATE
        SET addresses = excluded.addresses, tools = excluded.tools, seen = excluded.seen""",
        (server, jsontext.dump(snapshot.addresses), base64.b64encode(tools).decode()),
    )
