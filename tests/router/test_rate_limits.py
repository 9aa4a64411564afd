import asyncio

from tests.support.routing import echo
from tests.support.waiting import eventually_async


def limit(rate, **more):
    return {"tools": ["echo"], "rate_limit": {"rate": rate, **more}}


async def test_two_routers_hold_one_limit_through_valkey(routing, valkey):
    await routing.serve(echo())
    config = {"rate_limit_store": valkey.url, "tool_policies": [limit("25/hour")]}
    routers = [await routing.start(**config), await routing.start(**config)]
    statuses = await asyncio.gather(*(router.status("echo") for _ in range(50) for router in routers))
    assert sorted(statuses) == ["ok"] * 25 + ["rate_limited"] * 75


async def test_calls_that_race_for_one_shared_limit_use_none_of_another(routing, valkey):
    await routing.serve(echo())
    config = {"rate_limit_store": valkey.url, "tool_policies": [limit("30/hour"), limit("1/hour", per="user")]}
    routers = [await routing.start(**config), await routing.start(**config)]
    racing = await asyncio.gather(*(router.status("echo") for _ in range(10) for router in routers))
    others = [await routers[0].status("echo", user=f"user-{number}") for number in range(30)]
    assert (racing.count("ok"), others.count("ok")) == (1, 29)


async def test_while_the_shared_store_is_away_only_limited_tools_are_refused(routing, valkey):
    router = await routing.start(echo(), echo("free"), rate_limit_store=valkey.url, tool_policies=[limit("9/hour")])
    assert await router.status("echo") == "ok"
    valkey.stop()
    assert (await router.status("echo"), await router.status("free")) == ("unavailable", "ok")
    assert "`rate_limit_store` does not answer" in await router.problems()
    valkey.start()

    async def back():
        return await router.status("echo") == "ok"

    await eventually_async(back)


async def test_with_wait_calls_queue_for_their_turn(routing):
    router = await routing.start(echo(), tool_policies=[limit("2/second", wait="1m")])
    assert await asyncio.gather(*(router.status("echo") for _ in range(5))) == ["ok"] * 5


async def test_a_call_does_not_wait_for_a_slot_that_would_come_too_late(routing):
    router = await routing.start(
        echo(), tool_policies=[limit("1/hour", wait="30m"), limit("1/minute", wait="5m", per="user")]
    )
    assert await router.status("echo") == "ok"
    assert "Retry in 3" in (await router.call("echo")).error
    router = await routing.start(tool_policies=[limit("1/minute", wait="5m")])
    assert [await router.status("echo", start_within=5) for _ in range(2)] == ["ok", "rate_limited"]


async def test_the_queue_is_bounded(routing, monkeypatch):
    monkeypatch.setattr("hermes_agent.router.rate_limits.QUEUED_PER_BUCKET", 2)
    router = await routing.start(echo(), tool_policies=[limit("1/minute", wait="1h")])
    assert await router.status("echo") == "ok"
    calls = [asyncio.create_task(router.status("echo")) for _ in range(3)]
    done, queued = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    assert [call.result() for call in done] == ["rate_limited"]
    for call in queued:
        call.cancel()


async def test_a_call_that_has_waited_meets_the_policy_of_that_moment(routing, project, monkeypatch):
    monkeypatch.setattr("hermes_agent.config.watching.POLL_SECONDS", 0.02)
    router = await routing.start(echo(), tool_policies=[limit("1/second", wait="1m")])
    calls = asyncio.gather(*(router.status("echo") for _ in range(20)))
    await eventually_async(lambda: router.router._rate_limits._waiting.total() >= 15)
    project.configure(default_policy="deny")
    assert (await calls).count("denied") >= 10


async def test_a_call_is_refused_at_once_if_those_ahead_would_use_up_its_wait(routing):
    router = await routing.start(echo(), tool_policies=[limit("1/minute", wait="150s")])
    assert await router.status("echo") == "ok"
    waiting = router.router._rate_limits._waiting
    queued = [asyncio.create_task(router.status("echo")) for _ in range(3)]
    await eventually_async(lambda: waiting.total() == 3)
    assert await router.status("echo") == "rate_limited"
    assert not any(call.done() for call in queued)
    for call in queued:
        call.cancel()


async def test_a_call_that_waits_for_its_users_limit_holds_up_no_other_user(routing):
    rules = [limit("1/second", wait="20s"), limit("1/minute", wait="5m", per="user")]
    router = await routing.start(echo(), tool_policies=rules)
    assert await router.status("echo", user="bo") == "ok"
    calls = [asyncio.create_task(router.status("echo")) for _ in range(2)]
    done, (queued,) = await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
    assert [call.result() for call in done] == ["ok"]
    assert await router.status("echo", user="cy") == "ok"
    assert not queued.done()
    queued.cancel()
