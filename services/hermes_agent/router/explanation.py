"""What would become of a call, by the very checks that a real one meets."""

import asyncio

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.mesh.proto.v1.decision_pb2 import Explanation, RuleVerdict
from hermes_agent.router import gate
from hermes_agent.router.arguments.schema import Arguments
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.rules import Policy
from hermes_agent.router.rate_limits.limiter import RateLimiter, buckets_for
from hermes_wire import outcomes


async def explain(call: CallRequest, tools: gate.Tools, policy: Policy, limiter: RateLimiter) -> Explanation:
    tool = tools[call.tool][0].tool if call.tool in tools else None
    if tool and call.HasField("agent"):
        call.agent.offered_effect = tool.effect
    arguments = None
    try:
        admitted = await gate.admit(call, tools, policy)
        tool, arguments = admitted.variant.tool, admitted.arguments
        if buckets := buckets_for(admitted.matching.rules, call):
            await limiter.peek(buckets)
        answer = Explanation(status=outcomes.STATUS_NUMBERS["ok"], rule=admitted.matching.granted_by or "")
    except gate.Refused as refusal:
        arguments = arguments or refusal.arguments
        answer = Explanation(status=outcomes.STATUS_NUMBERS[refusal.status], rule=refusal.rule, reason=str(refusal))
    answer.arguments_json = arguments.text if arguments else ""
    if tool:
        answer.rules.extend(await asyncio.to_thread(_verdicts, call, tool, arguments, policy, answer))
    return answer


def _verdicts(
    call: CallRequest, tool: CompiledTool, arguments: Arguments | None, policy: Policy, answer: Explanation
) -> list[RuleVerdict]:
    verdicts = []
    for rule in policy.matching(tool).rules:
        refusal = rule.bars(tool, call.context)
        if arguments and not refusal:
            refusal = rule.objects(tool, arguments.values, call.context)
        reason = refusal.reason if refusal else answer.reason if answer.rule == rule.name else ""
        verdicts.append(
            RuleVerdict(rule=rule.name, location=rule.location, grants=rule.settings.grants, refusal=reason)
        )
    return verdicts
