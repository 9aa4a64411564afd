"""Which approval a call still lacks. An approval counts only for the very arguments that it was given for."""

import json
from collections.abc import Sequence

from hermes_agent.config.sections import RequireApproval, may_approve
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, EarlierWrite, GivenApproval, NeededApproval
from hermes_agent.router.arguments.schema import Arguments, InvalidArguments
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.rules import CompiledRule
from hermes_agent.router.policy.values import NotMet


def lacking(
    call: CallRequest, tool: CompiledTool, arguments: Arguments, rules: Sequence[CompiledRule]
) -> tuple[str, NeededApproval] | None:
    """The rule that asks, and for what. Each rule with roles needs its own; any one approval satisfies the others."""
    asking = [
        (rule, wish)
        for rule in rules
        if (wish := rule.settings.require_approval) and _applies(rule, call, tool, arguments)
    ]
    repeated = _repeated(call, tool, arguments)
    if not (asking or repeated or tool.spec.requires_confirmation):
        return None
    given = call.approvals if call.arguments_json == arguments.text else []
    covered = {outcome_id for approval in given for outcome_id in approval.outcome_ids}
    if unknown := [each for each in repeated if each.outcome_id and each.outcome_id not in covered]:
        outcome_ids = [each.outcome_id for each in unknown]
        return "doubtful_write", NeededApproval(reason=unknown[0].reason, outcome_ids=outcome_ids)
    doubt = next((each.reason for each in repeated if not each.outcome_id), "")
    for rule, wish in sorted(asking, key=lambda each: not each[1].roles):
        if not any(_satisfies(approval, wish, call) for approval in given):
            why = (
                f"Policy asks for it where `{rule.approval_condition.source[:500]}`."
                if rule.approval_condition
                else "Policy asks for it."
            )
            reason = f"{doubt} {why}".strip()
            return rule.name, NeededApproval(
                reason=reason, roles=wish.roles, allow_self=wish.allow_self, expires_seconds=wish.expires
            )
    if given and not (doubt or tool.spec.requires_confirmation):
        return None
    if any(_speaks_for_user(approval, call) for approval in given):
        return None
    return (
        ("doubtful_write", NeededApproval(reason=doubt))
        if doubt
        else ("requires_confirmation", NeededApproval(reason="The tool asks for it."))
    )


def _applies(rule: CompiledRule, call: CallRequest, tool: CompiledTool, arguments: Arguments) -> bool:
    """A condition that cannot be judged asks for approval."""
    try:
        if rule.approval_condition:
            rule.approval_condition(tool.name, arguments.values, tool.schema.names, call.context)
    except NotMet:
        return False
    except Exception:
        return True
    return True


def _repeated(call: CallRequest, tool: CompiledTool, arguments: Arguments) -> list[EarlierWrite]:
    """The earlier writes that this call could repeat."""
    return [
        each
        for each in call.earlier_writes
        if not each.HasField("arguments_json") or _same(each.arguments_json, tool, arguments)
    ]


def _satisfies(approval: GivenApproval, wish: RequireApproval, call: CallRequest) -> bool:
    if not wish.roles:
        return _speaks_for_user(approval, call)
    own = (call.context.user, call.context.actor)
    return may_approve(approval.user, approval.roles, wish.roles, own=own, allow_self=wish.allow_self)


def _speaks_for_user(approval: GivenApproval, call: CallRequest) -> bool:
    """The right to rule on an unknown outcome is no right to confirm a call in its user's place."""
    return not approval.outcome_ids or approval.user == call.context.user


def _same(text: str, tool: CompiledTool, arguments: Arguments) -> bool:
    """Whether the tool would receive the same, in whatever order the keys are."""
    if text == arguments.text:
        return True
    try:
        values = tool.schema.check(text).values
    except InvalidArguments:
        return False
    return values == arguments.values and _canonical(values) == _canonical(arguments.values)


def _canonical(values: object) -> str:
    """With 5.0 as 5, and true still not 1."""
    plain = json.loads(json.dumps(values), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(plain, sort_keys=True)
