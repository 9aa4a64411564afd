import grpc
import pytest

from hermes_agent.executor.replicas import Connection
from hermes_tools import ToolError, tool
from hermes_wire.proto.v1 import tool_pb2
from tests.support.routing import ForeignServer
from tests.support.waiting import eventually_async

SPECS = [tool_pb2.Tool(name=name, effect=f"EFFECT_{name.upper()}") for name in ("read", "idempotent", "write")]


async def works(request, context):
    return tool_pb2.Outcome(status=tool_pb2.CALL_STATUS_OK)


async def breaks(request, context):
    await context.abort(grpc.StatusCode.UNAVAILABLE, "broken")


@pytest.mark.parametrize(
    ("name", "status", "tries"),
    [("read", "unavailable", 3), ("idempotent", "unavailable", 3), ("write", "outcome_unknown", 1)],
)
async def test_only_what_is_safe_to_repeat_is_retried_and_only_twice(routing, name, status, tries):
    server = await routing.add(ForeignServer(SPECS, breaks))
    router = await routing.start()
    assert (await router.status(name), len(server.requests)) == (status, tries)


@pytest.mark.parametrize(
    ("error", "effect", "status", "tries"),
    [
        (ConnectionResetError(), "read", "error", 3),
        (ConnectionRefusedError(), "idempotent", "error", 3),
        (ToolError("No such order."), "read", "error", 1),
        (KeyError(), "read", "error", 1),
        (TimeoutError(), "write", "outcome_unknown", 1),
        (ConnectionRefusedError(), "write", "error", 1),
    ],
)
async def test_a_tools_own_failure_is_retried_only_if_it_may_pass(routing, error, effect, status, tries):
    runs = []

    @tool(effect=effect)
    async def fail():
        runs.append(True)
        raise error

    router = await routing.start(fail)
    assert (await router.status("fail"), len(runs)) == (status, tries)


async def test_a_failing_replica_is_retried_elsewhere_then_ejected_then_probed_back_in(routing, monkeypatch):
    healthy = False

    async def is_healthy(connection):
        return healthy and await probe(connection)

    probe = Connection._is_healthy
    monkeypatch.setattr(Connection, "_is_healthy", is_healthy)
    monkeypatch.setattr("hermes_agent.executor.replicas.FIRST_PAUSE_SECONDS", 0.01)
    good, bad = await routing.add(ForeignServer(SPECS, works)), await routing.add(ForeignServer(SPECS, breaks))
    router = await routing.start()
    assert {await router.status("read") for _ in range(30)} == {"ok"}
    assert {await router.status("write") for _ in range(10)} == {"ok"}
    assert (len(bad.requests), len(good.requests)) == (3, 40)
    bad.invoke, healthy = works, True

    async def used_again():
        return await router.status("write") == "ok" and len(bad.requests) > 3

    await eventually_async(used_again)


async def test_an_only_replica_is_used_even_while_it_is_ejected(routing):
    server = await routing.add(ForeignServer(SPECS, breaks))
    router = await routing.start()
    assert await router.status("read") == "unavailable"
    server.invoke = works
    assert await router.status("read") == "ok"
