"""The checks that a call must pass, in order: find, permit the caller, coerce and validate."""

import difflib
from collections.abc import Mapping, Sequence

from hermes_agent.router.arguments import Arguments, InvalidArguments
from hermes_agent.router.catalog import Variant
from hermes_agent.router.policy import Policy
from hermes_agent.router.selectors import selector
from hermes_tools._proto.internal.v1 import router_pb2
from hermes_tools._wire.outcomes import Status

SUGGEST_AMONG = 500


class Refused(Exception):
    """Nothing ran. The message is for the model, and `rule` for the operator."""

    def __init__(self, status: Status, reason: str, rule: str = "") -> None:
        super().__init__(reason)
        self.status: Status = status
        self.rule = rule


def admit(
    call: router_pb2.CallRequest, tools: Mapping[str, list[Variant]], policy: Policy
) -> tuple[Variant, Arguments]:
    """The first variant of the tool whose every check the call passes. Raises Refused, for the usual variant."""
    refusals = []
    for variant in _find(call, tools, policy):
        try:
            _permit_caller(call, variant, policy)
            return variant, _validate(call, variant)
        except Refused as refusal:
            refusals.append(refusal)
    raise refusals[0]


def _find(call: router_pb2.CallRequest, tools: Mapping[str, list[Variant]], policy: Policy) -> Sequence[Variant]:
    if variants := tools.get(call.tool):
        return [variant for variant in variants if any(endpoint.up for endpoint in variant.endpoints)] or variants
    name = call.tool[:128]
    close = difflib.get_close_matches(name, tools, cutoff=0.75) if len(tools) <= SUGGEST_AMONG else []
    visible = [other for other in close if not _barred(call, tools[other][0], policy)]
    raise Refused("not_found", f"There is no tool `{name}`." + (f" Did you mean `{visible[0]}`?" if visible else ""))


def _barred(call: router_pb2.CallRequest, variant: Variant, policy: Policy) -> Refused | None:
    if call.HasField("agent") and not selector(tuple(call.agent.patterns)).matches(variant.offer):
        reason = f"Agent `{call.context.agent}` may not call `{variant.offer.name}`."
        return Refused("denied", reason, f"agents.{call.context.agent}.tools")
    refusal = policy.bars(variant.offer, call.context)
    return Refused("denied", refusal.reason, refusal.rule) if refusal else None


def _permit_caller(call: router_pb2.CallRequest, variant: Variant, policy: Policy) -> None:
    if refusal := _barred(call, variant, policy):
        raise refusal
    # The run ordered its calls by the effects that it was told of, so a call with another effect could be a guess.
    if call.HasField("agent") and call.agent.offered_effect != variant.offer.effect:
        change = "has changed since this run began" if call.agent.offered_effect else "was not offered to this run"
        raise Refused("unavailable", f"`{call.tool}` {change}. Nothing ran.")


def _validate(call: router_pb2.CallRequest, variant: Variant) -> Arguments:
    try:
        return variant.offer.schema.check(call.arguments_json)
    except InvalidArguments as error:
        raise Refused("invalid_arguments", str(error)) from None
