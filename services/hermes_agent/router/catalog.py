"""Which tools exist, and where."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from hermes_agent.router.endpoints import Endpoint
from hermes_agent.router.offers import Offer

log = logging.getLogger("hermes.router")

Instance = tuple[str, str | None]  # an address, and the name that Consul has for it


@dataclass(frozen=True)
class Variant:
    """A tool as some replicas offer it. During an upgrade a tool has more than one."""

    server: str
    offer: Offer
    endpoints: list[Endpoint]


class Catalog:
    def __init__(self) -> None:
        self.tools: Mapping[str, list[Variant]] = {}  # replaced whole on each change; the usual variant comes first
        self._endpoints: dict[Instance, Endpoint] = {}
        self._conflicts: list[str] = []
        self._reported: set[str] = set()
        self._closing: set[asyncio.Task[None]] = set()

    @property
    def problems(self) -> list[str]:
        return [problem for endpoint in self._endpoints.values() for problem in endpoint.problems] + self._conflicts

    def track(self, instances: Iterable[Instance]) -> None:
        """Follow exactly these instances."""
        wanted = dict.fromkeys(instances)
        gone = [self._endpoints.pop(instance) for instance in list(self._endpoints) if instance not in wanted]
        for endpoint in gone:
            self._closing.add(task := asyncio.create_task(endpoint.close()))
            task.add_done_callback(self._closing.discard)
        for address, name in wanted:
            if (address, name) not in self._endpoints:
                self._endpoints[address, name] = Endpoint(address, name, self._rebuild)
        if gone:
            self._rebuild()

    async def asked(self, addresses: Iterable[str] | None = None) -> None:
        """Wait until these servers, or all, have been asked for their tools once."""
        for (address, _), endpoint in list(self._endpoints.items()):
            if addresses is None or address in addresses:
                await endpoint.asked.wait()

    async def refresh(self, addresses: Iterable[str]) -> None:
        for endpoint in [self._endpoints[address, None] for address in addresses]:
            await endpoint.refresh()  # which may have been asked before the change
            await endpoint.refresh()

    def open(self) -> None:
        """End the start-up, in which servers that claim one name all lose it: none was there before another."""
        self.tools = {}
        self._rebuild()

    async def close(self) -> None:
        self.track([])
        await asyncio.gather(*self._closing)

    def _rebuild(self) -> None:
        claims: dict[str, dict[str, dict[Offer, list[Endpoint]]]] = defaultdict(lambda: defaultdict(dict))
        for endpoint in self._endpoints.values():
            for offer in endpoint.offers:
                claims[offer.name][endpoint.server].setdefault(offer, []).append(endpoint)
        tools, self._conflicts = {}, []
        for name in sorted(claims):
            if owner := self._owner(name, sorted(claims[name])):
                variants = [Variant(owner, offer, endpoints) for offer, endpoints in claims[name][owner].items()]
                variants.sort(key=lambda variant: -sum(endpoint.up for endpoint in variant.endpoints))
                tools[name] = variants
        self.tools = tools
        self._report()

    def _owner(self, name: str, servers: list[str]) -> str | None:
        """A newcomer must not take over a tool's name, and with it the calls that policy allows for that name."""
        if len(servers) == 1:
            return servers[0]
        in_use = self.tools[name][0].server if name in self.tools else None
        owner = in_use if in_use in servers else None
        result = f"`{owner}` had it first and keeps it" if owner else "neither gets its calls"
        self._conflicts.append(f"Tool servers `{'` and `'.join(servers)}` both offer `{name}`; {result}. Rename one.")
        return owner

    def _report(self) -> None:
        problems = set(self.problems)
        for problem in sorted(problems - self._reported):
            log.warning("%s", problem)
        self._reported = problems
