import asyncio
import re
import tempfile
from contextlib import closing

import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from hermes_tools import ToolServer, tool
from hermes_wire import limits
from hermes_wire.errors import SetupError
from hermes_wire.proto.v1 import tool_pb2
from tests.hermes_tools.calls import channel, client, request, result, served
from tests.support.ports import free_address, is_listening
from tests.support.waiting import WAIT_SECONDS
from tests.support.web import WebServer

ANY_PORT = "127.0.0.1:0"


@tool
def one():
    return 1


async def offered(*tools):
    async with served(*tools) as stub:
        reply = await stub.Describe(tool_pb2.DescribeRequest())
    return [spec.name for spec in reply.tools], list(reply.problems)


async def test_a_tool_that_is_listed_twice_is_served_once():
    assert await offered(one, one) == (["one"], [])


async def test_tools_of_one_name_are_left_out_and_both_places_named():
    first = tool(lambda: 1, name="twin")
    second = tool(lambda: 2, name="twin")
    names, (problem,) = await offered(first, one, second)
    assert names == ["one"]
    assert "Duplicate tool name `twin`" in problem
    assert len(set(re.findall(r"test_server\.py:\d+", problem))) == 2


async def test_a_tool_with_an_invalid_schema_is_left_out():
    bad = tool(lambda n: n, name="bad", parameters={"type": "object", "properties": {"n": {"type": "int"}}})
    names, (problem,) = await offered(bad, one)
    assert names == ["one"]
    assert re.search(r'test_server\.py:\d+: tool `bad`: invalid schema: "int" .* `properties/n/type`', problem)


async def test_a_remote_reference_is_not_fetched():
    fetched = []
    with closing(WebServer(lambda exchange: fetched.append(exchange.path) or exchange.send(200, {}))) as web:
        remote = tool(lambda: 1, name="remote", parameters={"type": "object", "$ref": f"{web.url}/schema.json"})
        names, (problem,) = await offered(remote)
    assert (names, fetched) == ([], [])
    assert "invalid schema" in problem


async def test_thousands_of_tools_with_long_names_are_served(monkeypatch):
    many = [tool(lambda: 1, name=f"{number:0128}", parameters={}) for number in range(5000)]
    assert await offered(*many) == ([made.name for made in many], [])
    monkeypatch.setattr(limits, "TOOLS_PER_SERVER", 4999)
    with pytest.raises(SetupError, match="5,000 tools are too many"):
        ToolServer(many, ANY_PORT)


@pytest.mark.parametrize("thing", [len, [one]])
def test_only_tools_are_served(thing):
    with pytest.raises(TypeError, match="decorate it with @tool"):
        ToolServer([thing], ANY_PORT)


@pytest.mark.parametrize(
    ("listen", "options", "message"),
    [
        ("7200", {}, "Write HOST:PORT"),
        ("127.0.0.1:70000", {}, "Write HOST:PORT"),
        ("0.0.0.0:0", {}, "Refusing to listen"),
        (ANY_PORT, {"name": "two words"}, "cannot name a tool server"),
        (ANY_PORT, {"consul": "127.0.0.1"}, "must be a URL"),
        (ANY_PORT, {"consul": "http://127.0.0.1:port"}, "must be a URL"),
        (ANY_PORT, {"consul": "http://127.0.0.1:port", "advertise": "0.0.0.0:1"}, "Others cannot dial"),
    ],
)
async def test_a_wrong_setting_is_refused(listen, options, message):
    with pytest.raises(SetupError, match=message):
        async with ToolServer([one], listen, **options):
            pass


async def test_a_port_belongs_to_one_server_until_it_ends():
    address = free_address()
    async with ToolServer([one], address):
        with pytest.raises(SetupError, match=f"Cannot listen on {address}: address already in use"):
            await ToolServer([one], address).__aenter__()
    assert not is_listening(address)


async def test_it_listens_on_a_unix_socket():
    with tempfile.TemporaryDirectory() as folder:  # tmp_path may be too long for a socket
        async with ToolServer([one], f"unix:{folder}/tools") as server, client(server.address) as stub:
            assert result(await stub.Invoke(request("one"))) == 1


async def test_health_and_reflection_answer():
    async with ToolServer([one], ANY_PORT) as server, channel(server.address) as opened:
        for service in ("", "hermes.v1.ToolService"):
            reply = await health_pb2_grpc.HealthStub(opened).Check(health_pb2.HealthCheckRequest(service=service))
            assert reply.status == reply.SERVING
        questions = [
            reflection_pb2.ServerReflectionRequest(list_services=""),
            reflection_pb2.ServerReflectionRequest(file_containing_symbol="hermes.v1.ToolService"),
        ]
        replies = reflection_pb2_grpc.ServerReflectionStub(opened).ServerReflectionInfo(iter(questions))
        listed, file = [reply async for reply in replies]
    names = {service.name for service in listed.list_services_response.service}
    assert names >= {"hermes.v1.ToolService", "grpc.health.v1.Health"}
    assert tool_pb2.DESCRIPTOR.serialized_pb in file.file_descriptor_response.file_descriptor_proto


async def test_a_hung_call_does_not_hold_the_drain_past_its_limit(monkeypatch):
    monkeypatch.setattr(limits, "DRAIN_SECONDS", 0.05)
    entered, gate = asyncio.Event(), asyncio.Event()

    @tool
    async def hang():
        entered.set()
        await gate.wait()

    server = await ToolServer([hang], ANY_PORT).__aenter__()
    async with client(server.address) as stub, asyncio.timeout(WAIT_SECONDS):
        call = stub.Invoke(request("hang"))
        await entered.wait()
        await server.__aexit__()
        assert (await call.code()).name in ("UNAVAILABLE", "CANCELLED")
    gate.set()
