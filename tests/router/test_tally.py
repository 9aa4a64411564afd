"""`total`, from a rule in the config to the count in the store."""

import asyncio
import logging
from collections import Counter

import grpc
import pytest

from hermes_agent.config import Config, ConfigError
from hermes_agent.executor.ledger import Ledger
from hermes_agent.router.policy.rules import compile_rules
from hermes_agent.store import StoreError
from hermes_agent.store.ids import new_id
from hermes_agent.store.totals import Totals
from hermes_tools import OutcomeUnknown, ToolError, tool
from hermes_wire import keys
from hermes_wire.proto.v1 import tool_pb2
from tests.support.routing import ForeignServer, echo
from tests.support.scripted_model import call
from tests.support.waiting import eventually_async

AMOUNT = "arguments.amount"
FAULTS = {"declines": ToolError("No."), "crashes": KeyError("x"), "unknown": OutcomeUnknown("Who knows.")}


def spend(effect="write", made=None):
    """A tool that is named for its effect. Its tries end as the words of `ends` say, and then well."""
    tries = Counter()

    async def run(ends="", **arguments):
        tries[ends] += 1
        end = dict(enumerate(ends.split(), 1)).get(tries[ends])
        if end:
            raise FAULTS.get(end, TimeoutError())
        if made is not None:
            made.append(arguments)

    return tool(name=effect, description="", parameters={}, effect=effect)(run)


def rule(name="write", /, **total):
    return {"tools": [name], "total": {"of": AMOUNT, "max": 10, **total}}


async def statuses(router, *amounts, name="write", **arguments):
    return [await router.status(name, {"amount": amount, **arguments}) for amount in amounts]


async def left(router, name="write"):
    return (await router.explain(name, {"amount": 0})).rules[0].total_left


def fail_once(monkeypatch, kind, method, *, after_commit=False):
    real = getattr(kind, method)

    async def failing(*arguments):
        monkeypatch.setattr(kind, method, real)
        if after_commit:
            await real(*arguments)
        raise StoreError("The store is away.")

    monkeypatch.setattr(kind, method, failing)


@pytest.mark.parametrize("effect", ["write", "read"])
async def test_callers_that_contend_are_let_through_or_denied(either_store, routing, effect, caplog):
    caplog.set_level(logging.INFO, "hermes.audit")
    made, limit = [], {"tools": [effect], "rate_limit": {"rate": "30/hour"}}
    routers = [await routing.start(spend(effect, made), tool_policies=[rule(effect), limit]), await routing.start()]
    ended = await asyncio.gather(*(each.status(effect, {"amount": 3}) for each in routers * 12))
    assert (Counter(ended), len(made), await left(routers[0], effect)) == ({"ok": 3, "denied": 21}, 3, "1")
    assert await routing.executor._store.database.read("SELECT count(*) FROM charges") == [(3,)]
    audited = Counter(record.fields["outcome"] for record in caplog.records if record.name == "hermes.audit")
    assert (audited["allowed"] - audited["withdrawn"], audited["denied"]) == (3, 21)


async def test_only_so_many_amounts_wait_for_a_store_that_cannot_write(routing, monkeypatch):
    tries = []

    async def failing(_, attempt, *arguments):
        tries.append(attempt)
        raise StoreError("The disk is full.")

    async def is_back():
        return await statuses(router, 10, name="read") == ["ok"]

    router = await routing.start(spend("read"), tool_policies=[rule("read")])
    monkeypatch.setattr("hermes_agent.router.tally.MOST_GIVING_BACK", 2)
    monkeypatch.setattr("hermes_agent.router.tally.RETRY_SECONDS", 0.01)
    with monkeypatch.context() as patch:
        patch.setattr(Totals, "take", failing)
        patch.setattr(Totals, "give_back", failing)
        assert await statuses(router, *[1] * 5, name="read") == ["unavailable"] * 5
    assert len(set(tries)) == 2
    await eventually_async(is_back)


async def test_a_read_whose_caller_leaves_gives_its_amount_back(routing):
    entered = asyncio.Event()

    @tool(effect="read", description="")
    async def read(amount: int):
        entered.set()
        await asyncio.Event().wait()

    router = await routing.start(read, tool_policies=[rule("read")])
    calling = asyncio.create_task(router.call("read", {"amount": 4}))
    await entered.wait()
    assert await left(router, "read") == "6"
    calling.cancel()

    async def is_back():
        return await left(router, "read") == "10"

    await eventually_async(is_back)


async def test_only_a_call_that_may_have_had_its_effect_counts(either_store, routing):
    counted = {
        "write": {"declines": False, "crashes": False, "unknown": True, "times-out": True},
        "idempotent": {"declines": False, "crashes": False, "times-out declines": True, "times-out": True},
        "read": {"declines": False, "crashes": False, "times-out declines": False, "": True},
    }
    router = await routing.start(*map(spend, counted), tool_policies=[rule(name) for name in counted])
    for name, cases in counted.items():
        for ends, counts in cases.items():
            before = int(await left(router, name))
            await statuses(router, 1, name=name, ends=ends)
            assert before - int(await left(router, name)) == counts, (name, ends)


async def test_a_call_whose_key_the_tool_server_refuses_uses_nothing(routing):
    async def refuse(request, context):
        await context.abort(grpc.StatusCode.UNAUTHENTICATED, "Wrong key.", ((keys.SERVER, "foreign"),))

    await routing.add(ForeignServer([tool_pb2.Tool(name="put", effect=tool_pb2.EFFECT_IDEMPOTENT)], refuse))
    router = await routing.start(tool_policies=[rule("put")])
    assert (await statuses(router, 4, name="put"), await left(router, "put")) == (["unavailable"], "10")


async def test_an_amount_comes_back_though_the_store_fails_on_the_way(either_store, routing, monkeypatch):
    made = []
    router = await routing.start(spend("write", made), spend("read"), tool_policies=[rule(), rule("read")])
    fail_once(monkeypatch, Ledger, "enter", after_commit=True)
    assert (await router.call("write", {"amount": 10}, attempt=(attempt := new_id()))).try_again
    assert (await router.call("write", {"amount": 10}, attempt=attempt)).try_again
    fail_once(monkeypatch, Ledger, "give_back")
    assert await statuses(router, 10, ends="declines") == ["error"]
    monkeypatch.setattr("hermes_agent.router.tally.RETRY_SECONDS", 0)
    fail_once(monkeypatch, Totals, "give_back")
    assert await statuses(router, 10, name="read", ends="declines") == ["error"]
    assert (await left(router), await left(router, "read"), made) == ("10", "10", [])
    fail_once(monkeypatch, Totals, "usage")
    assert (await router.call("write", {"amount": 1})).try_again


async def test_not_happened_gives_back_once_and_a_request_key_charges_once(either_store, routing):
    router = await routing.start_all(spend(), tool_policies=[rule()])
    client = routing.caller(router)
    for _ in range(2):
        await client.call_tool("write", {"amount": 1}, request_key="once")
    for amount, ends in ((2, "unknown"), (4, "times-out")):
        await client.call_tool("write", {"amount": amount, "ends": ends})
    assert await left(router) == "3"
    first, second = (outcome.outcome_id for outcome in await client.list_outcomes())
    await client.resolve_outcome(first, "happened")
    for _ in range(2):
        await client.resolve_outcome(second, "not-happened")
    with pytest.raises(Exception, match="happened"):
        await client.resolve_outcome(first, "not-happened")
    assert await left(router) == "7"


async def test_a_call_that_waits_holds_nothing_and_an_approval_lets_it_past(routing, project, model):
    project.use_model(model)
    router = await routing.start_all(spend(), tool_policies=[rule() | {"otherwise": "ask"}])
    model.script(call("write", amount=-1), call("write", amount=12), "Done.")
    client = routing.caller(router)
    run = await client.run("Pay.")
    assert (run.calls[0].status, await left(router)) == ("denied", "10")
    assert "10 is left" in run.approvals[0].reason
    assert (await client.approve(run.approvals[0].approval_id)).calls[1].status == "ok"
    assert await left(await routing.start(tool_policies=[rule(max=20)])) == "8"


async def test_a_total_on_trial_counts_what_it_lets_through(routing):
    router = await routing.start(spend(), tool_policies=[rule() | {"otherwise": "warn"}])
    assert await statuses(router, 8, 8) == ["ok", "ok"]
    assert await left(await routing.start(tool_policies=[rule(max=20)])) == "4"


async def test_amounts_are_exact_and_anything_else_is_denied(routing):
    most = "100000000000000000000.300000000000000001"
    router = await routing.start(spend(), tool_policies=[rule(max=most) | {"otherwise": "ask"}])
    bad = [-1, "-0.1", None, True, "", "ten", "NaN", "Infinity", "1_0", [1], 1e30, "1e-31", "1e999"]
    assert await statuses(router, *bad) == ["denied"] * len(bad)
    assert await router.status("write") == "denied"
    assert await statuses(router, 2**63 + 1, 10**20 - 2**63 - 1, 0.1, "0.20", "1e-18", 0) == ["ok"] * 6
    assert await statuses(router, "1e-30") == ["approval_required"]


@pytest.mark.parametrize(
    ("of", "arguments", "expected"),
    [
        ("double(arguments.a) * 3.0", {"a": 0.1}, "9.7"),
        ("double(arguments.a) * 3.0", {"a": "0.100000000000000001"}, "9.699999999999999997"),
        ("arguments.a - arguments.b", {"a": 1000000.1, "b": 1000000}, "9.9"),
        ("arguments.a * arguments.b + 1", {"a": 1.1, "b": 3}, "5.7"),
        ("has(arguments.a) ? -arguments.a * 3.0 : 0.0", {"a": -0.1}, "9.7"),
        ("arguments.a / 100", {"a": 250}, "7.5"),
        ("arguments.a / 3", {"a": 1}, "9." + "6" * 29 + "7"),
        ("int(arguments.a * 100.0) / 100", {"a": 0.295}, "9.71"),
        ("size(arguments.a.filter(n, n + 1 > 2)) * 2", {"a": [1, 2, 3]}, "6"),
        ("1 / arguments.a", {"a": 0}, "10"),
        ("arguments.a + 1", {"a": ["_+_", 1, 2]}, "10"),
        ("arguments.a + 1", {"a": True}, "10"),
    ],
)
async def test_arithmetic_is_decimal(routing, of, arguments, expected):
    router = await routing.start(spend(), tool_policies=[rule(of=of) | {"name": "sum"}])
    assert await router.status("write", arguments) == ("denied" if expected == "10" else "ok")
    assert await left(await routing.start(tool_policies=[rule() | {"name": "sum"}])) == expected


async def test_arithmetic_takes_any_mix_of_declared_numbers_and_its_names_are_checked(routing):
    kinds = {"price": {"type": "string"}, "count": {"type": "integer"}, "fee": {"type": "number"}}
    tools = [echo(name, {"type": "object", "properties": kinds}) for name in ("buy", "slip")]
    rules = [rule("buy", of="arguments.price * arguments.count + arguments.fee"), rule("slip", of="arguments.fe * 2")]
    router = await routing.start(*tools, tool_policies=rules)
    order = {"price": "1.10", "count": 3, "fee": 1.7}
    assert [await router.status("buy", order) for _ in range(3)] == ["ok", "ok", "denied"]
    assert "Did you mean `fee`?" in await router.problems()


async def test_a_key_has_one_count_however_it_is_written_and_is_not_stored(routing):
    router = await routing.start(
        spend(), tool_policies=[{"tools": ["write"], "total": {"max": 1, "key": "arguments.k"}}]
    )
    written = {"ok": [5, "quince", [5, "a"], 2**70, 2**70 + 1], "denied": [5.0, "5", "5.0", ["5", "a"], None, [None]]}
    for status, cases in written.items():
        assert [await router.status("write", {"k": key}) for key in cases] == [status] * len(cases)
    assert await router.status("write") == "denied"
    assert "quince" not in str(await routing.executor._store.database.read("SELECT * FROM totals"))


async def test_a_count_outlasts_edits_and_rules_that_share_it_charge_once(routing):
    router = await routing.start(spend(), tool_policies=[rule(over="1h"), rule(max=20, over="month")])
    assert await statuses(router, 6) == ["ok"]
    assert "4 is left. There is room for this call in 60 minutes." in (await router.call("write", {"amount": 5})).error
    assert "room" not in (await router.call("write", {"amount": 11})).error
    assert await left(await routing.start(tool_policies=[rule(max=7)])) == "1"
    assert await left(await routing.start(tool_policies=[rule() | {"name": "afresh"}])) == "10"


async def test_explain_tells_of_a_lookups_total_only_where_a_refusal_would(routing):
    lookup = {"order": {"tool": "echo", "arguments": {"paid": "77"}}}
    rules = [
        rule(max="lookup.order.paid") | {"lookup": lookup, "when": "lookup.order.paid > 0 && user != 'bo'"},
        rule(max=500),
        {"tools": ["write"], "when": "user != 'cy'"},
    ]
    router = await routing.start(spend(), echo(), tool_policies=rules)
    for user, amount, expected in (("ana", 1, "77"), ("ana", 99, "77"), ("bo", 99, ""), ("cy", 99, "")):
        answer = await router.explain("write", {"amount": amount}, user=user)
        assert [each.total_left for each in answer.rules] == [expected, "500", ""]
        assert expected or "77" not in str(answer) + (await router.call("write", {"amount": 99}, user=user)).error


@pytest.mark.parametrize(
    ("total", "problem"),
    [
        ({"max": -1}, "is negative"),
        ({"of": "1e30"}, "more than 30 digits"),
        ({"over": "week"}, "must be day, month, or a duration"),
        ({"over": 0}, "above 0"),
        ({"key": "usr"}, "not valid CEL"),
        ({"max": "lookup.order.paid"}, "not among this rule's"),
    ],
)
def test_a_total_that_cannot_work_is_a_config_error(project, total, problem):
    project.configure(tool_policies=[rule(**total)])
    with pytest.raises(ConfigError, match=problem):
        compile_rules(Config(project.path))
