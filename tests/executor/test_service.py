import asyncio
from collections import Counter

import grpc
import pytest

from hermes_tools import ToolContext, tool
from hermes_wire.proto.v1.tool_pb2 import CALL_STATUS_OK, CALL_STATUS_TIMEOUT, EFFECT_READ, Outcome, Tool
from tests.support.ports import free_address
from tests.support.routing import ForeignServer, echo

SPECS = [Tool(name="look", effect=EFFECT_READ), Tool(name="send")]


def replica(word):
    return tool(name="who", description="", parameters={})(lambda: word)


async def test_calls_are_spread_over_replicas_and_avoid_one_that_has_gone(routing):
    servers = [await routing.serve(replica(word)) for word in "abc"]
    router = await routing.start()
    counts = Counter([(await router.call("who")).result for _ in range(60)])
    assert counts.keys() == set("abc")
    await servers[0].__aexit__()
    assert {(await router.call("who")).result for _ in range(10)} == set("bc")


async def test_a_late_read_is_a_timeout_and_a_late_write_is_unknown_and_sent_once(routing):
    started, release = [], asyncio.Event()

    async def slow():
        started.append(True)
        await release.wait()

    router = await routing.start(
        tool(slow, name="look", effect="read", timeout=0.2), tool(slow, name="send", timeout=1)
    )
    assert await router.status("send") == "outcome_unknown"
    assert started == [True]
    assert await router.status("look") == "timeout"
    release.set()


async def test_the_tool_learns_its_deadline_which_the_caller_may_shorten(routing):
    @tool(effect="read", timeout=3600)
    async def deadline(context: ToolContext):
        return context.deadline.timestamp()

    router = await routing.start(deadline)
    own, shortened = await router.call("deadline"), await router.call("deadline", seconds_left=60)
    assert own.result - shortened.result > 3000


@pytest.mark.parametrize(
    ("reply", "for_read", "for_write"),
    [
        (Outcome(status=CALL_STATUS_OK), "ok", "ok"),
        (Outcome(status=CALL_STATUS_OK, result_json="{oops"), "error", "ok"),
        (Outcome(status=CALL_STATUS_OK, result_json="[1e999]"), "error", "ok"),
        (Outcome(status=CALL_STATUS_OK, result_json="[" * 900 + "]" * 900), "error", "ok"),
        (Outcome(status=CALL_STATUS_OK, result_json='"' + "x" * 2**24 + '"'), "error", "ok"),
        (Outcome(), "error", "outcome_unknown"),
        (Outcome(status=99), "error", "outcome_unknown"),
        (Outcome(status=CALL_STATUS_TIMEOUT), "timeout", "outcome_unknown"),
        (grpc.StatusCode.INTERNAL, "error", "outcome_unknown"),
        (grpc.StatusCode.UNAVAILABLE, "unavailable", "outcome_unknown"),
    ],
    ids=range(10),
)
async def test_whatever_a_server_answers_becomes_a_truthful_outcome(routing, reply, for_read, for_write):
    async def invoke(request, context):
        return reply if isinstance(reply, Outcome) else await context.abort(reply, "it broke")

    server = await routing.add(ForeignServer(SPECS, invoke))
    router = await routing.start()
    assert (await router.status("send"), len(server.requests)) == (for_write, 1)
    assert await router.status("look") == for_read


async def test_without_an_executor_nothing_runs_and_the_answer_says_so(routing):
    router = await routing.start(echo(effect="write"), executor=(address := free_address()))
    answer = await router.call("echo")
    assert (answer.status, answer.error) == ("unavailable", f"Cannot reach the executor at {address}. Nothing ran.")
