"""Rules that read from a tool before they judge."""

import asyncio
import logging
import threading

import pytest

from hermes_agent.config import Config, ConfigError
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.router import lookups
from hermes_agent.router.policy.cel.expression import Expression
from hermes_agent.router.policy.rules import compile_rules
from hermes_tools import ToolContext, ToolError, tool

ORDER = {"order": {"tool": "get_order", "arguments": {"id": "arguments.id"}}}
OWN = {"tools": ["refund"], "lookup": ORDER, "when": "lookup.order.owner == user"}


class Shop:
    def __init__(self, **refund_options):
        self.orders = {"A": {"owner": "ana", "refunded": False}, "B": {"owner": "bo", "refunded": False}}
        self.reads, self.refunds = [], []
        self.has_begun, self.may_end = asyncio.Event(), asyncio.Event()
        self.may_end.set()

        @tool(effect="read", description="")
        async def get_order(id: str, context: ToolContext):
            self.reads.append((id, context.user, context.context))
            if id == "slow":
                await asyncio.Event().wait()
            if id not in self.orders:
                raise ToolError("The tool's own words.")
            return self.orders[id]

        @tool(effect="read", description="")
        def get_customer(name: str):
            return {"blocked": name == "bo"}

        @tool(description="", **refund_options)
        async def refund(id: str):
            self.has_begun.set()
            await self.may_end.wait()
            self.refunds.append(id)
            self.orders.get(id, {})["refunded"] = True

        self.tools = [get_order, get_customer, refund]


@pytest.fixture
def shop():
    return Shop()


async def test_a_lookup_is_made_as_the_user_past_their_rights_and_limits(routing, shop, caplog):
    caplog.set_level(logging.INFO, "hermes.audit")
    closed = {"tools": ["get_order"], "allow_users": [], "rate_limit": {"rate": "1/day"}}
    router = await routing.start(*shop.tools, tool_policies=[{"name": "own", **OWN}, closed])
    assert [await router.status("refund", {"id": each}, context={"shop": 7}) for each in "AB"] == ["ok", "denied"]
    assert shop.reads == [("A", "ana", {"shop": 7}), ("B", "ana", {"shop": 7})] and shop.refunds == ["A"]
    assert await router.status("get_order", {"id": "A"}) == "denied"
    records = [record.fields for record in caplog.records if record.name == "hermes.audit"]
    assert [(each["tool"], each["rule"], each["outcome"]) for each in records[2:4]] == [
        ("get_order", "own", "lookup"),
        ("refund", "own", "denied"),
    ]


async def test_one_lookup_uses_another_and_rules_share_the_same_one(routing, shop):
    chain = {"customer": {"tool": "get_customer", "arguments": {"name": "lookup.order.owner"}}, **ORDER}
    rules = [OWN, {"tools": ["refund"], "lookup": chain, "when": "!lookup.customer.blocked"}]
    router = await routing.start(*shop.tools, tool_policies=rules)
    assert await router.status("refund", {"id": "A"}) == "ok"
    assert await router.status("refund", {"id": "B"}, user="bo") == "denied"
    assert [read[0] for read in shop.reads] == ["A", "B"]


async def test_no_lookup_is_made_for_a_call_that_is_denied_without_it(routing, shop):
    rules = [OWN, {"tools": ["refund"], "arguments": {"id": {"pattern": "[A-Z]"}}, "allow_users": ["ana"]}]
    router = await routing.start(*shop.tools, tool_policies=rules)
    assert await router.status("refund", {"id": "../admin"}) == "denied"
    assert await router.status("refund", {"id": "B"}, user="bo") == "denied"
    assert [each.verdict for each in (await router.explain("refund", {"id": "../admin"})).rules] == ["skipped", "deny"]
    assert shop.reads == []


@pytest.mark.parametrize(
    ("when", "status"),
    [
        ("lookup.order.owner != 'eve'", "denied"),
        ("!has(lookup.order.blocked)", "denied"),
        ("!has(lookup.order)", "denied"),
        ("!('order' in lookup)", "denied"),
        ("lookup.order == null", "denied"),
        ("lookup.all(name, false)", "denied"),
        ("lookup.order.owner == user || user == 'ana'", "ok"),
    ],
)
async def test_a_failed_lookup_lets_no_call_through_by_itself(routing, shop, when, status):
    router = await routing.start(*shop.tools, tool_policies=[{**OWN, "when": when}])
    answer = await router.call("refund", {"id": "missing"})
    assert answer.status == status and "own words" not in answer.error


async def test_with_a_message_a_missing_record_looks_like_anothers(routing, shop):
    router = await routing.start(*shop.tools, tool_policies=[{**OWN, "message": "Only your own."}])
    errors = {(await router.call("refund", {"id": each})).error for each in ("B", "missing")}
    assert errors == {"Policy denies this call: Only your own."}
    assert "bo" not in str(await router.explain("refund", {"id": "B"})).replace(str(routing.project.path), "")


async def test_a_lookup_past_a_limit_fails(routing, shop, monkeypatch):
    shop.orders["large"] = {"owner": "ana", "notes": "x" * lookups.MAX_RESULT_BYTES}
    router = await routing.start(*shop.tools, tool_policies=[OWN])
    assert "gave more than 1,048,576 bytes" in (await router.call("refund", {"id": "large"})).error
    monkeypatch.setattr(lookups, "SECONDS", 0.05)
    assert "ended as `timeout`" in (await router.call("refund", {"id": "slow"})).error
    monkeypatch.setattr(lookups, "MAX_PER_CALL", 0)
    assert "past the limit of 0" in (await router.call("refund", {"id": "A"})).error
    assert shop.refunds == []


async def test_a_call_is_to_be_tried_again_while_its_lookups_server_is_away(routing, shop):
    reads = await routing.serve(shop.tools[0], name="reads")
    router = await routing.start(shop.tools[2], tool_policies=[{**OWN, "otherwise": "ask"}])
    await reads.__aexit__(None, None, None)
    answer = await router.call("refund", {"id": "A"}, run_id="run")
    assert (answer.status, answer.try_again, shop.refunds) == ("unavailable", True, [])


async def test_a_lookup_is_made_again_after_a_wait_for_a_rate_limit(routing, shop):
    rule = {**OWN, "rate_limit": {"rate": "1/second", "wait": "20s"}}
    router = await routing.start(*shop.tools, tool_policies=[rule])
    assert await router.status("refund", {"id": "A"}) == "ok"
    waiting = asyncio.create_task(router.status("refund", {"id": "A"}))
    while len(shop.reads) < 2:
        await asyncio.sleep(0.005)
    shop.orders["A"] = {"owner": "bo"}
    assert (await waiting, shop.refunds) == ("denied", ["A"])


async def test_a_lookup_is_made_again_after_a_wait_for_a_slot(routing):
    shop = Shop(max_concurrency=1)
    shop.may_end.clear()
    router = await routing.start(*shop.tools, tool_policies=[{**OWN, "when": "!lookup.order.refunded"}])
    first = asyncio.create_task(router.status("refund", {"id": "A"}))
    await shop.has_begun.wait()
    others = [asyncio.create_task(router.status("refund", {"id": each})) for each in "AAB"]
    while routing.executor._queues._waiting() < len(others):
        await asyncio.sleep(0.005)
    shop.may_end.set()
    assert await asyncio.gather(first, *others) == ["ok", "denied", "denied", "ok"]
    assert shop.refunds == ["A", "B"]


@pytest.mark.parametrize(
    ("lookup", "words"),
    [
        ({"tool": "refund", "arguments": {"id": "user"}}, "is not a `read` tool"),
        ({"tool": "get_ordr", "arguments": {"id": "user"}}, "Did you mean `get_order`?"),
        ({"tool": "get_order"}, "needs the argument `id`"),
        ({"tool": "get_order", "arguments": {"id": "user", "idd": "user"}}, "has no argument `idd`, but has `id`"),
        ({"tool": "get_order", "arguments": {"id": "arguments.idd"}}, "names the argument `idd`"),
    ],
)
async def test_a_lookup_that_cannot_work_closes_its_tools(routing, shop, lookup, words):
    router = await routing.start(*shop.tools, tool_policies=[{**OWN, "lookup": {"order": lookup}, "when": "true"}])
    assert words in await router.problems()
    assert (await router.status("refund", {"id": "A"}), shop.refunds, shop.reads) == ("denied", [], [])


def using(name):
    return {"tool": "get_order", "arguments": {"id": f"lookup.{name}.id" if name else "user"}}


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"lookup": {"a": using("b"), "b": using("a")}}, "has a cycle: `a`, which uses `b`, which uses `a`"),
        ({"lookup": {"a": using("a")}}, "has a cycle"),
        ({"lookup": dict(zip("abcde", map(using, ["", *"abcd"]), strict=True))}, "a chain of 5 lookups"),
        ({"lookup": {name: using("") for name in "abcdefghi"}}, "at most 8"),
        ({"lookup": {"my-order": using("")}}, "letters, digits and _"),
        ({"lookup": ORDER, "when": "lookup.ordre.paid > 0"}, "uses `lookup.ordre`"),
    ],
)
def test_lookups_that_cannot_be_made_are_a_config_error(project, keys, words):
    project.configure(tool_policies=[{"tools": ["refund"], **keys}])
    with pytest.raises(ConfigError, match=words):
        compile_rules(Config(project.path))


async def test_a_value_may_be_a_list_or_a_mapping_of_expressions(routing, shop):
    asked = []

    @tool(effect="read", description="")
    def judge(call: dict):
        asked.append(call)
        return True

    lookup = {"judge": {"tool": "judge", "arguments": {"call": {"who": "user", 'a"b': ["arguments.id", 1, '"x"']}}}}
    total = {"max": 1, "key": ["user", "arguments.id"]}
    rule = {"tools": ["refund"], "lookup": lookup, "when": "lookup.judge", "total": total}
    router = await routing.start(*shop.tools, judge, tool_policies=[rule])
    assert [await router.status("refund", {"id": each}) for each in "ABA"] == ["ok", "ok", "denied"]
    assert asked[0] == {"who": "ana", 'a"b': ["A", 1, "x"]}


@pytest.mark.parametrize("otherwise", ["deny", "ask"])
async def test_a_total_tells_nothing_of_an_order_for_which_a_lead_must_be_asked(routing, shop, otherwise):
    shop.orders["A"]["paid"] = shop.orders["B"]["paid"] = 4711
    rules = [{**OWN, "otherwise": {"ask": {"roles": ["lead"]}}}]
    for amount in (1, 5000):
        total = {"of": amount, "max": "lookup.order.paid"}
        rules.append({"tools": ["refund"], "lookup": ORDER, "total": total, "otherwise": otherwise})
    router = await routing.start(*shop.tools, tool_policies=rules)
    for order, is_told in (("A", True), ("B", False)):
        call = CallRequest(tool="refund", arguments_json=f'{{"id":"{order}"}}', context={"user": "ana"})
        explained = await router.link.call(router.stub.Explain, call)
        assert "over a total" in str(explained) and ("4711" in str(explained)) == is_told


@pytest.mark.parametrize(("items", "is_on_the_loop"), [(1, True), (9000, False)])
async def test_only_a_small_result_is_judged_on_the_event_loop(routing, shop, monkeypatch, items, is_on_the_loop):
    shop.orders["A"]["items"] = [{"price": 0}] * items
    threads, evaluate = set(), Expression._evaluate

    def noting(self, facts):
        if self.lookups:
            threads.add(threading.current_thread())
        return evaluate(self, facts)

    monkeypatch.setattr(Expression, "_evaluate", noting)
    chain = {"customer": {"tool": "get_customer", "arguments": {"name": "lookup.order.owner"}}, **ORDER}
    rule = OWN | {"lookup": chain, "total": {"max": "size(lookup.order.items)"}}
    router = await routing.start(*shop.tools, tool_policies=[rule])
    assert await router.status("refund", {"id": "A"}) == "ok"
    assert {each is threading.current_thread() for each in threads} == {is_on_the_loop}
