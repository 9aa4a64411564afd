"""A call's checks, in order: find, permit the caller, coerce and validate, permit the arguments, see approvals."""

import asyncio
import difflib
from collections.abc import Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, NeededApproval
from hermes_agent.router.arguments.schema import Arguments, InvalidArguments
from hermes_agent.router.catalog.catalog import Variant
from hermes_agent.router.catalog.selectors import selector
from hermes_agent.router.policy import approvals
from hermes_agent.router.policy.rules import Matching, Policy
from hermes_wire.outcomes import Status
from hermes_wire.threads import DaemonPool

SUGGEST_AMONG = 500

_CHECKERS = DaemonPool(8)  # of their own, so that slow checks hold up no reload

Tools = Mapping[str, list[Variant]]


class Refused(Exception):
    """Nothing ran. The message is for the model, and `rule` for the operator."""

    def __init__(
        self,
        status: Status,
        reason: str,
        rule: str,
        arguments: Arguments | None = None,
        approval: NeededApproval | None = None,
    ) -> None:
        super().__init__(reason)
        self.status: Status = status
        self.rule, self.arguments, self.approval = rule, arguments, approval


@dataclass(frozen=True)
class Admitted:
    variant: Variant
    arguments: Arguments
    matching: Matching


async def admit(call: CallRequest, tools: Tools, policy: Policy) -> Admitted:
    """With the first variant of the tool whose every check the call passes. Raises Refused, for the usual variant."""
    refusals = []
    for variant in _find(call, tools, policy):
        try:
            _permit_caller(call, variant, policy)
            slow = call.earlier_writes or policy.matching(variant.tool).slow
            if slow or not variant.tool.schema.is_quick(call.arguments_json):
                checking: Future[Admitted] = _CHECKERS.submit(_permit_arguments, call, variant, policy)
                return await asyncio.wrap_future(checking)
            return _permit_arguments(call, variant, policy)
        except Refused as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _find(call: CallRequest, tools: Tools, policy: Policy) -> Sequence[Variant]:
    if variants := tools.get(call.tool):
        return [variant for variant in variants if any(endpoint.up for endpoint in variant.endpoints)] or variants
    name = call.tool[:128]
    close = difflib.get_close_matches(name, tools, cutoff=0.75) if len(tools) <= SUGGEST_AMONG else []
    visible = [other for other in close if not _barred(call, tools[other][0], policy)]
    hint = f" Did you mean `{visible[0]}`?" if visible else ""
    raise Refused("not_found", f"There is no tool `{name}`.{hint}", "catalog")


def _barred(call: CallRequest, variant: Variant, policy: Policy) -> Refused | None:
    if call.HasField("agent") and not selector(tuple(call.agent.patterns)).matches(variant.tool):
        reason = f"Agent `{call.context.agent}` may not call `{variant.tool.name}`."
        return Refused("denied", reason, f"agents.{call.context.agent}.tools")
    refusal = policy.bars(variant.tool, call.context)
    return Refused("denied", refusal.reason, refusal.rule) if refusal else None


def _permit_caller(call: CallRequest, variant: Variant, policy: Policy) -> None:
    if refusal := _barred(call, variant, policy):
        raise refusal
    # The run ordered its calls by the effects that it was told of, so a call with another effect could be a guess.
    if call.HasField("agent") and call.agent.offered_effect != variant.tool.effect:
        change = "has changed since this run began" if call.agent.offered_effect else "was not offered to this run"
        raise Refused("unavailable", f"`{call.tool}` {change}. Nothing ran.", "catalog")


def _permit_arguments(call: CallRequest, variant: Variant, policy: Policy) -> Admitted:
    tool, matching = variant.tool, policy.matching(variant.tool)
    try:
        arguments = (tool.schema.with_formats if matching.formats else tool.schema).check(call.arguments_json)
    except InvalidArguments as error:
        raise Refused("invalid_arguments", str(error), "schema") from None
    except Exception as error:
        raise Refused("denied", f"Checking the arguments failed with {type(error).__name__}.", "schema") from None
    if refusal := policy.objects(tool, arguments.values, call.context):
        raise Refused("denied", refusal.reason, refusal.rule, arguments)
    if lack := approvals.lacking(call, tool, arguments, matching.rules):
        rule, needed = lack
        raise Refused(
            "approval_required", f"This call needs a person's approval. {needed.reason}", rule, arguments, needed
        )
    return Admitted(variant, arguments, matching)
