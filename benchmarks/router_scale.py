"""The router's CPU per call, with a small and with a large catalog and policy: `python -m benchmarks.router_scale`."""

import asyncio
import random
import statistics
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import yaml

from benchmarks import report
from benchmarks.processes import BenchmarkError, Processes, free_ports
from hermes_agent.mesh.links import Link
from hermes_agent.mesh.proto.internal.v1 import router_pb2, router_pb2_grpc
from hermes_agent.store.ids import new_id
from hermes_wire.proto.v1 import tool_pb2

SIZES = ((20, 2), (5000, 200))  # tools and rules
ROUNDS = 5
CALLS = 3000
AT_ONCE = 8

TOOLS = """
from hermes_tools import tool

async def act(**arguments):
    return True

def schema(number):
    properties = {{"amount": {{"type": "integer", "maximum": 10_000 + number}}, "url": {{"type": "string"}}}}
    return {{"type": "object", "properties": properties, "required": ["amount", "url"]}}

tools = [tool(act, name=f"group{{n % {rules}}}.tool{{n}}", parameters=schema(n), effect="read") for n in range({tools})]
"""


def deploy(stack: ExitStack, folder: Path, tools: int, rules: int) -> tuple[Processes, str]:
    """Each rule covers its own share of the tools, so every call meets one, with four kinds of check."""
    (folder / "tools").mkdir(parents=True)
    (folder / "tools" / "many.py").write_text(TOOLS.format(tools=tools, rules=rules))
    ports = free_ports(["tools", "executor", "router"])
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    policies = [
        {
            "tools": [f"group{number}.*"],
            "allow_users": ["ana"],
            "arguments": {"url": {"hosts": ["*.corp.example"]}},
            "when": "arguments.amount < 500",
            "rate_limit": {"rate": "10000/second", "per": "user"},
        }
        for number in range(rules)
    ]
    config = {"default_policy": "deny", "tool_policies": policies, "discovery": {"static": [at["tools"]]}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config | {"services": {"executor": at["executor"]}}))
    processes = stack.enter_context(Processes(folder, {}))
    for name, port in ports.items():
        command = ("tools", "serve") if name == "tools" else ("service", name)
        processes.start_server(name, port, Path(sys.executable).with_name("hermes"), *command, "--listen", at[name])
    return processes, at["router"]


async def measure(processes: Processes, address: str, tools: int, rules: int, chance: random.Random) -> float:
    """The router's CPU milliseconds per call, on tools picked at random."""
    link = Link(address, "the router")
    stub, caller = router_pb2_grpc.RouterServiceStub(link.channel), tool_pb2.CallContext(user="ana")
    listing = router_pb2.ListToolsRequest(context=caller, patterns=["*"])
    while len((await link.call(stub.ListTools, listing)).tools) < tools:
        await asyncio.sleep(0.5)

    async def call_many() -> None:
        for number in chance.choices(range(tools), k=CALLS // AT_ONCE):
            arguments = '{"amount": "20", "url": "https://im.corp.example/hook"}'
            request = router_pb2.CallRequest(
                tool=f"group{number % rules}.tool{number}", arguments_json=arguments, context=caller, attempt=new_id()
            )
            if (outcome := (await link.call(stub.Call, request)).outcome).status != tool_pb2.CALL_STATUS_OK:
                raise BenchmarkError(f"a call failed: {outcome.error}")

    before = processes.cpu_seconds()["router"]
    await asyncio.gather(*(call_many() for _ in range(AT_ONCE)))
    spent = processes.cpu_seconds()["router"] - before
    await link.close()
    return spent / CALLS * 1000


async def main() -> None:
    chance = random.Random(1)
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
        meshes = {size: deploy(stack, Path(scratch, str(size[0])), *size) for size in SIZES}
        costs: dict[tuple[int, int], list[float]] = {size: [] for size in SIZES}
        for _ in range(1 + ROUNDS):
            for size, mesh in meshes.items():
                costs[size].append(await measure(*mesh, *size, chance))
    print(f"{report.machine()}\n\n| tools | rules | router CPU ms per call | range |\n| --- | --- | --- | --- |")
    for (tools, rules), (_, *rounds) in costs.items():
        print(f"| {tools:,} | {rules} | {statistics.median(rounds):.2f} | {min(rounds):.2f} to {max(rounds):.2f} |")
    small, large = (statistics.median(rounds[1:]) for rounds in costs.values())
    print(f"\nRatio: {large / small:.2f}×")


if __name__ == "__main__":
    asyncio.run(main())
