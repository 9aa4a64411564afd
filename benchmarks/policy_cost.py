"""What rules about state cost a call, early and late in a session: `python -m benchmarks.policy_cost`."""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from benchmarks import report
from benchmarks.processes import BenchmarkError, Processes, conduct, free_ports
from hermes_agent.client import AsyncClient

EARLY, LATE = 10, 1000  # These are the places in a session that are compared.
ROUNDS = 5
BATCH = 30  # A round measures this many calls at each place.
PLAIN_CALLS = 300  # A round measures this many calls under no rule on each mesh.

_READ = 'c.tool == "get_order" && c.arguments.order_id == arguments.order_id'
RULES: dict[str, dict[str, Any]] = {
    "a tag": {"when": '!history.exists(c, "untrusted" in c.tags)'},
    "the same id": {"when": f'history.exists(c, {_READ} && c.status == "ok")'},
    "a count in a window": {"when": 'history.filter(c, now - c.time < duration("10m")).size() < 100000'},
    "the last call": {"when": 'history[size(history) - 1].status == "ok"'},
    "`from`": {"arguments": {"order_id": {"from": ["tool:get_order"]}}},
}
TOOLS = """
from hermes_tools import tool

async def act(order_id: str) -> bool:
    return True

@tool(effect="read")
async def get_order(order_id: str) -> dict:
    return {{"invoice": order_id.replace("A", "B"), "note": "Leave it at the door. " * 20}}

browse = tool(act, name="browse", effect="read", tags=["untrusted"])
tools = [tool(act, name=name, effect="read") for name in {names}]
"""

_numbers = itertools.count(100_000)


@dataclass
class Cost:
    seconds: list[float] = field(default_factory=list)  # This has each call's latency.
    router_seconds: float = 0

    @property
    def latency_ms(self) -> float:
        return statistics.median(self.seconds) * 1000

    @property
    def router_ms(self) -> float:
        return self.router_seconds / len(self.seconds) * 1000


@dataclass
class Mesh:
    processes: Processes
    client: AsyncClient

    async def call(self, tool: str, order_id: str, session: str | None) -> None:
        if (call := await self.client.call_tool(tool, {"order_id": order_id}, session=session)).status != "ok":
            raise BenchmarkError(f"a call of `{tool}` failed: {call.error}")

    async def measure(self, cost: Cost, tool: str, calls: Sequence[tuple[str, str | None]]) -> None:
        before = self.processes.cpu_seconds()["router"]
        for order_id, session in calls:
            started = time.perf_counter()
            await self.call(tool, order_id, session)
            cost.seconds.append(time.perf_counter() - started)
        cost.router_seconds += self.processes.cpu_seconds()["router"] - before


async def deploy(stack: AsyncExitStack, folder: Path, rules: dict[str, dict[str, Any]]) -> Mesh:
    """Each rule covers a tool of its own, and none covers `plain`."""
    (folder / "tools").mkdir(parents=True)
    (folder / "tools" / "shop.py").write_text(TOOLS.format(names=["plain", *map(_tool, RULES)]))
    ports = free_ports(["tools", "executor", "router", "decision"])
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    config = {
        "tool_policies": [{"tools": [_tool(name)], **rule} for name, rule in rules.items()],
        "discovery": {"static": [at["tools"]]},
        "services": {"executor": at["executor"], "router": at["router"]},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    processes = stack.enter_context(Processes(folder, {}))
    for name, port in ports.items():
        command = ("tools", "serve") if name == "tools" else ("service", name)
        processes.start_server(name, port, Path(sys.executable).with_name("hermes"), *command, "--listen", at[name])
    client = AsyncClient(at["decision"])
    stack.push_async_callback(client.close)
    return Mesh(processes, client)


async def without_and_with(bare: Mesh, ruled: Mesh) -> tuple[Cost, Cost]:
    costs = Cost(), Cost()
    for is_warm in [False] + [True] * ROUNDS:
        for mesh, cost in zip((bare, ruled), costs, strict=True):
            await mesh.measure(cost if is_warm else Cost(), "plain", [("A1", None)] * PLAIN_CALLS)
    return costs


async def early_and_late(mesh: Mesh, rule: str) -> tuple[Cost, Cost]:
    """Sessions read a new order and then act on it, again and again. The calls that act are measured."""
    tool, early, late = _tool(rule), Cost(), Cost()

    async def read(session: str) -> tuple[str, str]:
        await mesh.call("get_order", order_id := f"A{next(_numbers)}", session)
        # A result does not vouch for the id that its call was given, so `from` needs the other one in it.
        return order_id.replace("A", "B") if "arguments" in RULES[rule] else order_id, session

    async def session_of(calls: int) -> str:
        session = f"s{next(_numbers)}"
        for _ in range(calls // 2):
            await mesh.call(tool, *await read(session))
        return session

    long = await session_of(LATE - ROUNDS * BATCH)  # Its measured calls lie evenly around LATE.
    for _ in range(ROUNDS):
        await mesh.measure(early, tool, [await read(await session_of(EARLY - 2)) for _ in range(BATCH)])
        await mesh.measure(late, tool, [await read(long) for _ in range(BATCH)])
    return early, late


def _tool(rule: str) -> str:
    return f"act{list(RULES).index(rule)}"


def _table(first: str, second: str, costs: dict[str, tuple[Cost, Cost]]) -> str:
    rows = [["", f"ms, {first}", f"ms, {second}", "ratio", f"router CPU ms, {first}", f"{second}", "ratio"]]
    for name, (one, other) in costs.items():
        pairs = (one.latency_ms, other.latency_ms), (one.router_ms, other.router_ms)
        cells = ((f"{a:.2f}", f"{b:.2f}", f"{b / a:.2f}×" if a else "-") for a, b in pairs)
        rows.append([name, *itertools.chain(*cells)])
    return report.table(rows)


async def main() -> None:
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        bare, ruled = await deploy(stack, scratch / "bare", {}), await deploy(stack, scratch / "ruled", RULES)
        plain = {"a call under no rule": await without_and_with(bare, ruled)}
        by_rule = {rule: await early_and_late(ruled, rule) for rule in RULES}
    print(report.machine(), _table("no rules", "rules on other tools", plain), sep="\n\n", end="\n\n")
    print(_table(f"call {EARLY}", f"call {LATE:,}", by_rule))


if __name__ == "__main__":
    conduct(lambda: asyncio.run(main()))
