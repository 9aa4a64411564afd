import asyncio
import threading

import pytest

from hermes_tools import ToolContext, tool
from hermes_wire.fair_queue import FairQueue
from tests.support.routing import echo
from tests.support.waiting import eventually_async


class Slow:
    """A write that waits to be released, and counts how many of it run at once."""

    def __init__(self):
        self.release, self.running, self.most, self.started = asyncio.Event(), 0, 0, 0

    def tool(self, **options):
        async def slow():
            self.started, self.running = self.started + 1, self.running + 1
            self.most = max(self.most, self.running)
            await self.release.wait()
            self.running -= 1

        return tool(slow, **options)


async def test_max_concurrency_holds_over_all_replicas_and_holds_up_no_other_tool(routing):
    slow = Slow()
    for _ in range(2):
        await routing.serve(slow.tool(max_concurrency=3), echo())
    router = await routing.start()
    calls = asyncio.gather(*(router.status("slow") for _ in range(12)))
    await eventually_async(lambda: slow.running >= 3)
    assert await router.status("echo") == "ok"
    slow.release.set()
    assert (await calls, slow.most) == (["ok"] * 12, 3)


@pytest.mark.parametrize("why", ["is full", "no slot came free"])
async def test_a_write_that_finds_no_slot_is_refused_and_never_runs(routing, monkeypatch, why):
    monkeypatch.setattr("hermes_wire.limits.QUEUED_PER_TOOL", 0 if why == "is full" else 9)
    slow = Slow()
    router = await routing.start(slow.tool(max_concurrency=1))
    first = asyncio.create_task(router.status("slow"))
    await eventually_async(lambda: slow.running)
    refused = await router.call("slow", start_within=0.1)
    slow.release.set()
    assert refused.status == "unavailable" and why in refused.error
    assert (await first, await router.status("slow"), slow.started) == ("ok", "ok", 2)


async def test_one_users_backlog_neither_fills_the_queue_nor_goes_ahead_of_another_user(routing, monkeypatch):
    monkeypatch.setattr("hermes_wire.limits.QUEUED_PER_TOOL", 4)
    release, served = asyncio.Event(), []

    @tool(max_concurrency=1)
    async def slow(context: ToolContext):
        served.append(context.user)
        await release.wait()

    router = await routing.start(slow)
    backlog = [asyncio.create_task(router.status("slow", user="noisy")) for _ in range(6)]
    await eventually_async(lambda: sum(each.done() for each in backlog) == 1, "the queue to overflow")
    quiet = asyncio.create_task(router.status("slow", user="quiet"))
    await eventually_async(lambda: sum(each.done() for each in backlog) == 2, "the backlog to give up a place")
    release.set()
    assert (await quiet, sorted(await asyncio.gather(*backlog))) == ("ok", ["ok"] * 4 + ["unavailable"] * 2)
    assert served == ["noisy", "noisy", "quiet", "noisy", "noisy"]


async def test_a_write_that_outlives_its_deadline_still_counts_against_the_cap(routing):
    slow = Slow()
    router = await routing.start(slow.tool(max_concurrency=1, timeout=0.5))
    await router.call("slow")
    await router.call("slow")
    slow.release.set()
    assert (await router.status("slow"), slow.most) == ("ok", 1)


async def test_a_sync_tool_that_blocks_all_its_threads_leaves_other_tools_theirs(routing):
    release, waiting = threading.Event(), []

    @tool(effect="read")
    def blocks():
        waiting.append(True)
        release.wait(60)

    router = await routing.start(blocks, echo())
    calls = asyncio.gather(*(router.status("blocks") for _ in range(80)))
    await eventually_async(lambda: len(waiting) == 32)
    assert await router.status("echo") == "ok"
    release.set()
    assert set(await calls) == {"ok"}


async def test_users_take_turns_at_the_threads_of_a_sync_tool(routing, monkeypatch):
    monkeypatch.setattr("hermes_tools._invoke.THREADS_PER_TOOL", 1)
    queues = []
    monkeypatch.setattr("hermes_tools._invoke.FairQueue", lambda slots: queues.append(FairQueue(slots)) or queues[-1])
    release, served = threading.Event(), []

    @tool
    def blocks(context: ToolContext):
        served.append(context.user)
        release.wait(60)

    router = await routing.start(blocks)
    calls = [asyncio.create_task(router.status("blocks", user="noisy")) for _ in range(5)]
    await eventually_async(lambda: queues[0].waiting == 4, "the backlog")
    calls.append(asyncio.create_task(router.status("blocks", user="quiet")))
    await eventually_async(lambda: queues[0].waiting == 5, "the other user's call")
    release.set()
    assert (set(await asyncio.gather(*calls)), served.index("quiet")) == ({"ok"}, 2)
