"""Conditions and constraints against a tool's schema, and comparisons whose types only a call can show."""

import json

import pytest

from hermes_agent.config import Config
from hermes_agent.router.arguments.schema import Arguments
from hermes_agent.router.catalog.tools import compile_tools
from hermes_agent.router.policy.checks import Deny
from hermes_agent.router.policy.evaluator import Policy
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.policy.rules import compile_rules
from hermes_wire.proto.v1.tool_pb2 import CallContext, Tool
from tests.support.routing import echo

TEXT, INTEGER = {"type": "string"}, {"type": "integer"}
LINE = {"type": "object", "properties": {"sku": TEXT, "parts": {"type": "array", "items": {"$ref": "#/$defs/Line"}}}}
PAY = {
    "type": "object",
    "$defs": {"Line": LINE},
    "properties": {
        "account": TEXT,
        "amount": INTEGER,
        "urgent": {"type": "boolean"},
        "memo": {"type": ["string", "null"]},
        "currency": {"anyOf": [{"enum": ["EUR", "USD"]}, {"type": "null"}]},
        "limit": {"anyOf": [INTEGER, TEXT, {"type": "array"}]},
        "tags": {"type": "array", "items": TEXT},
        "lines": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Line"}}, {"type": "null"}]},
        "first": {"allOf": [{"$ref": "#/$defs/Line"}, {"properties": {"rank": INTEGER}}]},
        "to": {"oneOf": [{"properties": {"iban": TEXT}}, {"properties": {"card": INTEGER}}]},
        "labels": {"type": "object", "additionalProperties": TEXT},
        "any": {},
        "stage": {"enum": ["staging", "eu-west", "tier1"]},
        "extra": {"type": "object", "properties": {}},
        "copies": {"anyOf": [{"properties": {"iban": TEXT}}, {"type": "array"}]},
    },
}
OTHER = {"type": "object", "properties": {"account": INTEGER, "cc": TEXT, "currency": {"enum": ["HKD"]}}}


@pytest.fixture
def policy_of(project):
    def policy_of(rule, **schemas):
        """The findings, and a function that gives the reason for a denial or None."""
        project.configure(tool_policies=[{"tools": ["*"], **({"when": rule} if isinstance(rule, str) else rule)}])
        specs = [Tool(name=name, parameters_json=json.dumps(each)) for name, each in (schemas or {"pay": PAY}).items()]
        tools = {tool.name: tool for tool in compile_tools(specs)[0]}
        policy = Policy(compile_rules(Config(project.path)), list(tools.values()), default_allows=True)

        def judge(tool="pay", context=None, **arguments):
            caller = CallContext(user="ana", context_json=json.dumps(context or {}))
            verdict = policy.for_tool(tools[tool]).check_arguments(Facts(tools[tool], caller, Arguments(arguments, "")))
            return verdict.reason if isinstance(verdict, Deny) else None

        return policy.findings, judge

    return policy_of


def optional(path, **check):
    return {"arguments": {path: {"optional": True, **check}}}


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("arguments.account != 666", "compares `account`, which is text in `pay`, with `666`. Compare it with text."),
        ("!(666 == arguments['account'])", "`account`, which is text"),
        ("!(arguments.account in ['X', 666])", "with `666`"),
        ("!(arguments.account in {666: true})", "with `666`"),
        ("arguments.account != 'X' && arguments.account != 666", "with `666`"),
        ("arguments.account != arguments.amount", "with `amount`, which is a number"),
        ("arguments.amount != user", "`amount`, which is a number in `pay`, with text"),
        ("arguments.account < 5", "`account`, which is text"),
        ("arguments.memo != 5", "`memo`, which is text"),
        ("arguments.limit != true", "a list or a number or text"),
        ("arguments.tags != 'x'", "`tags`, which is a list"),
        ("arguments.tags != [5]", "`tags[]`, which is text"),
        ("!(5 in arguments.tags)", "`tags[]`, which is text"),
        ("arguments.lines[0].parts[1].sku != 5", "`lines[].parts[].sku`"),
        ("arguments.lines.filter(l, true).map(l, l.sku).all(s, s != 5)", "`lines[].sku`"),
        ("[666, 667].all(n, arguments.account != n)", "`account`"),
        ("(has(arguments.memo) ? arguments.memo : '') != 5", "`memo`"),
        ("arguments.first.rank != '1'", "`first.rank`"),
        ("arguments.to.card != '1'", "`to.card`"),
        ("arguments.labels.team != 5", "`labels.team`"),
        ("arguments.currency != 'usd'", 'which it cannot be in `pay`. Did you mean `"USD"`?'),
        ("!(arguments.currency in ['EUR', 'UDS'])", 'Did you mean `"USD"`?'),
        ("arguments.stage != 'stagng'", 'Did you mean `"staging"`?'),
        ("arguments.stage != 'eu_west'", 'Did you mean `"eu-west"`?'),
        ("arguments.account.lowerAscii() != 'Ab'", 'compares `lowerAscii()` with `"Ab"`'),
        ("!(user.upperAscii() in ['BO', 'ana'])", 'Did you mean `"ANA"`?'),
        ("agent != 'Default' || arguments.amount < 5", 'compares `agent` with `"Default"`'),
        ("!tool.startsWith('Pa') || arguments.amount < 5", "compares `tool` with `Pa*`"),
        ("!tool.endsWith('Pay') || arguments.amount < 5", "compares `tool` with `*Pay`"),
        ("!tool.contains('pya') || arguments.amount < 5", "compares `tool` with `*pya*`"),
        ("!('ibn' in arguments.to)", "Did you mean `iban`?"),
        ("!(user in [5, 'bo'])", "compares text with `5`"),
        ("tool != 'Pay' || arguments.amount < 5", "compares `tool` with `Pay`"),
        ("!arguments.amount.startsWith('9')", "uses `amount` as text, but it is a number"),
        ("!arguments.account", "uses `account` as a boolean"),
        ("!has(arguments.urgnet)", "the argument `urgnet`, which `pay` does not have. Did you mean `urgent`?"),
        ("!('Urgent' in arguments)", "Did you mean `urgent`?"),
        ("!('skew' in arguments.first)", "`first.skew`"),
        ("!has(arguments.frist.sku)", "`frist`,"),
        ("arguments.lines.all(l, !has(l.skew))", "`lines[].skew`"),
        ({"require_approval": {"if": "arguments.urgent == 'true'"}}, "`urgent`, which is a boolean"),
        (optional("acount", pattern="A"), "Did you mean `account`?"),
        (optional("lines.parts.skus", one_of=["A"]), "Did you mean `sku`?"),
        (optional("amount", pattern="1+"), "uses `amount` as text"),
        (optional("tags", one_of=[5]), "only values that it cannot have"),
        (optional("currency", one_of=["eur"]), "only values that it cannot have"),
    ],
)
def test_a_mistake_is_found_and_denies(policy_of, rule, words):
    (finding,), judge = policy_of(rule)
    assert words in finding and "config.yaml:" in finding
    assert words in judge() and "`tool_policies[0]`" in judge()


@pytest.mark.parametrize(
    "rule",
    [
        "arguments.amount != 6.5 && arguments.amount < 500.5 && arguments.amount in [5.0, 7]",
        "arguments.memo == null && arguments.account != null",
        "arguments.account != 666 && arguments.account != '666'",
        "arguments.limit != 'all' && arguments.limit != 0",
        "arguments.limit != 'all'",
        "type(arguments.account) == int ? arguments.account > 5 : true",
        "(has(arguments.currency) ? arguments.currency : 'none') == 'none'",
        "!('secret' in arguments.tags) && !('team' in arguments.labels) && !has(arguments.any.thing)",
        "arguments.all(name, name != 'urgent') && arguments.tags != ['x'] && size(arguments.tags) == 1",
        "arguments.lines.exists_one(arguments, arguments.sku == 'A')",
        "!has(arguments.to) || has(arguments.to.iban) || arguments.to.card == 5",
        "[arguments.amount - {'a': [0, 1]}[arguments.tags[0]][1]].all(n, n == (n > 0 ? 4 : 0))",
        "user != 'arguments.x' // arguments.y",
        "!has(arguments.currency) || arguments.currency in ['USD', 'usd', 'EUR', 'GBP', 'AUD', 'USN', '']",
        "!has(arguments.stage) || !(arguments.stage in ['eu-east', 'tier2', 'production'])",
        "arguments.account.lowerAscii() in ['a', 'A', 'É'] && agent != 'billing' && agent != 'default' && agent == ''",
        "tool.endsWith('ay') && !tool.startsWith('refund')",
        "!has(arguments.copies) || !('bo' in arguments.copies)",
        "!has(arguments.extra) || !has(arguments.extra.secret)",
        optional("currency", one_of=["GBP"]),
        optional("lines.sku", one_of=["A", 5]),
        optional("tags", pattern="a"),
        optional("labels.team", pattern="a"),
    ],
)
def test_a_sound_rule_is_not_denied(policy_of, rule):
    findings, judge = policy_of(rule)
    arguments = {"account": "A", "amount": 5, "memo": None, "limit": 3, "tags": ["a"], "lines": [{"sku": "A"}]}
    assert (findings, judge(**arguments, labels={}, any={})) == ([], None)


def test_a_rule_over_several_tools_stays_usable_for_those_that_it_fits(policy_of):
    (finding,), judge = policy_of("arguments.account != 666", pay=PAY, other=OTHER)
    assert "text in `pay`" in finding and "mends" in judge(account="A")
    assert judge("other", account=5) is None and "is not met" in judge("other", account=666)


@pytest.mark.parametrize(
    "rule",
    [
        "!has(arguments.cc)",
        optional("cc", pattern="a"),
        "tool != 'other' || arguments.account != 666",
        "tool.startsWith('p') ? arguments.account != 'X' : arguments.account < 666",
        "!(arguments.account in ['X', 666])",
        "!has(arguments.currency) || arguments.currency != 'HKD'",
    ],
)
def test_a_rule_may_provide_for_tools_that_differ(policy_of, rule):
    findings, judge = policy_of(rule, pay=PAY, other=OTHER)
    assert (findings, judge(account="A"), judge("other", account=5)) == ([], None, None)


def test_an_agents_name_is_checked_against_those_in_the_config(project):
    rules = [{"tools": ["pay"], "when": f"agent != '{name}'"} for name in ("billing", "biling", "made_in_code")]
    project.configure(agents={"billing": {"description": "${NOT_SET_FOR_THE_ROUTER}"}}, tool_policies=rules)
    tools, _ = compile_tools([Tool(name="pay")])
    (finding,) = Policy(compile_rules(Config(project.path)), tools, default_allows=True).findings
    assert "`tool_policies[1]`" in finding and 'Did you mean `"billing"`?' in finding


def test_a_needed_argument_that_only_some_tools_have_is_no_mistake(policy_of):
    findings, judge = policy_of({"arguments": {"cc": {"pattern": "a"}}}, pay=PAY, other=OTHER)
    assert (findings, judge("other", cc="a")) == ([], None) and "must be given" in judge()


@pytest.mark.parametrize("free", [{}, {"properties": {}, "additionalProperties": True}])
def test_a_name_is_no_mistake_while_some_tool_takes_any_arguments(policy_of, free):
    findings, judge = policy_of("!has(arguments.force)", pay=PAY, free={"type": "object", **free})
    assert (findings, judge()) == ([], None)


def test_a_tool_that_takes_no_arguments_hides_no_mistake(policy_of):
    (finding,), judge = policy_of("!has(arguments.urgnet)", pay=PAY, ping={"type": "object", "properties": {}})
    assert "Did you mean `urgent`?" in finding and "mends" in judge(urgent=True)
    assert policy_of("!has(arguments.urgnet)", ping={"type": "object", "properties": {}})[0] == []


@pytest.mark.parametrize(
    ("when", "passing", "unjudged"),
    [
        ("arguments.any != 666", [5, 6.5, None], ["666", "A", True, [666], {}]),
        ("!(arguments.any in ['a', 'b'])", ["c"], [5, ["a"]]),
        ("!(666 in arguments.any)", [[], [5, None]], [[5, "666"], {"666": 1}, "666"]),
        ("arguments.any != [1, 2]", [[1, 3], []], [["1", 2], "x"]),
        ("arguments.any != context.blocked", [5], ["7"]),
        ("arguments.any != 5 && arguments.any != 'x'", [7, "y"], ["5", " 5.0", True]),
        ("arguments.any.all(f, f.name != 'state' || f.value != 'gone')", [[{"name": "n", "value": 1}]], []),
        ("arguments.any.all(f, (f != 1) == true)", [[2]], [["1"]]),
        ("arguments.limit != 666", [5, "all", ["x"]], ["666", "0666", [666]]),
    ],
)
def test_where_the_schema_leaves_a_type_open_each_call_is_checked(policy_of, when, passing, unjudged):
    findings, judge = policy_of(when)
    reasons = [judge(context={"blocked": 7}, any=value, limit=value) for value in passing + unjudged]
    assert not findings and reasons[: len(passing)] == [None] * len(passing)
    assert all("cannot be judged" in reason for reason in reasons[len(passing) :])


def test_a_checked_comparison_still_gives_cels_answer(policy_of):
    _, judge = policy_of("arguments.any in [1, 'a', [2], {'k': 3}] || arguments.any == 9")
    assert [judge(any=value) for value in (1.0, "a", [2], {"k": 3}, 9)] == [None] * 5
    assert all("is not met" in judge(any=value) for value in (4, "b", None))


def test_a_name_in_another_case_is_seen_through_an_index_and_a_loop(policy_of):
    _, judge = policy_of("!('urgent' in arguments) && arguments['any'].all(line, !has(line.force))")
    assert judge(any=[{}]) is None
    assert "wrong case" in judge(any=[{"Force": True}]) and "wrong case" in judge(any=[], URGENT=True)


async def test_an_approval_is_asked_for_where_its_condition_meets_another_type(routing):
    rules = [{"tools": ["echo"], "require_approval": {"if": "arguments.urgent == true"}}]
    router = await routing.start(echo(), tool_policies=rules)
    sent = [{"urgent": False}, {"urgent": "true"}, {"urgent": "yes", "long": "x" * 100_000}]
    assert [await router.status("echo", each) for each in sent] == ["ok", "approval_required", "approval_required"]
