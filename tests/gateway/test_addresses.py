"""Which address `allow_networks` judges, for a request that came through the gateway."""

import ipaddress
from types import SimpleNamespace

import aiohttp
import pytest

from hermes_agent.config import gateway_key
from hermes_agent.decision.api import peers
from hermes_tools import tool
from tests.support.gateway import gateway

POD, INGRESS, CALLER = "10.0.0.5", "10.1.0.9", "203.0.113.7"


@pytest.mark.parametrize(
    ("peer", "key", "hops", "proxies", "judged"),
    [
        (POD, "the-key", CALLER, [], CALLER),
        (POD, "the-key", f"10.9.9.9, {CALLER}", [], CALLER),
        (POD, "the-key", f"10.9.9.9, {CALLER}, {INGRESS}", ["10.1.0.0/16"], CALLER),
        (POD, "the-key", "unknown", [], ""),
        (POD, "-", CALLER, ["10.0.0.0/16"], CALLER),
        (POD, "-", CALLER, [], ""),
        (POD, "wrong", "127.0.0.1", [], ""),
        ("127.0.0.1", "-", CALLER, [], ""),
        ("127.0.0.1", "-", f"{CALLER}, 127.0.0.1", [], "127.0.0.1"),
        (POD, None, CALLER, [], POD),
    ],
)
def test_a_caller_is_neither_believed_nor_taken_for_the_gateway(monkeypatch, peer, key, hops, proxies, judged):
    monkeypatch.setenv(gateway_key.VARIABLE, "the-key")
    metadata = [("x-forwarded-for", hops), *([(gateway_key.HEADER, key)] if key else [])]
    rpc = SimpleNamespace(peer=lambda: f"ipv4:{peer}:4000", invocation_metadata=lambda: metadata)
    assert peers.address(rpc, [ipaddress.ip_network(each) for each in proxies]) == judged


@tool(description="Open the door.")
def open_door() -> str:
    return "open"


async def test_policy_judges_the_callers_own_address(project, monkeypatch):
    async def status(source, headers=None):
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(local_addr=(source, 0))) as http:
            response = await http.post(f"{door.url}/v1/tools/call", json={"tool": "open_door"}, headers=headers)
            return (await response.json())["status"]

    monkeypatch.setenv(gateway_key.VARIABLE, "the-key")
    project.configure(tool_policies=[{"tools": ["open_door"], "allow_networks": ["127.0.0.1/32"]}])
    async with gateway(project, [open_door]) as door:
        assert await status("127.0.0.1") == "ok"
        try:
            elsewhere = await status("127.0.0.2")
        except aiohttp.ClientConnectorError:
            pytest.skip("this system has only one loopback address")
        assert elsewhere == await status("127.0.0.2", {"X-Forwarded-For": "127.0.0.1"}) == "denied"
