"""What each tool server last offered, kept in the store, so that a new router knows of tools that are away."""

import asyncio
import base64
import logging
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from hermes_agent.router.offers import Offer, compile_offers
from hermes_agent.store import Database, Statement, StoreError
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import jsontext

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
class Sighting:
    """A server's tools. It was at these static `addresses`, or with none, in Consul. `seen` is a time.time()."""

    offers: Sequence[Offer]
    addresses: tuple[str, ...]
    seen: float


class Sightings:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._saved: dict[str, Sighting] = {}

    async def load(self, is_wanted: Callable[[str, Sighting], bool]) -> dict[str, Sighting]:
        """`is_wanted` is asked before a server's tools are read. Raises StoreError."""
        found = {}
        for server, static, age in await self._database.read(
            "SELECT server, addresses, {now} - seen FROM tool_servers"
        ):
            if is_wanted(server, sighting := Sighting((), tuple(jsontext.parse(static)), time.time() - age)):
                [(text,)] = await self._database.read("SELECT tools FROM tool_servers WHERE server = ?", server)
                tools = tool_pb2.DescribeResponse.FromString(base64.b64decode(text)).tools
                offers, _ = await asyncio.to_thread(compile_offers, tools)
                found[server] = replace(sighting, offers=offers)
        return found

    async def save(self, present: Mapping[str, Sighting]) -> None:
        """Those that have changed, and now and then the time at which the others were seen."""
        for server, sighting in present.items():
            saved = self._saved.get(server)
            is_same = saved is not None and replace(saved, seen=sighting.seen) == sighting
            if saved and is_same and sighting.seen - saved.seen < TOUCH_SECONDS:
                continue
            touching = Statement("UPDATE tool_servers SET seen = {now} WHERE server = ?", [server])
            try:
                await self._database.write([touching if is_same else _storing(server, sighting)])
            except StoreError as error:
                log.debug("The tools of `%s` are not remembered yet. %s", server, error)
                return
            self._saved[server] = sighting


def _storing(server: str, sighting: Sighting) -> Statement:
    tools = tool_pb2.DescribeResponse(tools=[offer.spec for offer in sighting.offers]).SerializeToString()
    return Statement(
        """INSERT INTO tool_servers VALUES (?, ?, ?, {now}) ON CONFLICT (server) DO UPDATE
        SET addresses = excluded.addresses, tools = excluded.tools, seen = excluded.seen""",
        (server, jsontext.dump(sighting.addresses), base64.b64encode(tools).decode()),
    )
