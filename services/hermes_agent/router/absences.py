"""Tells a tool server that is away, whose tools runs wait for, from one that has gone for good."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from hermes_agent.router.catalog import Catalog
from hermes_agent.router.endpoints import Endpoint
from hermes_agent.router.selectors import selector
from hermes_agent.router.sightings import Sighting, Sightings

if TYPE_CHECKING:
    from hermes_agent.router.discovery import ConsulWatch

REVIEW_SECONDS = 0.5
DEREGISTERED_SECONDS = 300  # A server leaves Consul to restart, too.
REMEMBERED_SECONDS = 86400  # This bounds that wait for routers that never live so long, as a command's does not.


class Absences:
    """Nothing restarts a server at a `transient` address, an embedded mesh's own, so nothing waits for one."""

    def __init__(
        self,
        catalog: Catalog,
        sightings: Sightings,
        consul: "ConsulWatch | None",
        *,
        static: Collection[str],
        transient: Collection[str],
    ) -> None:
        self._catalog, self._sightings, self._consul = catalog, sightings, consul
        self._static, self._transient = set(static), set(transient)
        self._present: dict[str, Sighting] = {}
        self._consul_since = time.time()  # Since then, this router has known what is in Consul.

    async def load(self) -> None:
        """Once the servers that are there have answered. Raises StoreError."""
        await self._review()
        self._catalog.remember(await self._sightings.load(self._is_away) | self._present)

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(REVIEW_SECONDS)
            await self._review()

    def is_awaited(self, endpoints: Collection[Endpoint]) -> bool:
        """Whether a tool with these replicas is away."""
        return not any(each.up or each.address in self._transient for each in endpoints)

    def unmatched(self, patterns: Collection[str]) -> str:
        """Why a run should wait for tools that this router has never seen, if it should."""
        if not (silence := self.silence()):
            return ""
        offers = [usual.offer for usual, *_ in self._catalog.offered.values()]
        missing = next((each for each in patterns if not any(map(selector((each,)).matches, offers))), None)
        return "" if missing is None else f"No tool matches `{missing}` yet, and {silence}."

    def silence(self) -> str:
        """What has not answered, and might have tools that the catalog lacks."""
        if self._consul and not self._hears_consul():
            return "Consul does not answer"
        endpoints = [each for each in self._catalog.endpoints if each.address not in self._transient]
        unhealthy = self._consul and not self._consul.services <= {each.server for each in endpoints}
        return "a tool server does not answer" if unhealthy or any(_is_silent(each) for each in endpoints) else ""

    async def _review(self) -> None:
        if not self._hears_consul():
            self._consul_since = time.time()
        replicas = defaultdict(list)
        for endpoint in self._catalog.endpoints:
            if not _is_silent(endpoint) and endpoint.address not in self._transient:
                replicas[endpoint.server].append(endpoint)
        self._present = {server: self._sighting(endpoints) for server, endpoints in replicas.items()}
        away = {server: each for server, each in self._catalog.remembered.items() if self._is_away(server, each)}
        gone = self._catalog.remembered.keys() - away.keys() - self._present.keys()
        self._catalog.remember(away | self._present)
        await self._sightings.save(self._present, gone)

    def _hears_consul(self) -> bool:
        return bool(self._consul and self._consul.ever_answered and not self._consul.problem)

    def _sighting(self, replicas: list[Endpoint]) -> Sighting:
        static = tuple(sorted(each.address for each in replicas if each.address in self._static))
        return Sighting(max(replicas, key=lambda each: each.up).offers, static, time.time())

    def _is_away(self, server: str, last: Sighting) -> bool:
        if server in self._present:
            return False
        if last.addresses:
            return any(_is_silent(each) and each.address in last.addresses for each in self._catalog.endpoints)
        if self._consul is None:
            return False
        now = time.time()
        may_return = not self._hears_consul() or now - max(last.seen, self._consul_since) < DEREGISTERED_SECONDS
        return server in self._consul.services or (may_return and now - last.seen < REMEMBERED_SECONDS)


def _is_silent(endpoint: Endpoint) -> bool:
    """It has not said what it offers, or was not believed."""
    return not (endpoint.up or endpoint.offers)
