"""The Go tool server and caller of examples/go, against the real services."""

import asyncio
import json
import os
import re
import signal

import grpc
import pytest
import yaml
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hermes_wire import limits
from hermes_wire.proto.v1 import tool_pb2 as pb
from hermes_wire.proto.v1.tool_pb2_grpc import ToolServiceStub
from tests.chaos.proxy import Proxy
from tests.languages import go
from tests.languages.protocol_page import VECTOR
from tests.support.credentials import MESH, key_of, token_of
from tests.support.scripted_model import call
from tests.support.waiting import WAIT_SECONDS, eventually, eventually_async

HELLO = json.dumps({"text": "hello there"})


@pytest.fixture
def held_journal(project):
    """Makes the journal a pipe, so that a write stays under way until the function that this gives reads it."""
    os.mkfifo(pipe := project.path / "journal.jsonl")
    return lambda: json.loads(pipe.read_bytes())


@pytest.fixture
def plain(project):
    """A server with no key, a stub for it, and its process id."""
    server = go.start_server(project)
    with grpc.insecure_channel(server.address) as channel:
        stub = ToolServiceStub(channel)
        yield server, stub, stub.Describe(pb.DescribeRequest()).process_id


def test_the_source_is_formatted_and_vetted_and_passes_its_own_tests():
    assert go.run_tool("gofmt", "-d", "server", "caller") == ""
    assert go.run_tool("go", "vet", "./server", "./caller") == ""
    assert go.run_tool("go", "test", "./server").startswith("ok")


async def test_it_is_found_through_consul_with_its_key_and_leaves_when_stopped(routing, project, consul):
    server = go.start_server(project, HERMES_TOOL_KEY=key_of(go.NAME), CONSUL_URL=consul.url)
    router = await routing.start(discovery={"consul": consul.url}, auth={"mesh_token": MESH})
    await eventually_async(router.names, server)
    assert (await router.call("count_words", {"text": "北京 is sunny"})).result == {"words": 3}
    assert (await router.call("add_entry", HELLO)).result == {"added": True}
    assert go.journal(project) == [{"user": "ana", "text": "hello there"}]
    assert re.search(r'invoke add_entry, traceparent "00-[0-9a-f]{32}-', server.stderr)

    (instance,) = consul.instances(go.NAME)
    consul.put(f"agent/service/deregister/{instance['ID']}")
    await eventually_async(lambda: consul.instances(go.NAME), server)
    assert await asyncio.to_thread(server.stop) == 0
    assert consul.get("agent/services") == {}


async def test_a_write_whose_answer_is_lost_is_settled(routing, project, held_journal):
    server = go.start_server(project)
    async with Proxy([server.address]) as proxy:
        router = await routing.start(discovery={"static": [proxy.address]})
        await eventually_async(router.names, server)
        calling = asyncio.create_task(router.call("add_entry", HELLO))
        await eventually_async(lambda: "invoke add_entry" in server.stderr, server)
        await proxy.cut(0)
        assert await asyncio.to_thread(held_journal) == {"user": "ana", "text": "hello there"}
        assert (await calling).result == {"added": True}
    assert server.stderr.count("invoke add_entry") == 1


def test_no_attempt_runs_twice_or_after_it_was_ruled_out(plain, project):
    _, stub, own = plain

    def write(attempt, process_id=own, delivery="1"):
        request = pb.InvokeRequest(tool="add_entry", arguments_json=HELLO, attempt=attempt, process_id=process_id)
        return stub.Invoke(request, metadata=[("x-envoy-attempt-count", delivery)]).status

    def settle(attempt, process_id=own):
        return stub.Settle(pb.SettleRequest(attempt=attempt, process_id=process_id)).settlement

    assert (write("a"), write("a")) == (pb.CALL_STATUS_OK, pb.CALL_STATUS_OUTCOME_UNKNOWN)
    assert (settle("a"), settle("a", "another")) == (pb.SETTLEMENT_ENDED, pb.SETTLEMENT_UNKNOWN)
    assert (settle("b"), write("b")) == (pb.SETTLEMENT_NOT_RUN, pb.CALL_STATUS_UNAVAILABLE)
    assert write("c", "another") == pb.CALL_STATUS_UNAVAILABLE
    assert write("c", "another", delivery="2") == pb.CALL_STATUS_OUTCOME_UNKNOWN
    assert len(go.journal(project)) == 1


def test_a_stopped_server_finishes_a_write_whose_caller_has_gone(plain, held_journal):
    server, stub, own = plain
    calling = stub.Invoke.future(pb.InvokeRequest(tool="add_entry", arguments_json=HELLO, attempt="a"))
    eventually(lambda: "invoke add_entry" in server.stderr, server)
    calling.cancel()
    assert stub.Settle(pb.SettleRequest(attempt="a", process_id=own)).settlement == pb.SETTLEMENT_RUNNING
    server.send(signal.SIGTERM)
    eventually(lambda: "draining" in server.stderr, server)
    with pytest.raises(TimeoutError):
        server.wait(0.3)
    assert held_journal()["text"] == "hello there"
    assert server.wait() == 0


def test_bad_calls_are_outcomes(plain):
    _, stub, _ = plain

    def status(arguments, tool="count_words"):
        return stub.Invoke(pb.InvokeRequest(tool=tool, arguments_json=arguments)).status

    assert status(HELLO, "absent") == pb.CALL_STATUS_NOT_FOUND
    for arguments in ("{", "[]", "null", "{}", '{"text": 1}', HELLO + " " * (39 * limits.MIB)):
        assert status(arguments) == pb.CALL_STATUS_INVALID_ARGUMENTS
    assert status(HELLO + " " * (15 * limits.MIB)) == pb.CALL_STATUS_OK


def test_the_guard_gives_the_documented_proof_and_leaves_health_open(project):
    server = go.start_server(project, HERMES_TOOL_KEY=VECTOR["key"])
    with grpc.insecure_channel(server.address) as channel:
        stub = ToolServiceStub(channel)
        stranger = [("authorization", "Bearer wrong"), ("hermes-challenge", VECTOR["challenge"])]
        for method, request in (
            (stub.Describe, pb.DescribeRequest()),
            (stub.Invoke, pb.InvokeRequest(tool="add_entry", arguments_json=HELLO)),
            (stub.Settle, pb.SettleRequest()),
        ):
            refusal = method.future(request, metadata=stranger).exception(WAIT_SECONDS)
            assert refusal.code() is grpc.StatusCode.UNAUTHENTICATED
            assert dict(refusal.trailing_metadata()) == {"hermes-server": go.NAME, "hermes-proof": VECTOR["proof"]}
        assert stub.Describe(pb.DescribeRequest(), metadata=[("authorization", f"Bearer old,{VECTOR['key']}")]).tools
        health = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
        assert health.status == health_pb2.HealthCheckResponse.SERVING
    assert go.journal(project) == []


async def test_the_caller_runs_a_task_for_an_end_user_who_decides_its_approval(routing, project, model, monkeypatch):
    server = go.start_server(project, HERMES_TOOL_KEY=key_of(go.NAME))
    monkeypatch.setenv("HERMES_MESH_TOKEN", MESH)
    monkeypatch.setenv("BACKEND_TOKEN", token := token_of("backend"))
    project.use_model(model)
    config = yaml.safe_load((go.EXAMPLE / "config.yaml").read_bytes())
    router = await routing.start_all(**config | {"discovery": {"static": [server.address]}})
    await eventually_async(router.names, server)

    async def caller(typed, user="customer-7"):
        env = {"HERMES_ADDRESS": router.front, "HERMES_TOKEN": token}
        process = project.spawn(go.program("caller"), user, "Note that it snowed.", env=env, stdin=typed)
        await asyncio.to_thread(process.wait)
        return process

    model.script(call("add_entry", text="It snowed."), "Noted.\x1b[2J")
    approved = await caller("y\n")
    assert approved.code == 0
    first, asked, *_, answer = approved.stdout.splitlines()
    assert asked == 'Allow add_entry {"text":"It snowed."}? [y/N] add_entry: CALL_STATUS_OK {"added":true}'
    assert answer == "Noted.\ufffd[2J"
    run = await routing.caller(router, token).get_run(first.removeprefix("run "), user="customer-7")
    assert (run.state, run.user, run.actor) == ("succeeded", "customer-7", "backend")

    model.script(call("add_entry", text="It hailed."), "Not noted.")
    assert "add_entry: CALL_STATUS_DENIED" in (await caller("n\n")).stdout
    model.script(call("add_entry", text="It rained."))
    assert (await caller("")).code == 3
    assert "PermissionDenied" in (await caller("y\n", user="root")).stderr
    assert go.journal(project) == [{"user": "customer-7", "text": "It snowed."}]
