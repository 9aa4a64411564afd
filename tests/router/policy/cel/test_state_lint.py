"""Mistakes with `history`, `claims` and the results of expressions, which are found when policy loads."""

import json

import pytest

from hermes_agent.config import Config
from hermes_agent.router.catalog.tools import compile_tools
from hermes_agent.router.policy.evaluator import Policy
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.policy.rules import compile_rules
from hermes_wire.proto.v1.tool_pb2 import EFFECT_READ, CallContext, Tool

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
ARGUMENTS = {
    "pay": {"order_id": TEXT, "amount": INTEGER, "urgent": {"type": "boolean"}},
    "get_order": {"order_id": TEXT, "parts": {"type": "array", "items": TEXT}},
    "verify": {"code": INTEGER},
}
SPECS = [
    Tool(name=name, parameters_json=json.dumps({"properties": each}), effect=EFFECT_READ, tags=["untrusted"])
    for name, each in ARGUMENTS.items()
]


@pytest.fixture
def lint(project):
    def lint(rule, **sections):
        rule = {"when": rule} if isinstance(rule, str) else rule
        project.configure(tool_policies=[{"tools": ["pay"], **rule}], **sections)
        tools = compile_tools(SPECS)[0]
        policy = Policy(compile_rules(Config(project.path)), tools, default_allows=True)
        if policy.findings:
            pay = next(tool for tool in tools if tool.name == "pay")
            assert "mends the policy" in policy.for_tool(pay).check_arguments(Facts(pay, CallContext())).reason
        return " ".join(policy.findings), " ".join(policy.warnings)

    return lint


@pytest.mark.parametrize(
    ("predicate", "words"),
    [
        ('c.tool_name == "verify"', "the field `tool_name`"),
        ("has(c.args)", "the field `args`"),
        ('c.tool == "Verify"', "Did you mean `verify`?"),
        ('c.tool in ["pay", "get_ordr"]', "Did you mean `get_order`?"),
        ('c.tool.startsWith("Get")', "Did you mean `get_order`?"),
        ('c.status == "OK"', "Did you mean `ok`?"),
        ('c.status != "success"', "It is one of `ok`"),
        ('c.effect == "writes"', "Did you mean `write`?"),
        ('"untrustd" in c.tags', "Did you mean `untrusted`?"),
        ('"tag:untrusted" in c.tags', "Did you mean `untrusted`?"),
        ('c.tags.exists(t, t == "Untrusted")', "Did you mean `untrusted`?"),
        ('"write" in c.tags', "takes the effect `write` for a tag"),
        ('c.tags == "untrusted"', "`history[].tags`, which is a list"),
        ("c.time > 5", "`history[].time`, which is a timestamp, with `5`"),
        ("now - c.time < 600", "compares a duration with `600`"),
        ("c.status == 200", "`history[].status`, which is text, with `200`"),
        ("c.status", "uses `history[].status` as a boolean"),
        ('c.tool == "get_order" && c.arguments.orderid == arguments.order_id', "Did you mean `order_id`?"),
        ('c.arguments.order_id == "A" && c.status == "ok" && c.tool == "verify"', "past calls of `verify`"),
        ('c.tool != "verify" || c.arguments.code == "1234"', "which is a number in `verify`"),
        ('c.tool == "verify" && c.arguments.code == arguments.order_id', "which is a number"),
    ],
)
def test_a_mistake_in_a_predicate_closes_the_tool(lint, predicate, words):
    assert words in lint(f"history.exists(c, {predicate})")[0]


def test_a_mistake_is_found_through_a_chain_or_an_index(lint):
    assert "`cod`" in lint('history.filter(c, c.tool == "verify").map(c, c.arguments).exists(a, a.cod == 1)')[0]
    assert "`Pay`" in lint('history[size(history) - 1].tool != "Pay"')[0]


@pytest.mark.parametrize(
    "predicate",
    [
        'c.tool == "verify" && c.status == "ok" && c.result.passed && c.effect == "read"',
        'c.tool in ["verify", "get_order"] && c.arguments.order_id == arguments.order_id',
        'c.tool == "verify" || c.arguments.anything == 1',
        'c.tool != "verify" && c.arguments.anything == 1',
        'c.tool == "get_order" && "bolt" in c.arguments.parts',
        'c.tool == "verify" && history.exists(d, d.arguments.order_id == "A" && d.time - c.time > duration("1s"))',
        'now - c.time < duration("10m") && c.time > now - duration("1h") && c.time - duration("1s") < now',
        'c.tool.startsWith("get_") && "untrusted" in c.tags && c.tool != tool && c.result != null',
    ],
)
def test_a_sound_predicate_has_no_finding(lint, predicate):
    assert lint(f"history.exists(c, {predicate})") == ("", "")


@pytest.mark.parametrize("predicate", ['"secret" in c.tags', 'c.tool == "browse" && c.arguments.url == "a"'])
def test_a_name_that_is_near_no_other_is_a_warning(lint, predicate):
    findings, warnings = lint(f"history.exists(c, {predicate})")
    assert not findings
    assert "there is no such" in warnings


def test_a_claim_must_be_one_that_a_caller_can_bring(lint):
    token = {"token": "${NOT_SET}", "user": "ana", "claims": {"customer_id": "C1"}}
    oidc = {"issuer": "https://login.corp.example", "audience": "hermes", "claims": ["org.id"]}
    auth = {"tokens": [token], "oidc": oidc}
    assert lint("claims.customer_id == claims.org.id", auth=auth) == ("", "")
    assert "Did you mean `customer_id`?" in lint("!has(claims.customerid)", auth=auth)[0]
    assert "no token can have" in lint('claims["tier"] == "gold"', auth={"oidc": oidc})[0]
    assert lint("has(claims.tier)", auth={"tokens": [token | {"act_as": {"users": ["*"]}}]}) == ("", "")
    assert lint("has(claims.tier)", auth={"oidc": oidc | {"act_as": {"backend": {"users": ["*"]}}}}) == ("", "")


def test_a_result_must_be_of_the_kind_that_its_place_takes(lint):
    def looking_up(tool, **arguments):
        return lint({"lookup": {"found": {"tool": tool, "arguments": arguments}}, "when": "lookup.found.ok"})

    assert looking_up("get_order", order_id="arguments.order_id", parts="[user]") == ("", "")
    assert "which is a number for `pay`. It must be text" in looking_up("get_order", order_id="arguments.amount")[0]
    assert "It must be a number" in looking_up("verify", code='"abc"')[0]
    assert "It must be a number" in looking_up("verify", code="arguments.order_id")[1]  # "42" would do.
    assert "which is a boolean" in lint({"total": {"of": "arguments.urgent", "max": 5}})[0]
    assert "which is a timestamp" in lint({"total": {"of": "arguments.amount", "max": 5, "key": "now"}})[0]
    assert "`bind.order_id`, which is a list" in lint({"bind": {"order_id": "roles"}})[0]


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ('history.all(c, now - c.time < duration("1d"))', 'a day is "24h"'),
        ('now < timestamp("2030-01-01")', "which is no timestamp"),
        ('now.getHours("Europe/Pariss") < 18', "which is no time zone"),
        ('now.getDayOfWeek("Paris") < 6', "which is no time zone"),
        ('!arguments.order_id.matches("(?!A)")', "which is no regular expression"),
        ('matches(user, "[")', "which is no regular expression"),
    ],
)
def test_text_that_its_function_cannot_read_is_a_mistake(lint, condition, words):
    assert words in lint(condition)[0]


def test_text_that_its_function_can_read_is_none(lint):
    times = 'now - duration("1h30m") < timestamp("2030-01-01T00:00:00+01:00") && now.getHours("Europe/Paris") < 18'
    assert lint(times + r' && now.getMinutes("-02:30") < 9 && user.matches("^\\pL+\"\n😀$")') == ("", "")


def test_a_lookup_that_nothing_reads_gives_a_warning(lint):
    order = {"tool": "get_order", "arguments": {"order_id": "arguments.order_id"}}
    lookups = {"order": order, "other": {"tool": "get_order", "arguments": {"order_id": "lookup.order.next"}}}
    mistakes, warnings = lint({"lookup": lookups})
    assert not mistakes and "`other` and never reads it" in warnings and "`order`" not in warnings
    assert lint({"lookup": lookups, "total": {"max": "lookup.other.paid"}}) == ("", "")
