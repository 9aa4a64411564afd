import asyncio
import time

import pytest

from hermes_agent.client import HermesError
from hermes_agent.store.amounts import Window
from hermes_tools import tool
from tests.decision.triggers.test_schedules import EVERY_SECOND, noted
from tests.support.credentials import MESH, entry
from tests.support.scripted_model import call
from tests.support.waiting import eventually_async


async def reloaded(bus, budget):
    bus.configure(budgets=[budget])

    async def check():
        return [each.max for each in await bus.client.list_budgets()] == [*map(budget.get, maxima)]

    maxima = [key for key in budget if key.startswith("max_")]
    await eventually_async(check)


async def test_messages_wait_for_room_and_use_no_try(bus, model, desk, monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.triggers.results.MOST_RECHECK_SECONDS", 0.02)
    budget = {"name": "all", "over": "1d", "max_tokens": 15}
    model.script(call("note", n=1))
    model.always("Done.")
    await bus.start(subscribers={"s": {"events": ["a"], "agent": "default"}}, budgets=[budget])
    waiting = [(await bus.send("a"))[0] for _ in range(2)]
    assert all(each.state == "queued" and "`all`" in each.reason for each in waiting)
    await asyncio.sleep(0.2)  # Ordinary tries would be used up by now.
    await reloaded(bus, budget | {"max_tokens": 1000})

    async def are_done():
        return [(await bus.settled(each))[0].state for each in waiting] == ["done", "done"]

    await eventually_async(are_done)
    assert desk.seen == [("s", 1)] and len(model.requests) == 3


async def test_a_firing_without_room_is_skipped(one_bus, model):
    await one_bus.start(schedules={"s": EVERY_SECOND}, budgets=[{"name": "none", "max_runs": 0}])
    await noted(one_bus, "The budget `none`")
    assert not model.requests


async def test_one_notice_for_a_count_until_it_has_had_room(one_bus, either_store, model):
    @tool
    async def tell(text: str, data: dict) -> None:
        pass

    async def told():
        found = await one_bus.client.list_events(event_type="hermes.budget.low")
        return [[each.payload["data"][key] for key in ("budget", "key", "max")] for each in found if each.subscriber]

    async def run(clients):
        await asyncio.gather(*(each.run("Go.", user="ana") for each in clients), return_exceptions=True)

    budget = {"name": "each", "key": "user", "over": "1d", "max_runs": 5}
    model.always("Done.")
    await one_bus.start(tell, subscribers={"t": {"events": ["hermes.budget.low"], "tool": "tell"}}, budgets=[budget])
    first = one_bus.client
    await one_bus.add_replica()
    await run([first] * 3)
    assert await told() == []
    await run([first, one_bus.client] * 3)
    assert await told() == [["each", "ana", 5]]
    await reloaded(one_bus, budget | {"max_runs": 10})
    await run([one_bus.client] * 3)
    assert await told() == [["each", "ana", 10], ["each", "ana", 5]]


async def test_a_new_period_has_a_notice_of_its_own(one_bus, either_store, model, monkeypatch):
    @tool
    async def tell(text: str, data: dict) -> None:
        pass

    async def notices_after_a_run():
        await one_bus.client.run("Go.")
        return sum(bool(each.subscriber) for each in await one_bus.client.list_events(event_type="hermes.budget.low"))

    model.always("Done.")
    budget = {"name": "daily", "over": "day", "max_runs": 1}
    await one_bus.start(tell, subscribers={"t": {"events": ["hermes.budget.low"], "tool": "tell"}}, budgets=[budget])
    assert await notices_after_a_run() == 1
    midnight = time.time()
    monkeypatch.setattr(Window, "at", lambda *_: Window(since=midnight, until=midnight + 86400))
    assert await notices_after_a_run() == 2


async def test_prices_and_a_budget_of_cost_may_come_in_one_reload(one_bus, model, project):
    model.always("Done.")
    await one_bus.start()
    project.use_model(model, prices={"input": 1000, "output": 2000})
    await reloaded(one_bus, {"name": "cost", "max_cost": 1})
    assert (await one_bus.client.run("Go.")).cost == (await one_bus.client.list_budgets())[0].used == 0.02


async def test_only_an_admin_sees_the_count_of_any_key(one_bus):
    auth = {"mesh_token": MESH, "tokens": [entry("ana"), entry("boss", roles=["admin"])]}
    await one_bus.start(auth=auth, budgets=[{"name": "each", "key": "user", "max_runs": 1}])
    ana, boss = await one_bus.client_of("ana"), await one_bus.client_of("boss")
    assert await ana.list_budgets() == await boss.list_budgets(key="ana")
    with pytest.raises(HermesError, match="admin"):
        await ana.list_budgets(key="boss")
