import asyncio
from contextlib import asynccontextmanager
from types import SimpleNamespace

import grpc
import pytest

from hermes_agent.mesh import tunnels
from hermes_agent.mesh.links import Link, LinkError
from hermes_wire import keys, limits
from hermes_wire.proto.v1.tool_pb2 import Outcome
from hermes_wire.servers import Server


@asynccontextmanager
async def tunnel(token="secret"):
    """Its one RPC echoes, but for a few words."""
    seen = SimpleNamespace(asked=[], entered=asyncio.Event(), cancelled=asyncio.Event(), go=asyncio.Event())

    async def echo(request, context):
        seen.asked.append(request.error)
        match request.error:
            case "wait":
                seen.entered.set()
                try:
                    await seen.go.wait()
                except asyncio.CancelledError:
                    seen.cancelled.set()
                    raise
            case "abort":
                await context.abort(grpc.StatusCode.FAILED_PRECONDITION, "Not so.")
            case "crash":
                raise KeyError("a secret")
            case "give up":
                raise asyncio.CancelledError
            case "flood":
                return Outcome(error="x" * limits.MESSAGE_BYTES)
        return request

    seen.server = Server("127.0.0.1:0", guard=keys.mesh_guard(keys.Keyring(["secret"]), "router"))
    tunnels.serve(seen.server, {"Echo": (Outcome, echo)})
    link = Link(await seen.server.start(), "the router", bearer=lambda: token)
    end = tunnels.Tunnel(link, None)
    seen.ask = lambda text, timeout=None, padding=0: end.call(
        "Echo", Outcome(error=text, result_json=" " * padding), Outcome, timeout=timeout
    )
    try:
        yield seen
    finally:
        await link.close()
        await seen.server.stop(0)


async def failure(asking):
    with pytest.raises(LinkError) as caught:
        await asking
    return caught.value


def crowd(seen):
    """Calls that fail, and that take several writes to send."""
    return [failure(seen.ask("fine", padding=60_000)) for _ in range(20)]


async def test_each_call_is_handled_once_and_a_slow_one_holds_up_none():
    texts = [f"{number} {'x' * 5000}" for number in range(3 * tunnels.CALLS_PER_STREAM)]
    async with tunnel() as seen:
        slow = asyncio.create_task(seen.ask("wait"))
        assert [each.error for each in await asyncio.gather(*map(seen.ask, texts))] == texts
        seen.go.set()
        assert (await slow).error == "wait"
    assert sorted(seen.asked) == sorted([*texts, "wait"])


async def test_a_handler_s_failure_is_its_own_call_s_alone():
    async with tunnel() as seen:
        aborted, crashed, cancelled, flooded, sound = await asyncio.gather(
            *(failure(seen.ask(word)) for word in ("abort", "crash", "give up", "flood")), seen.ask("fine")
        )
    assert (cancelled.code, cancelled.sent) == (grpc.StatusCode.CANCELLED, True)
    assert (flooded.code, flooded.sent) == (grpc.StatusCode.RESOURCE_EXHAUSTED, True)
    assert (aborted.code, str(aborted), sound.error) == (grpc.StatusCode.FAILED_PRECONDITION, "Not so.", "fine")
    assert (crashed.code, crashed.sent, str(crashed)) == (grpc.StatusCode.UNKNOWN, True, "Unexpected KeyError")


async def test_a_cancel_and_a_deadline_reach_the_handler():
    async with tunnel() as seen:
        asking = asyncio.create_task(seen.ask("wait"))
        await seen.entered.wait()
        asking.cancel()
        await seen.cancelled.wait()
        late = await failure(seen.ask("wait", timeout=0.05))
    assert (late.code, late.sent) == (grpc.StatusCode.DEADLINE_EXCEEDED, True)


async def test_a_broken_stream_leaves_its_calls_in_doubt():
    async with tunnel() as seen:
        asking = asyncio.create_task(failure(seen.ask("wait")))
        await seen.entered.wait()
        await seen.server.stop(0)
        assert (await asking).sent
        await seen.cancelled.wait()
    assert seen.asked == ["wait"]


async def test_a_wrong_token_runs_nothing():
    async with tunnel("wrong") as seen:
        refusals = [each for _ in range(20) for each in await asyncio.gather(*crowd(seen))]
    assert {(each.code, each.sent) for each in refusals} == {(grpc.StatusCode.UNAUTHENTICATED, False)}
    assert seen.asked == []


async def test_a_server_that_drains_finishes_its_calls():
    async with tunnel() as seen:
        asking = asyncio.create_task(seen.ask("wait"))
        await seen.entered.wait()
        stopping = asyncio.create_task(seen.server.stop(3600))
        await asyncio.sleep(0.05)
        seen.go.set()
        assert (await asking).error == "wait"
        await stopping
