"""What each publisher may send and read, and whose a message's id is."""

import pytest

from hermes_agent import HermesError
from tests.support.credentials import MESH, entry

BACKEND = {"act_as": {"users": ["customer-*"], "roles": ["customer"]}}
TOKENS = [
    entry("ana"),
    entry("shop", roles=["seller"], **BACKEND),
    entry("crm", roles=["seller"], **BACKEND),
    entry("aud", roles=["audit"]),
    entry("op", roles=["admin"]),
]


def on(*events, tool="note", **more):
    return {"events": list(events), "tool": tool, **more}


@pytest.fixture
def start(one_bus):
    """Gives a client for each user."""

    async def started(types, **subscribers):
        auth = {"tokens": TOKENS, "mesh_token": MESH}
        await one_bus.start(auth=auth, subscribers=subscribers, events={"types": types})
        return {each["user"]: await one_bus.client_of(each["user"]) for each in TOKENS}

    return started


async def send(client, event_type, payload=None, **options):
    who = {name: options[name] for name in ("user", "roles") if name in options}
    return await client.get_events((await client.publish(event_type, payload, **options)).message_id, wait=True, **who)


async def test_a_type_needs_an_entry_that_opens_it_or_admin(start, desk):
    types = {"open": {}, "sold": {"allow_roles": ["seller"]}, "w*": {"consumer_roles": ["audit"]}, "hermes.*": {}}
    clients = await start(types, s=on("open", "sold", "watched", "unlisted", "hermes.schedule.failed"))
    for user, event_type, options in [
        ("ana", "unlisted", {}),
        ("ana", "unlisted", {"preferred": ["s"], "broadcast": True}),
        ("ana", "sold", {}),
        ("aud", "watched", {}),
        ("shop", "sold", {"user": "customer-1", "roles": ["customer"]}),
    ]:
        with pytest.raises(HermesError, match=rf"may not publish `{event_type}`.*`events.types`"):
            await clients[user].publish(event_type, **options)
    for user in ("ana", "op"):
        with pytest.raises(HermesError, match="Hermes's own"):
            await clients[user].publish("hermes.schedule.failed")
    assert await clients["op"].list_events() == []
    for n, (user, event_type) in enumerate([("ana", "open"), ("shop", "sold"), ("op", "unlisted"), ("op", "watched")]):
        await send(clients[user], event_type, {"n": n})
    assert desk.seen == [("s", n) for n in range(4)]


async def test_preferring_a_subscriber_does_not_reach_one_that_takes_other_types(start, desk):
    clients = await start({"open": {}}, plain=on("open"), payer=on("invoice.due", tags=["pay"]))
    await send(clients["ana"], "open", preferred=["payer"], tags=["pay"])
    assert desk.seen == [("plain", 0)]


async def test_a_message_with_no_type_reaches_only_what_its_publisher_could_reach_by_type(start, desk):
    about = {"description": "Refund payments."}
    clients = await start(
        {"ask.*": {"allow_users": ["ana", "shop"]}, "help.new": {}, "": {"allow_users": ["ana", "op"]}},
        asked=on("ask.*", **about),
        untyped=on(**about),
        wider=on("help.*", **about),
        both=on("ask.me", "invoice.due", **about),
        alerts=on("hermes.schedule.failed", **about),
    )
    text = {"text": "Refund payments."}
    assert set((await clients["ana"].publish(None, text, preferred=["both"])).scores) == {"asked", "untyped"}
    assert set((await clients["op"].publish(None, text)).scores) == {"untyped", "wider"}
    with pytest.raises(HermesError, match="may not publish a message with no type"):
        await clients["shop"].publish(None, text)


async def test_a_replay_lends_a_message_with_no_type_none_of_the_operators_rights(start, desk):
    clients = await start(
        {"ask": {"allow_roles": ["seller"]}},
        weather=on("ask", description="Forecast the weather."),
        payer=on(description="Refund payments."),
    )
    with pytest.raises(HermesError, match=r"no type.*`events.types`"):
        await clients["ana"].publish(None, {"text": "Refund payments."})
    sent = await clients["shop"].publish(None, {"text": "Refund payments."})
    again = await clients["op"].replay(sent.message_id)
    assert (sent.state, again.state, set(again.scores), desk.seen) == ("unclaimed", "unclaimed", {"weather"}, [])


async def test_a_publisher_follows_its_chain_but_reads_only_the_types_that_are_open_to_it(start):
    clients = await start(
        {"asked": {}, "answered": {"allow_users": ["ana"]}, "private": {"consumer_roles": ["audit"]}},
        first=on("asked", emits=["private"]),
        picky=on("private", tool="refuse"),
        second=on("private", emits=["answered"], weight=0),
    )
    ana, hidden = clients["ana"], [{"n": 1}, None, {"n": 3}]
    chain = await send(ana, "asked", {"n": 1})
    assert [each.state for each in chain] == ["done", "done", "unclaimed"]
    assert [each.payload for each in chain] == hidden
    assert chain[1].passed == [{"subscriber": "picky", "reason": ""}]
    assert [each.payload for each in await ana.list_events()] == hidden[::-1]
    assert (await ana.get_events(chain[1].message_id))[0].payload is None
    assert (await ana.publish("asked", message_id=chain[0].message_id)).payload == {"n": 1}
    with pytest.raises(HermesError, match="Hermes has used that message id"):
        await ana.publish("asked", message_id=chain[1].message_id)
    assert [each.event_type async for each in ana.consume("*", stored_only=True)] == ["asked", "answered"]
    assert [each.payload async for each in clients["aud"].consume("*", stored_only=True)] == [{"n": 2}]
    assert [each.payload["n"] for each in await clients["op"].get_events(chain[0].message_id)] == [1, 2, 3]


@pytest.mark.parametrize("target", [{"agent": "default"}, {"team": "desk"}])
async def test_a_subscribers_memory_shows_nobody_the_message_of_another(either_store, one_bus, start, model, target):
    one_bus.configure(agents={"default": {"memory_namespace": "desk"}}, teams={"desk": {"steps": [{}]}})
    clients = await start({"*": {}}, s={"events": ["asked"], "user": "aud", "emits": ["answered"], **target})
    model.always("Done.")
    await clients["aud"].run("Plan the audit.")
    await send(clients["ana"], "asked", {"text": "What is my salary?"})
    await send(clients["shop"], "asked", {"text": "What is new?"})
    [task] = model.requests[-1].texts("user")
    assert "What is new?" in task and "salary" not in task and "audit" not in task
    await clients["aud"].run("Go on.")
    [task] = model.requests[-1].texts("user")
    assert "Plan the audit." in task and "salary" not in task


async def test_an_id_that_comes_again_with_another_type_is_refused(start, desk):
    ana = (await start({"*": {}}, s=on("order.*")))["ana"]
    await send(ana, "order.created", {"n": 1}, message_id="7")
    with pytest.raises(HermesError, match="another type") as caught:
        await ana.publish("order.paid", {"n": 1}, message_id="7")
    assert caught.value.code == "ALREADY_EXISTS"
    assert (await ana.publish("order.created", {"n": 2}, message_id="7")).payload == {"n": 1}
    assert desk.seen == [("s", 1)]


async def test_an_empty_user_does_not_stand_for_the_caller(start):
    with pytest.raises(HermesError, match="`user` is empty"):
        await (await start({"*": {}}))["shop"].publish("a", user="")


async def test_each_publisher_has_its_own_ids_and_chains(either_store, start, desk):
    clients = await start({"*": {}}, s=on("a", emits=["b"]), t=on("a"))
    chains = {
        user: await send(clients[user], "a", {"n": n}, message_id="1", broadcast=True)
        for n, user in enumerate(["shop", "crm", "crm"])
    }
    assert sorted(desk.seen) == [("s", 0), ("s", 1), ("t", 0), ("t", 1)]
    for user, chain in chains.items():
        assert [each.publisher for each in chain] == [user] * 4
        assert [each.cause_id for each in chain[:3]] == [None, "1", "1"]
        assert await clients["op"].get_events("1", publisher=user) == chain
    with pytest.raises(HermesError, match="There is no message"):
        await clients["shop"].get_events("1", publisher="crm")
    with pytest.raises(HermesError, match="There is no message"):
        await clients["ana"].get_events("1")


async def test_a_replay_takes_the_message_of_the_publisher_that_is_named(start):
    clients = await start({"*": {}})
    for user in ("shop", "crm"):
        await clients[user].publish("a", message_id="1")
    with pytest.raises(HermesError, match=r"Several publishers .* crm, shop\. Name one"):
        await clients["op"].replay("1")
    assert (await clients["op"].replay("1", publisher="shop")).publisher == "shop"


async def test_a_backend_has_each_users_ids_and_is_told_if_another_has_used_one(start, desk):
    clients = await start({"a": {"allow_roles": ["customer"]}}, s=on("a"))
    for backend, user, n in [("shop", 1, 1), ("shop", 2, 2), ("shop", 1, 3), ("crm", 1, 1)]:
        await send(clients[backend], "a", {"n": n}, message_id="1", user=f"customer-{user}", roles=["customer"])
    with pytest.raises(HermesError, match="Another caller has used that message id for user `customer-1`"):
        await clients["crm"].publish("a", {"n": 4}, message_id="1", user="customer-1", roles=["customer"])
    assert desk.seen == [("s", 1), ("s", 2)]
