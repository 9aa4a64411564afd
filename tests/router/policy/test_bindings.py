"""`bind`, through a whole mesh."""

import json

import pytest

from hermes_agent import HermesError
from hermes_agent.config import Config, ConfigError
from hermes_agent.router.policy.rules import compile_rules
from hermes_tools import OutcomeUnknown, tool
from tests.support.routing import echo
from tests.support.scripted_model import call
from tests.support.waiting import eventually_async

OWN = {"name": "own", "tools": ["pay"], "bind": {"customer": "claims.id"}}
SUPPLIER = {"supplier": {"tool": "find", "arguments": {"name": "arguments.name", "customer": "arguments.customer"}}}
IBAN = {"name": "iban", "tools": ["pay"], "lookup": SUPPLIER, "bind": {"iban": "lookup.supplier.iban"}}
ANA = {"user": "ana", "claims": {"id": "C-77"}}


class Bank:
    def __init__(self, routing, model):
        self.paid, self.found, self.failure, self.ibans = [], [], None, {"acme": "DE-11", "bolt": "DE-22"}
        self._routing, self._model = routing, model

    async def start(self, *rules, tools=()):
        @tool
        async def pay(customer: str, name: str, iban: str = "", amount: int = 1):
            self.paid.append((customer, iban, amount))
            if self.failure:
                raise self.failure

        @tool(effect="read")
        async def find(name: str, customer: str):
            self.found.append(customer)
            return {"iban": self.ibans[name]}

        self._routing.project.use_model(self._model)
        self.router = await self._routing.start_all(pay, find, *tools, tool_policies=list(rules))
        return self._routing.caller(self.router)


@pytest.fixture
def bank(routing, model):
    return Bank(routing, model)


async def test_the_argument_is_hidden_set_and_refused_from_callers(bank):
    client = await bank.start(OWN, {"tools": ["pay"], "when": "arguments.customer == 'C-77'"})
    listed = {each.name: each.parameters for each in await client.list_tools()}
    assert "customer" not in json.dumps(listed["pay"]) and "customer" in listed["find"]["required"]
    for key in ("customer", "Customer", "CUSTOMER\0"):
        made = await client.call_tool("pay", {"name": "acme", key: "C-77"}, **ANA)
        assert made.status == "invalid_arguments" and "`customer` is set by policy. Leave it out" in made.error
    assert (await client.call_tool("pay", {}, **ANA)).error == "`name` is required."
    assert (await client.call_tool("pay", {"name": "acme", "amount": "5"}, **ANA)).status == "ok"
    assert bank.paid == [("C-77", "", 5)]


@pytest.mark.parametrize("otherwise", ["warn", "ask"])
async def test_a_value_that_is_missing_null_or_unfit_denies_whatever_otherwise_says(bank, otherwise):
    client = await bank.start(OWN | {"when": "true", "otherwise": otherwise})
    for claims in ({}, {"id": None}, {"id": {"secret": 1}}):
        made = await client.call_tool("pay", {"name": "acme"}, claims=claims, context={"claims": {"id": "C-1"}})
        assert (made.status, made.rule, bank.paid) == ("denied", "own", []) and "secret" not in made.error


async def test_a_lookup_reads_a_bound_argument_and_binds_another_which_a_refusal_does_not_show(bank):
    client = await bank.start(IBAN | {"when": "arguments.amount < 9 && lookup.supplier.iban != ''"}, OWN)
    assert (await client.call_tool("pay", {"name": "acme"}, **ANA)).status == "ok"
    assert (bank.paid, bank.found) == ([("C-77", "DE-11", 1)], ["C-77"])
    explained = await client.explain_call("pay", {"name": "acme"}, **ANA)
    refused = await client.call_tool("pay", {"name": "acme", "amount": 9}, **ANA)
    assert (explained.allowed, explained.bound, refused.status) == (True, ["iban", "customer"], "denied")
    assert "DE-11" not in repr([explained, refused])
    assert (await client.call_tool("pay", {"name": "nobody"}, **ANA)).status == "denied"


async def test_two_rules_must_agree(bank):
    client = await bank.start(OWN, {"tools": ["pay"], "bind": {"customer": "context.id"}})
    made = [await client.call_tool("pay", {"name": "a"}, context={"id": each}, **ANA) for each in ("C-77", "C-78")]
    assert [each.status for each in made] == ["ok", "denied"] and "different values" in made[1].error


async def test_a_wide_rule_binds_where_the_tool_has_the_argument_and_lint_finds_mistakes(bank):
    def taking(name, *arguments):
        return echo(name, {"type": "object", "properties": {each: {"type": "string"} for each in arguments}})

    rules = [
        OWN | {"tools": ["*"]},
        {"tools": ["misspelt"], "bind": {"ownr": "user"}},
        {"tools": ["loop"], "bind": {"a": "arguments.b"}},
        {"tools": ["loop"], "bind": {"b": "arguments.a"}},
    ]
    tools = [taking("other", "x"), taking("misspelt", "owner"), taking("loop", "a", "b"), taking("cased", "Customer")]
    client = await bank.start(*rules, tools=tools)
    assert (await client.call_tool("other", {"x": "1"})).result == {"x": "1"}
    for name in ("misspelt", "loop", "cased"):
        assert "until an operator mends" in (await client.call_tool(name, {}, **ANA)).error
    problems = await bank.router.problems()
    assert "Did you mean `owner`?" in problems and "has a cycle" in problems


@pytest.mark.parametrize(
    "rule",
    [
        {"bind": {"a": "arguments.a + 1"}},
        {"bind": {"a": "arguments.b", "b": "arguments.a"}},
        {"lookup": SUPPLIER, "bind": {"customer": "lookup.supplier.owner"}},
    ],
)
def test_a_cycle_is_a_config_error(project, rule):
    project.configure(tool_policies=[{"tools": ["pay"], **rule}])
    with pytest.raises(ConfigError, match=r"bind` has a cycle: .*arguments\."):
        compile_rules(Config(project.path))


async def test_listings_follow_a_reload(bank, project, quick_reload):
    await bank.start()
    before = (await bank.router.listing()).digest
    project.configure(tool_policies=[OWN])

    async def changed():
        return (await bank.router.listing(known_digest=before)).tools

    [pay] = [each.tool for each in await eventually_async(changed) if each.tool.name == "pay"]
    assert "customer" not in pay.parameters_json


async def test_an_edit_cannot_change_the_value_and_the_model_never_sees_it(bank, model):
    client = await bank.start(OWN, IBAN | {"require_approval": True})
    model.script([call("pay", name="acme") for _ in range(3)], "Done.")
    [first] = (await client.run("Pay.", **ANA)).approvals
    assert first.arguments == {"name": "acme", "amount": 1, "customer": "C-77", "iban": "DE-11"}
    with pytest.raises(HermesError, match="Policy sets `customer`"):
        await client.approve(first.approval_id, first.arguments | {"customer": "C-78"})
    [second] = (await client.approve(first.approval_id, first.arguments | {"amount": 2})).approvals
    [again] = (await client.approve(second.approval_id, second.arguments | {"name": "bolt"})).approvals
    assert (again.arguments["iban"], len(bank.paid)) == ("DE-22", 1)
    [third] = (await client.approve(again.approval_id)).approvals
    assert (await client.approve(third.approval_id, {"amount": 3, "name": "acme"})).state == "succeeded"
    assert bank.paid == [("C-77", "DE-11", 2), ("C-77", "DE-22", 1), ("C-77", "DE-11", 3)]
    shown = json.dumps([request.body for request in model.requests])
    assert "A person changed" in shown and "C-77" not in shown and "DE-" not in shown


async def test_an_approval_does_not_count_once_the_value_has_changed(bank, model):
    client = await bank.start(OWN, IBAN | {"require_approval": True})
    model.script(call("pay", name="acme"), "Done.")
    [asked] = (await client.run("Pay.", **ANA)).approvals
    bank.ibans["acme"] = "DE-99"
    [again] = (await client.approve(asked.approval_id)).approvals
    assert (again.arguments["iban"], bank.paid) == ("DE-99", [])
    await client.approve(again.approval_id)
    assert bank.paid == [("C-77", "DE-99", 1)]


@pytest.mark.parametrize("failure", [OutcomeUnknown("The line dropped."), RuntimeError("A bug.")])
async def test_a_doubtful_write_is_not_repeated_although_a_bound_value_differs(bank, model, failure):
    client = await bank.start({"tools": ["pay"], "bind": {"customer": "claims.id", "iban": "string(now)"}})
    bank.failure = failure
    model.script(call("pay", name="acme"), "Failed.", call("pay", name="acme"))
    await client.run("Pay.", session="s", **ANA)
    run = await client.run("Again.", session="s", **ANA)
    assert (run.state, len(bank.paid)) == ("paused", 1) and "repeat" in run.approvals[0].reason


@pytest.mark.parametrize("is_bound", [True, False])
async def test_a_result_vouches_for_a_bound_value_and_not_for_the_models(bank, model, is_bound):
    profile = echo("profile", {"type": "object", "properties": {"customer": {"type": "string"}}})
    rules = [{"tools": ["pay"], "arguments": {"customer": {"from": ["tool:profile"]}}}]
    client = await bank.start(*rules, *[OWN | {"tools": ["profile"]}] * is_bound, tools=[profile])
    given = {} if is_bound else {"customer": "C-77"}
    model.script(call("profile", **given), call("pay", name="acme", customer="C-77"), "Done.")
    run = await client.run("Pay.", **ANA)
    assert [each.status for each in run.calls] == ["ok", "ok" if is_bound else "denied"]
