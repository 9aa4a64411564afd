"""Tells a tool server that is away, whose tools runs wait for, from one that has gone for good."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection
from typing import TYPE_CHECKING

from hermes_agent.router.catalog.catalog import Catalog
from hermes_agent.router.catalog.endpoints import Endpoint
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.catalog.snapshots import Snapshot, Snapshots

if TYPE_CHECKING:
    from hermes_agent.router.catalog.discovery import ConsulWatch

UPDATE_SECONDS = 0.5
DEREGISTERED_SECONDS = 300  # A server leaves Consul to restart, too.
REMEMBERED_SECONDS = 86400  # This bounds that wait for routers that never live so long, as a command's does not.


class Outages:
    """Nothing restarts a server at a `transient` address, an embedded mesh's own, so nothing waits for one."""

    def __init__(
        self,
        catalog: Catalog,
        snapshots: Snapshots,
        consul: "ConsulWatch | None",
        *,
        static: Collection[str],
        transient: Collection[str],
    ) -> None:
        self._catalog, self._snapshots, self._consul = catalog, snapshots, consul
        self._static, self._transient = set(static), set(transient)
        self._consul_since = time.time()  # Since then, this router has known what is in Consul.

    async def load(self) -> None:
        """Once the servers that are there have answered. Raises StoreError."""
        whole = {each.server for each in self._catalog.endpoints if each.is_described and not each.incomplete}
        self._catalog.remember(
            await self._snapshots.load(lambda server, last: server not in whole and self._may_return(server, last))
        )
        await self._review()

    async def keep_up(self) -> None:
        while True:
            await asyncio.sleep(UPDATE_SECONDS)
            await self._review()

    def is_away(self, endpoints: Collection[Endpoint]) -> bool:
        """Whether a tool with these replicas is away."""
        return not any(each.up or each.address in self._transient for each in endpoints)

    def unmatched(self, patterns: Collection[str]) -> str:
        """Why a run should wait for tools that this router has never seen, if it should."""
        if not (unanswered := self.unanswered()):
            return ""
        tools = [usual.tool for usual, *_ in self._catalog.offered.values()]
        missing = next((each for each in patterns if not any(map(selector((each,)).matches, tools))), None)
        return "" if missing is None else f"No tool matches `{missing}` yet, and {unanswered}."

    def unanswered(self) -> str:
        """What has not answered, and might have tools that the catalog lacks."""
        if self._consul and not self._hears_consul():
            return "Consul does not answer"
        endpoints = [each for each in self._catalog.endpoints if each.address not in self._transient]
        unhealthy = self._consul.services - {each.server for each in endpoints} if self._consul else ()
        is_silent = any(each.incomplete or not (each.is_described or each.refused) for each in endpoints)
        return "a tool server does not answer" if is_silent or any(map(self._catalog.may_offer, unhealthy)) else ""

    async def _review(self) -> None:
        if not self._hears_consul():
            self._consul_since = time.time()
        replicas = defaultdict(list)
        for endpoint in self._catalog.endpoints:
            if endpoint.is_described and endpoint.address not in self._transient:
                replicas[endpoint.server].append(endpoint)
        present = {server: self._snapshot(server, endpoints) for server, endpoints in replicas.items()}
        missing = {server: each for server, each in self._catalog.remembered.items() if server not in present}
        away = {server: each for server, each in missing.items() if self._may_return(server, each)}
        self._catalog.remember(away | present)
        await self._snapshots.save(present, missing.keys() - away.keys())

    def _hears_consul(self) -> bool:
        return bool(self._consul and self._consul.ever_answered and not self._consul.problem)

    def _snapshot(self, server: str, replicas: list[Endpoint]) -> Snapshot:
        static = tuple(sorted(each.address for each in replicas if each.address in self._static))
        best = max(replicas, key=lambda each: (not each.incomplete, each.up))
        if not (best.incomplete and (last := self._catalog.remembered.get(server))):
            return Snapshot(best.tools, static, time.time())
        tools = {tool.name: tool for tool in (*last.tools, *best.tools)}
        return Snapshot(list(tools.values()), static, time.time())

    def _may_return(self, server: str, last: Snapshot) -> bool:
        if last.addresses:
            there = [each for each in self._catalog.endpoints if each.address in last.addresses]
            return any(each.incomplete or not each.is_described for each in there)
        if self._consul is None:
            return False
        now = time.time()
        in_grace = not self._hears_consul() or now - max(last.seen, self._consul_since) < DEREGISTERED_SECONDS
        return server in self._consul.services or (in_grace and now - last.seen < REMEMBERED_SECONDS)
