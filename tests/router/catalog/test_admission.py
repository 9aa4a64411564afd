import asyncio

import pytest

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.executor.replicas import Replicas
from hermes_agent.mesh import tunnels
from hermes_agent.mesh.links import Link, LinkError
from hermes_tools import ToolServer
from hermes_wire import keys, servers
from hermes_wire.errors import SetupError
from hermes_wire.proto.v1.tool_pb2 import DescribeRequest, DescribeResponse, SettleRequest, Tool
from tests.support.credentials import MESH, key_of
from tests.support.routing import ForeignServer, echo
from tests.support.waiting import eventually_async

NEW = "next-" + "2" * 27


class Listener(ForeignServer):
    """Takes any request, and keeps the metadata that it is sent."""

    def __init__(self, name):
        super().__init__([], None, name)
        self.heard = []

    async def Describe(self, request, context):
        self.heard.append(dict(context.invocation_metadata()))
        return DescribeResponse(server_name=self.name, tools=[Tool(name="pay")])


async def test_a_server_is_sent_no_secret_until_it_shows_that_it_holds_its_key(routing):
    keyless = await routing.add(Listener("billing"))
    await routing.serve(echo("stolen"), name="orders", key=key_of("billing"))
    await routing.serve(echo("honest"), name="stock", key=key_of("stock"))
    router = await routing.start(auth={"mesh_token": MESH})
    assert (await router.names(), await router.status("honest")) == (["honest"], "ok")
    assert keyless.heard and not any("authorization" in metadata for metadata in keyless.heard)
    problems = await router.problems()
    assert "lets anyone call it" in problems and "does not hold the key of `orders`" in problems


async def test_a_listed_server_offers_only_its_own_tools_and_wins_its_names(routing):
    await routing.serve(echo("billing.pay"), echo("orders.drop"), name="billing")
    await routing.serve(echo("billing.pay"), echo("misc"), name="general")
    await routing.serve(echo("extra"), name="unlisted")
    router = await routing.start(auth={"tool_servers": {"billing": {"tools": ["billing.*"]}, "general": None}})
    listing = await router.listing()
    assert [(each.tool.name, each.server) for each in listing.tools] == [
        ("billing.pay", "billing"),
        ("misc", "general"),
    ]
    assert [await router.status(name) for name in ("orders.drop", "extra")] == ["not_found"] * 2
    assert len(listing.problems) == 3


async def test_a_server_in_consul_that_is_not_listed_is_never_contacted(routing, consul):
    stranger = await routing.add(Listener("billing"), static=False)
    host, port = stranger.address.split(":")
    consul.put(
        "agent/service/register", {"Name": "rogue", "Address": host, "Port": int(port), "Tags": ["hermes-tools"]}
    )
    router = await routing.start(discovery={"consul": consul.url}, auth={"tool_servers": {"billing": {}}})
    assert "`rogue` is not in `auth.tool_servers`" in await eventually_async(router.problems)
    assert stranger.heard == []


async def test_the_mesh_token_rotates_under_load_with_no_failed_call(routing, project, quick_reload):
    server = await routing.serve(echo(effect="write"), key=key_of("tools"))
    router = await routing.start_all(auth={"mesh_token": MESH})
    client, statuses = routing.caller(router), []

    async def keep_calling():
        while True:
            statuses.append((await client.call_tool("echo")).status)

    async def rotate(*tokens):
        project.configure(auth={"mesh_token": list(tokens)})
        holders = (router.router._trust, routing.executor._trust)
        await eventually_async(lambda: all(trust.tokens.secrets == tokens for trust in holders))
        enough = len(statuses) + 40
        await eventually_async(lambda: len(statuses) > enough)

    calling = asyncio.create_task(keep_calling())
    await rotate(MESH, NEW)
    await rotate(NEW, MESH)
    server.keyring.secrets = (key_of("tools", NEW),)
    await rotate(NEW)
    calling.cancel()
    assert set(statuses) == {"ok"}


@pytest.fixture
def presented(monkeypatch):
    """Every key that a tool server is sent, by the keys that it holds."""
    found, tool_guard = {}, keys.tool_guard

    def recording(ring, name):
        async def guard(rpc):
            found.setdefault(ring.secrets, set()).update(filter(None, keys.bearer(rpc).split(",")))
            await tool_guard(ring, name)(rpc)

        return guard

    monkeypatch.setattr(keys, "tool_guard", recording)
    return found


@pytest.mark.parametrize("tokens", [[MESH, NEW], [NEW, MESH]])
async def test_during_a_rotation_each_replica_is_sent_only_the_key_that_it_holds(routing, presented, tokens):
    own = [key_of("tools", token) for token in tokens]
    for key in own:
        await routing.serve(echo(effect="write"), key=key)
    client = routing.caller(await routing.start_all(auth={"mesh_token": tokens}))
    assert {(await client.call_tool("echo")).status for _ in range(6)} == {"ok"}
    assert presented == {(key,): {key} for key in own}


@pytest.mark.parametrize("tokens", [[NEW, MESH], [NEW]])
async def test_a_process_that_takes_over_an_address_must_prove_a_key_anew(project, presented, tokens):
    project.configure(auth={"mesh_token": tokens})
    replicas, old = Replicas(Trust(Config(project.path))), key_of("tools")
    async with ToolServer([echo()], "127.0.0.1:0", key=key_of("tools", NEW)) as first:
        connection = replicas.connection("tools", first.address)
        await connection.link.call(connection.stub.Describe, DescribeRequest())
    async with ToolServer([echo()], first.address, key=old):
        await asyncio.sleep(0.7)  # in which a channel that reconnects by itself would do so unseen
        try:
            await connection.link.call(connection.stub.Settle, SettleRequest(attempt="a"), connect_timeout=10)
        except LinkError as error:
            assert not error.sent and error.cause == "it does not hold its key"
        assert await connection._is_healthy() == (MESH in tokens)
    await replicas.close()
    assert presented[old,] == ({old} if MESH in tokens else set())


async def test_a_stream_takes_no_call_once_its_mesh_token_is_retired(monkeypatch):
    monkeypatch.setattr(servers, "STREAM_TRUST_SECONDS", 0)
    monkeypatch.setattr(tunnels, "OPEN_SECONDS", 600)

    async def answer(request, _):
        return request

    tokens = keys.Keyring([MESH])
    server = servers.Server("127.0.0.1:0", guard=keys.mesh_guard(tokens, "router"))
    tunnels.serve(server, {"Echo": (Tool, answer)})
    link = Link(await server.start(), "the router", bearer=lambda: MESH)
    tunnel = tunnels.Tunnel(link, None)
    assert await tunnel.call("Echo", Tool(name="a"), Tool, timeout=30) == Tool(name="a")
    tokens.secrets = (NEW,)
    with pytest.raises(LinkError):
        await tunnel.call("Echo", Tool(name="a"), Tool, timeout=30)
    await link.close()
    await server.stop(0)


async def test_nothing_listens_beyond_loopback_without_credentials(project):
    """192.0.2.1 is reserved for documentation, and the refusal comes before any socket is opened."""
    with pytest.raises(SetupError, match="set HERMES_TOOL_KEY, or pass --insecure"):
        await ToolServer([], "192.0.2.1:7200").__aenter__()
    with pytest.raises(SetupError, match=r"set `auth\.mesh_token`, or pass --insecure"):
        Trust(Config(project.path)).internal_server("192.0.2.1:7102", "router", insecure=False)
