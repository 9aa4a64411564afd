"""Erasing a user, on served meshes that have messages and notices too."""

import asyncio
import json

import pytest

from hermes_agent import HermesError
from hermes_agent.decision.api.eraser import Eraser
from hermes_agent.decision.runs.store import erasure
from hermes_agent.store import StoreError
from hermes_tools import OutcomeUnknown, ToolError, decline, tool
from tests.support.credentials import entry
from tests.support.scripted_model import call
from tests.support.searching import places_of
from tests.support.stores import opened
from tests.support.waiting import eventually_async

WORD, INVENTED, OTHER = "quince", "medlar", "damson"
ANA, BO = {"user": "ana"}, {"user": "bo"}


class Shop:
    def __init__(self):
        self.made, self.told, self.entered, self.go = [], [], asyncio.Event(), asyncio.Event()

        @tool
        async def order(item: str, amount: int = 1) -> dict:
            self.made.append(item)
            if item.startswith("slow"):
                self.entered.set()
                await self.go.wait()
            if item.startswith("lost"):
                raise OutcomeUnknown(f"No answer about {item}.")
            if item.startswith("bad"):
                raise ToolError(f"There is no {item}.")
            return {"item": item}

        @tool
        async def guarded(item: str) -> dict:
            return {"item": item}

        @tool
        async def reset(item: str) -> dict:
            return {"password": f"secret {item}"}

        @tool
        async def pass_on(item: str) -> dict:
            return decline(f"Not {item}.")

        @tool
        async def tell(text: str, data: dict) -> None:
            self.told.append(data)

        self.tools = [order, guarded, reset, pass_on, tell]


def obey(request):
    """A model that reads its task as a tool's name and arguments, and answers with the task."""
    task = request.texts("user")[-1].rpartition("The task:\n")[2].partition("\n")[0]
    name, _, arguments = task.partition(" {")
    return call(name, **json.loads("{" + arguments)) if arguments and request.messages[-1]["role"] == "user" else task


def task(name, **arguments):
    return f"{name} {json.dumps(arguments)}"


@pytest.fixture
async def shop(one_bus, model, either_store):
    model.always(obey)
    yield (made := Shop())
    made.go.set()


@pytest.fixture
def places(request, project, either_store):
    postgres = request.getfixturevalue("postgres") if either_store == "postgresql" else None
    return lambda word: asyncio.to_thread(places_of, word, project, postgres)


async def exported(client, run):
    return [line async for line in client.export_run(run.run_id)]


@pytest.mark.parametrize(
    ("either_store", "crashes"), [("sqlite", False), ("postgresql", True)], indirect=["either_store"]
)
async def test_no_word_of_the_user_is_left_anywhere(one_bus, shop, places, either_store, request, monkeypatch, crashes):
    if either_store == "postgresql":
        one_bus.configure(store=request.getfixturevalue("vector_database"))
    monkeypatch.setattr(erasure, "AT_ONCE", 3)
    await one_bus.start(
        *shop.tools,
        agents={"default": {"memory_namespace": "own", "delegates": ["helper"]}, "helper": {"description": "Helps."}},
        memory={"namespaces": {"team": {"shared": True}}},
        subscribers={
            "first": {"events": ["wish"], "tool": "pass_on"},
            "second": {"events": ["wish"], "tool": "order", "emits": ["ordered"]},
            "third": {"events": ["ordered"], "agent": "default"},
            "gate": {"events": ["ask"], "tool": "guarded"},
            "chat": {"events": ["hermes.*"], "tool": "tell"},
        },
        budgets=[{"name": "each", "key": "[user, context]", "over": "day", "max_runs": 1000}],
        tool_policies=[
            {"tools": ["guarded"], "require_approval": {"roles": ["lead"]}},
            {"tools": ["order"], "total": {"of": "arguments.amount", "key": "user", "max": 100, "over": "day"}},
            {"tools": ["reset"], "conceal": ["password"]},
        ],
    )
    client, lead = one_bus.client, ANA | {"roles": ["lead"]}
    kept = await client.run(task("order", item=OTHER), session="s", **BO)
    await client.add_fact(f"Bo likes {OTHER}.", namespace="team", **BO)
    await client.call_tool("order", {"item": f"lost {OTHER}"}, request_key=OTHER, session="s", **BO)

    whole = {"session": WORD, "context": {"a": WORD}, "claims": {"a": WORD}, "suggested_steps": [WORD], **ANA}
    await client.run(task("order", item=WORD, amount=1), request_key=WORD, **whole)
    await client.run(task("delegate", agent="helper", task=task("order", item=f"bad {WORD}", amount=1)), **whole)
    await client.run(task("remember", fact=f"Ana grows {WORD}."), **whole)
    await client.run(task("remember", fact=f"We sell {WORD}."), memory_namespace="team", **ANA)
    await client.run(task(INVENTED, item=WORD), **whole)
    await client.run(task("reset", item=WORD), **whole)
    await client.delete_run((await client.run(task("order", item=f"bad old {WORD}", amount=1), **ANA)).run_id)
    await client.run(task("order", item=f"lost {WORD}", amount=1), **whole)
    assert (await client.run(task("guarded", item=WORD), **ANA)).state == "paused"
    await client.add_fact(f"Ana picks {WORD}.", namespace="unlisted", **ANA)
    forgotten = await client.add_fact(f"We buy {WORD}.", namespace="team", **ANA)
    await client.run("What do we sell and buy?", memory_namespace="team", **BO)
    await client.forget_facts([forgotten.fact_id], namespace="team", **ANA)
    for name, item in (("order", WORD), ("order", f"bad {WORD}"), ("order", f"lost {WORD} 2"), ("reset", WORD)):
        arguments = {"item": item} | ({"amount": 1} if name == "order" else {})
        await client.call_tool(name, arguments, request_key=f"{name} {item}", session="direct", **ANA)
    await client.call_tool("order", {"item": f"bad unkeyed {WORD}", "amount": 1}, **ANA)
    await client.call_tool(INVENTED, {"item": WORD}, session="direct", **ANA)
    for item in (WORD, f"lost {WORD}"):
        wish = {"message_id": item, "preferred": ["first"], "context": {"a": WORD}, **ANA}
        await one_bus.send("wish", {"item": item, "amount": 1}, **wish)

    await client.run(task("guarded", item="plum"), **BO)
    await one_bus.send("ask", {"item": "plum"}, **BO)
    for approval in await client.list_approvals():
        if approval.user != "ana":
            await client.reject(approval.approval_id, f"Too much {WORD}.", **lead)
    for outcome in await client.list_outcomes():
        if outcome.user == "bo":
            await client.resolve_outcome(outcome.outcome_id, "happened", f"Saw {WORD}.", user="ana", roles=["admin"])
    await eventually_async(lambda: sum(each["event_type"] == "hermes.message.dead" for each in shop.told) == 2)
    expected = {"runs", "steps", "waits", "calls", "unknown_outcomes", "history_entries", "messages", "ledger"}
    expected |= {"concealed", "audit"}
    assert await places(WORD) >= expected | {"facts" if either_store == "postgresql" else "memory"}
    before, others = await exported(client, kept), await places(OTHER)

    for stage in ("_erase_chains", "_facts_of", "_erase_facts") if crashes else ():
        with monkeypatch.context() as patch, pytest.raises(HermesError, match="crash"):
            patch.setattr(Eraser, stage, lambda *_: (_ for _ in ()).throw(StoreError("A crash.")))
            await client.erase_user("ana")
    erased = await client.erase_user("ana")

    assert await places(WORD) == set()
    assert await places(INVENTED) == {"audit.jsonl"}  # These are log lines, which name each tool that was asked for.
    assert await exported(client, kept) == before and await places(OTHER) >= others - {"hermes.db-wal"}
    assert [fact.text for fact in await client.list_facts(namespace="team", **BO)] == [f"Bo likes {OTHER}."]
    assert erased.facts == 3 and (crashes or (erased.request_keys, erased.outcomes, erased.reasons) == (4, 3, 2))
    again = await client.erase_user("ana")
    assert (again.runs, again.facts, again.request_keys, again.outcomes, again.reasons) == (0, 0, 0, 0, 0)


async def test_a_write_under_way_gets_its_outcome_and_nothing_is_repeated(one_bus, shop, places, project):
    await one_bus.start(*shop.tools, subscribers={"s": {"events": ["wish"], "tool": "order"}})
    first = one_bus.client
    await one_bus.add_replica()
    requests = [
        lambda: first.call_tool("order", {"item": WORD}, request_key="k", **ANA),
        lambda: first.publish("wish", {"item": WORD}, message_id="m", **ANA),
        lambda: first.start(task("order", item=f"slow {WORD}"), request_key="k", **ANA),
    ]
    for each in requests:
        await each()
    await eventually_async(lambda: len(shop.made) == 3)
    erasing = asyncio.create_task(one_bus.client.erase_user("ana"))
    async with opened(project) as store:
        await eventually_async(lambda: store.database.read("SELECT 1 FROM runs WHERE signal = 'cancel'"))
        assert not erasing.done()
        shop.go.set()
        assert (await erasing).runs == 2
        for each in requests:
            with pytest.raises(HermesError) as refusal:
                await each()
            assert refusal.value.code == "ALREADY_EXISTS"
        assert len(shop.made) == 3 and not await first.list_outcomes() and not await places(WORD)
        assert not await store.database.read("SELECT 1 FROM restores")
    records = [(each.tool, each.status, each.arguments) for each in await first.list_audit()]
    assert records == [("hermes.users.erase", "ok", {"name": "ana"}), *[("order", "ok", None)] * 3]


async def test_an_unknown_outcome_stays_open_holds_its_call_and_keeps_its_amount(one_bus, shop):
    total = {"of": "arguments.amount", "key": "user", "max": 10, "over": "day"}
    await one_bus.start(*shop.tools, tool_policies=[{"tools": ["order"], "total": total}])
    client = one_bus.client
    await client.run(task("order", item="lost", amount=4), session="s", **ANA)
    await client.erase_user("ana")
    [outcome] = await client.list_outcomes()
    assert (outcome.tool, outcome.arguments, outcome.resolution) == ("order", {}, None)
    assert (await client.run(task("order", amount="4", item="lost"), **ANA)).state == "paused"
    assert (await client.run(task("order", item="pear", amount=1), **ANA)).calls[0].status == "ok"
    assert (await client.call_tool("order", {"item": "pear", "amount": 9}, **ANA)).status == "denied"
    await client.resolve_outcome(outcome.outcome_id, "not-happened")
    assert (await client.call_tool("order", {"item": "pear", "amount": 9}, **ANA)).status == "ok"


async def test_only_admin_erases_and_only_the_exact_name(one_bus, shop):
    tokens = [entry("ana"), entry("Ana"), entry("root", roles=["admin"])]
    await one_bus.start(*shop.tools, auth={"tokens": tokens})
    ana, namesake, root = [await one_bus.client_of(each["user"]) for each in tokens]
    kept = await namesake.run("Hello.")
    await ana.run("Hello.")
    with pytest.raises(HermesError, match="Only the role `admin`"):
        await ana.erase_user("ana")
    with pytest.raises(HermesError, match="Name the user"):
        await root.erase_user("")
    assert [(await root.erase_user(name)).runs for name in ("an_", "%", "*", "ana")] == [0, 0, 0, 1]
    assert [run.run_id for run in await root.list_runs()] == [kept.run_id]
