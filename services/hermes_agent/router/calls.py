"""One call's way through the router: check, find a replica, limit, record, forward."""

import math
import time
from dataclasses import dataclass

from opentelemetry.trace import Span

from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_TRY_AGAIN
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, CallResponse
from hermes_agent.router import forwarder, gate
from hermes_agent.router.audit import Audit
from hermes_agent.router.catalog.catalog import Catalog, Variant
from hermes_agent.router.catalog.outages import Outages
from hermes_agent.router.policy.current import CurrentPolicy
from hermes_agent.router.rate_limits.limiter import RateLimiter, buckets_for
from hermes_agent.router.rate_limits.quota import Bucket
from hermes_wire import conventions, jsontext, outcomes
from hermes_wire.proto.v1.tool_pb2 import CALL_STATUS_UNAVAILABLE, EFFECT_READ, EFFECT_WRITE

_OTHER_STORE = "This tool has a rate limit, and the router's `store` is not the decision service's. Nothing ran."


@dataclass
class Calls:
    """Until `settled_at`, a time.monotonic(), a new router may not yet know a tool that a run was offered."""

    catalog: Catalog
    current: CurrentPolicy
    outages: Outages
    limiter: RateLimiter
    audit: Audit
    forwarder: forwarder.Forwarder
    store_id: str
    warm_at: float

    def tools(self, call: CallRequest) -> gate.Tools:
        """A run can wait for a tool that is away. A direct call cannot."""
        return self.catalog.offered if call.context.run_id else self.catalog.tools

    async def route(self, call: CallRequest, name: str, span: Span) -> CallResponse:
        """`name` is the tool's if it is in the catalog, and else `unknown`."""
        began = time.monotonic()
        max_wait = min(
            (getattr(call, f) for f in ("seconds_left", "start_within") if call.HasField(f)), default=math.inf
        )
        admitted: gate.Admitted | None = None
        buckets: list[Bucket] = []

        async def admit() -> list[Bucket]:
            nonlocal admitted, buckets
            admitted = await gate.admit(call, self.tools(call), self.current.policy)
            buckets = buckets_for(admitted.matching.rules, call)
            return buckets

        try:
            await admit()
            assert admitted
            if away := await self.forwarder.away() or await self._tool_away(call, admitted.variant):
                return away
            if buckets and self.limiter.in_store and call.store_id not in ("", self.store_id):
                raise gate.Refused("unavailable", _OTHER_STORE, buckets[0].rule)
            unpaid = () if call.quota_held_by else buckets
            deferred = admitted.variant.tool.effect == EFFECT_WRITE and self.limiter.may_defer(unpaid)
            has_waited = unpaid and not deferred and await self.limiter.take(call.attempt, unpaid, max_wait, admit)
            if has_waited and call.context.run_id:
                return _try_again("The call has waited for its turn.", quota_held_by=call.attempt)
        except gate.Refused as refusal:
            span.set_attribute(conventions.RULE, refusal.rule)
            if call.quota_held_by:
                await self.limiter.give_back(call.quota_held_by, buckets)
            return self._refuse(call, name, refusal, admitted)
        span.set_attribute(conventions.SERVER, admitted.variant.server)
        effect = admitted.variant.tool.effect
        record = self.audit.record(call, name, admitted.arguments.text, admitted.matching.granted_by or "", "allowed")
        if record is None and effect != EFFECT_READ:
            response = _try_again("The call's audit record cannot be written. Nothing ran.")
        else:
            audit_json = jsontext.dump(record) if effect == EFFECT_WRITE else ""
            waited, charges = time.monotonic() - began, unpaid if deferred else ()
            response = await self.forwarder.forward(call, admitted, waited, max_wait, audit_json, charges)
        if response.next:
            self.limiter.doubt(buckets)
        if response.outcome.status == CALL_STATUS_UNAVAILABLE:
            if buckets and (effect == EFFECT_WRITE or record is None):
                await self.limiter.give_back(call.quota_held_by or call.attempt, buckets)
            if call.approvals:  # A person's yes is not spent on a call that did not run.
                response.next = NEXT_TRY_AGAIN
            return await self._tool_away(call, admitted.variant) or response
        return response

    async def _tool_away(self, call: CallRequest, variant: Variant) -> CallResponse | None:
        """The answer that makes a run wait, if no replica of the tool is up."""
        if not (call.context.run_id and self.outages.is_awaited(variant.endpoints)):
            return None
        await forwarder.refresh(variant.endpoints)
        if not self.outages.is_awaited(variant.endpoints):
            return None
        return _try_again(f"Tool server `{variant.server}`, which has `{call.tool}`, is away.", tools_away=True)

    def _refuse(
        self, call: CallRequest, name: str, refusal: gate.Refused, admitted: gate.Admitted | None
    ) -> CallResponse:
        arguments = refusal.arguments or (admitted.arguments if admitted else None)
        text = arguments.text if arguments else ""
        self.audit.record(call, name, text or call.arguments_json, refusal.rule, refusal.status)
        may_return = call.approvals or time.monotonic() < self.warm_at or self.outages.silence()
        if refusal.status == "not_found" and call.agent.offered_effect and may_return:
            return _try_again(f"No tool server offers `{call.tool}` now.", tools_away=True)
        if refusal.status == "unavailable" and admitted and (call.approvals or self.limiter.in_store):
            return _try_again(str(refusal))  # The counts cannot be reached, and runs wait for their store.
        outcome = outcomes.failure(refusal.status, str(refusal))
        return CallResponse(outcome=outcome, arguments_json=text, approval=refusal.approval, rule=refusal.rule)


def _try_again(reason: str, *, tools_away: bool = False, quota_held_by: str = "") -> CallResponse:
    outcome = outcomes.failure("unavailable", reason)
    return CallResponse(outcome=outcome, next=NEXT_TRY_AGAIN, tools_away=tools_away, quota_held_by=quota_held_by)
