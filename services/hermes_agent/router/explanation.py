"""`policy explain`: what would become of a call, by the very checks that a real one meets."""

import asyncio

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.mesh.proto.v1.decision_pb2 import Explanation
from hermes_agent.router import gate
from hermes_agent.router.catalog.catalog import Tools
from hermes_agent.router.policy.evaluator import Policy, first_denial
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.rate_limiter import RateLimiter
from hermes_wire import outcomes


async def explain(call: CallRequest, tools: Tools, policy: Policy, limiter: RateLimiter) -> Explanation:
    facts = Facts(tools[call.tool][0].tool, call.context) if call.tool in tools else None
    if facts and call.HasField("agent"):
        call.agent.offered_effect = facts.tool.effect
    try:
        permit = await gate.permit(call, tools, policy)
        facts = permit.facts
        if permit.charges:
            await limiter.peek(permit.charges)
        answer = Explanation(status=outcomes.STATUS_NUMBERS["ok"], rule=permit.granted_by)
    except gate.Refused as refusal:
        facts = refusal.facts or facts
        answer = Explanation(status=outcomes.STATUS_NUMBERS[refusal.status], rule=refusal.rule, reason=refusal.reason)
    if facts:
        answer.arguments_json = facts.arguments.text
        await asyncio.to_thread(_add_verdicts, answer, facts, policy)
    return answer


def _add_verdicts(answer: Explanation, facts: Facts, policy: Policy) -> None:
    """Adds what each rule makes of the call, also those that come after the one that refused it."""
    for rule in policy.for_tool(facts.tool).rules:
        denial = first_denial((check for check in rule.checks if not check.needs_arguments), facts)
        if facts.arguments.text and not denial:
            denial = first_denial((check for check in rule.checks if check.needs_arguments), facts)
        reason = denial.reason if denial else answer.reason if answer.rule == rule.name else ""
        answer.rules.add(rule=rule.name, location=rule.location, grants=rule.grants, refusal=reason)
