"""CEL expressions over made-up facts, with no mesh."""

import json

from hermes_agent.config import Config
from hermes_agent.router.arguments.schema import Arguments
from hermes_agent.router.catalog.tools import compile_tools
from hermes_agent.router.policy.cel.expression import Expression
from hermes_agent.router.policy.checks import RuleConfig
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.policy.history import History, PastCall
from hermes_agent.router.policy.values import Violation
from hermes_wire.proto.v1.tool_pb2 import CallContext, Tool

NOW = 1_800_000_000.0
FAILS = "cannot be judged"
(TOOL,), _ = compile_tools([Tool(name="act", parameters_json="{}")])


def compiler(project):
    """A function that compiles an expression of a rule that has the lookup `order`."""
    project.configure(tool_policies=[{"name": "rule", "tools": ["act"], "lookup": {"order": {"tool": "get"}}}])
    config = Config(project.path)
    rule = RuleConfig("rule", config.tool_policies[0], config, 0)
    return lambda source: Expression(source, rule, "when", is_condition=False)


def past(tool="get", arguments=None, result=None, *, status="ok", tags=(), ago=0.0):
    """A past call. Bytes stand for a text as it is, which need not be JSON."""
    texts = [each.decode() if isinstance(each, bytes) else json.dumps(each) for each in (arguments or {}, result)]
    return PastCall(tool, texts[0], status, texts[1] if status == "ok" else "", "read", tuple(tags), NOW - ago)


def facts(history=(), *, order=None, claims=None, now=NOW, **arguments):
    caller = CallContext(user="ana", claims_json=json.dumps(claims or {}))
    history = history if isinstance(history, History) else History(list(history))
    return Facts(TOOL, caller, Arguments(arguments, ""), now=now, history=history, lookups={"rule": {"order": order}})


def answer(expression, given):
    try:
        return expression.value(given)
    except Violation:
        return FAILS
