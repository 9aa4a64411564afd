"""Decides whether a call may happen: find the tool, check the caller, coerce and validate, check the arguments."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, NeededApproval
from hermes_agent.router.arguments.schema import QUICK_CHARACTERS, InvalidArguments, Schema
from hermes_agent.router.catalog.catalog import Tools, Variant
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy import threads
from hermes_agent.router.policy.bindings import Bindings, Unbound
from hermes_agent.router.policy.checks import Allow, Deny
from hermes_agent.router.policy.evaluator import Policy, ToolPolicy
from hermes_agent.router.policy.facts import Facts, gather, set_arguments
from hermes_agent.router.policy.sources import HistoryTooLong, LookupFailed, SourceAway, Sources
from hermes_agent.router.rate_limits.quota import Bucket
from hermes_agent.store.amounts import Charge
from hermes_wire.outcomes import Status
from hermes_wire.proto.v1.tool_pb2 import EFFECT_READ

MAX_TOOLS_FOR_HINT = 500  # In a larger catalog, looking for a similar name would take too long.

SourcesFor = Callable[[CallRequest], Sources]


@dataclass(eq=False)
class Refused(Exception):
    """The call did not run. `reason` is for the model, and `rule` for the operator."""

    status: Status
    reason: str
    rule: str
    facts: Facts | None = None  # It has these if the arguments were valid.
    approval: NeededApproval | None = None
    may_pass_later: bool = False  # A fact could not be fetched, so a run should wait and try again.


@dataclass
class Permit:
    """The call may go to this variant of its tool, once it has been charged to these buckets and totals."""

    variant: Variant
    facts: Facts
    granted_by: str
    charges: Sequence[Bucket]
    warnings: Sequence[str]
    totals: Sequence[Charge]

    @property
    def slot(self) -> Literal["queue", "reserved", "free"]:
        """How the call gets one of its tool's slots. An effect that rests on lookups may not queue while they age."""
        if not self.facts.lookups or self.variant.tool.effect == EFFECT_READ:
            return "queue"
        return "reserved" if self.variant.tool.spec.max_concurrency else "free"


async def permit(call: CallRequest, tools: Tools, policy: Policy, sources: SourcesFor) -> Permit:
    """Permits the first variant of the tool whose every check the call passes. Raises the first variant's Refused.

    To judge a stored call again, whose arguments may hold bound values, set `call.rebind`.
    """
    refusals = []
    for variant in _find(call, tools, policy):
        rules = policy.for_tool(variant.tool)
        try:
            _check_caller(call, variant.tool, rules)
            if rules.needs:
                return await _check_with_state(call, variant, rules, sources(call))
            return await threads.run(_is_slow(call, variant, rules), _check_arguments, call, variant, rules)
        except Refused as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _find(call: CallRequest, tools: Tools, policy: Policy) -> Sequence[Variant]:
    if variants := tools.get(call.tool):
        return [variant for variant in variants if any(endpoint.up for endpoint in variant.endpoints)] or variants
    name = call.tool[:128]
    close = difflib.get_close_matches(name, tools, cutoff=0.75) if len(tools) <= MAX_TOOLS_FOR_HINT else []
    similar = (tools[other][0].tool for other in close)
    visible = [tool.name for tool in similar if not _why_hidden(call, tool, policy.for_tool(tool))]
    hint = f" Did you mean `{visible[0]}`?" if visible else ""
    raise Refused("not_found", f"There is no tool `{name}`.{hint}", "catalog")


def _why_hidden(call: CallRequest, tool: CompiledTool, rules: ToolPolicy) -> Deny | None:
    if call.HasField("agent") and not selector(tuple(call.agent.patterns)).matches(tool):
        return Deny(f"agents.{call.context.agent}.tools", f"Agent `{call.context.agent}` may not call `{tool.name}`.")
    return rules.check_caller(call.context)


def _check_caller(call: CallRequest, tool: CompiledTool, rules: ToolPolicy) -> None:
    if denial := _why_hidden(call, tool, rules):
        raise Refused("denied", denial.reason, denial.rule)
    # The run ordered its calls by the effects that it was told of, so a call with another effect could be a guess.
    if call.HasField("agent") and call.agent.offered_effect != tool.effect:
        change = "has changed since this run began" if call.agent.offered_effect else "was not offered to this run"
        raise Refused("unavailable", f"`{call.tool}` {change}. Nothing ran.", "catalog")


async def _check_with_state(call: CallRequest, variant: Variant, rules: ToolPolicy, sources: Sources) -> Permit:
    is_slow = _is_slow(call, variant, rules)
    facts = await threads.run(is_slow, _read_arguments, call, variant, rules)
    facts.now = sources.now()
    try:
        if "history" in rules.needs:
            facts.history = await sources.history()
        if rules.bindings:
            await _bind(call, facts, rules, rules.bindings, sources)
        if denial := await threads.run(is_slow, rules.deny_early, facts):
            raise Refused("denied", denial.reason, denial.rule, facts)
        await rules.gather(facts, sources)
    except HistoryTooLong as error:
        raise Refused("denied", str(error), "history", facts) from None
    except SourceAway as error:
        raise Refused("unavailable", f"{error} Nothing ran.", "store", facts, may_pass_later=True) from None
    return await threads.run(is_slow, _judge, facts, variant, rules)


async def _bind(call: CallRequest, facts: Facts, rules: ToolPolicy, bindings: Bindings, sources: Sources) -> None:
    """Completes the arguments in `facts`. A refusal here has no facts, since no check may judge half of a call."""

    def complete() -> None:
        set_arguments(facts, call, bindings.whole(facts, _schema(facts.tool, rules), call.arguments_json))

    try:
        await bindings.work_out(facts, sources)
        await threads.run(bool(call.earlier_writes) or len(call.arguments_json) > QUICK_CHARACTERS, complete)
    except Unbound as error:
        _wait_for_lookups(facts, error.rule, shown=None)
        raise Refused("denied", error.reason, error.rule) from None


def _schema(tool: CompiledTool, rules: ToolPolicy) -> Schema:
    return tool.schema.with_formats if rules.asserts_formats else tool.schema


def _is_slow(call: CallRequest, variant: Variant, rules: ToolPolicy) -> bool:
    return rules.is_slow or bool(call.earlier_writes) or not rules.listed.schema.is_quick(call.arguments_json)


def _check_arguments(call: CallRequest, variant: Variant, rules: ToolPolicy) -> Permit:
    return _judge(_read_arguments(call, variant, rules), variant, rules)


def _read_arguments(call: CallRequest, variant: Variant, rules: ToolPolicy) -> Facts:
    try:
        text = call.arguments_json
        if rules.bindings:
            text = rules.bindings.unbound(text, is_stored=call.rebind)
        return gather(call, variant.tool, _schema(rules.listed, rules).check(text))
    except InvalidArguments as error:
        raise Refused("invalid_arguments", str(error), "schema") from None
    except Exception as error:
        raise Refused("denied", f"Checking the arguments failed with {type(error).__name__}.", "schema") from None


def _judge(facts: Facts, variant: Variant, rules: ToolPolicy) -> Permit:
    if isinstance(verdict := rules.check_arguments(facts), Allow):
        return Permit(variant, facts, rules.granted_by, verdict.charges, verdict.warnings, verdict.totals)
    _wait_for_lookups(facts, verdict.rule, shown=facts)
    if isinstance(verdict, Deny):
        raise Refused("denied", verdict.reason, verdict.rule, facts)
    reason = f"This call needs a person's approval. {verdict.approval.reason}"
    raise Refused("approval_required", reason, verdict.rule, facts, verdict.approval)


def _wait_for_lookups(facts: Facts, rule: str, shown: Facts | None) -> None:
    """Raises Refused, with the facts `shown`, if the rule objects while one of its lookups is away."""
    for name, found in facts.lookups.get(rule, {}).items():
        if isinstance(found, LookupFailed) and found.is_away:
            reason = f"Policy cannot judge this call now, because its lookup `{name}` is unavailable. Nothing ran."
            raise Refused("unavailable", reason, rule, shown, may_pass_later=True)
