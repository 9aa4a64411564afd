"""One call's way through the router: find, coerce, validate, permit, limit, forward."""

import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass

from opentelemetry.trace import Span

from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_TRY_AGAIN
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, CallResponse
from hermes_agent.router import gate
from hermes_agent.router.audit import Audit
from hermes_agent.router.catalog.catalog import Catalog, Tools, Variant
from hermes_agent.router.catalog.outages import Outages
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.forwarder import Forwarder, RoomTaken, max_wait
from hermes_agent.router.gate import Permit, Refused
from hermes_agent.router.histories import Histories, HistoryNotStored
from hermes_agent.router.live_sources import LiveSources
from hermes_agent.router.lookups import Lookups
from hermes_agent.router.policy.current import CurrentPolicy
from hermes_agent.router.policy.sources import SourceAway
from hermes_agent.router.rate_limiter import RateLimiter
from hermes_agent.router.rate_limits.quota import Bucket
from hermes_agent.router.tally import Tally
from hermes_wire import conventions, jsontext, outcomes, tracing
from hermes_wire.proto.v1.tool_pb2 import CALL_STATUS_UNAVAILABLE, EFFECT_READ, EFFECT_WRITE

_OTHER_STORE = "This tool's calls are counted, and the router's `store` is not the decision service's. Nothing ran."


@dataclass
class Calls:
    catalog: Catalog
    current: CurrentPolicy
    outages: Outages
    limiter: RateLimiter
    tally: Tally
    histories: Histories
    audit: Audit
    forwarder: Forwarder
    tracer: tracing.Tracer
    store_id: str
    warm_at: float  # Until this time.monotonic(), a new router may not yet know a tool that a run was offered.

    def tools(self, call: CallRequest) -> Tools:
        """The tools that a call may name. A run can wait for a tool that is away, and a direct call cannot."""
        return self.catalog.offered if call.context.run_id else self.catalog.tools

    def sources(self, call: CallRequest) -> LiveSources:
        lookups = Lookups(call, self.catalog.offered, self.forwarder, self.audit, self.tracer)
        return LiveSources(call, lookups, self.tally, self.histories)

    async def route(self, call: CallRequest, name: str, span: Span) -> CallResponse:
        """Answers one call. `name` is for metrics: the tool's if it is in the catalog, and else `unknown`."""
        began = time.monotonic()
        while True:
            try:
                async with AsyncExitStack() as held:
                    return await self._judge_and_forward(call, name, span, began, held)
            except HistoryNotStored:
                return _try_again("Policy needs the run's history, which is not stored yet.", needs_history=True)
            except RoomTaken:  # Another call got through, so the rounds end when the room or the contenders do.
                if time.monotonic() - began >= max_wait(call):
                    return _try_again("Other calls took the room of a total first. Nothing ran.")

    async def _judge_and_forward(
        self, call: CallRequest, name: str, span: Span, began: float, held: AsyncExitStack
    ) -> CallResponse:
        permit: Permit | None = None

        async def permit_again() -> Sequence[Bucket]:
            nonlocal permit
            permit = await gate.permit(call, self.tools(call), self.current.policy, self.sources)
            return permit.charges

        try:
            # Find, coerce, validate and permit.
            permit = await gate.permit(call, self.tools(call), self.current.policy, self.sources)
            if permit.totals and call.store_id not in ("", self.store_id):
                raise Refused("unavailable", _OTHER_STORE, "store")
            if away := await self.forwarder.executor_away() or await self._tool_away(call, permit.variant):
                return away
            # Limit.
            due, deferred = self._split_charges(call, permit)
            has_waited = due and await self.limiter.take(call.attempt, due, max_wait(call), permit_again)
            if has_waited and call.context.run_id:
                return _try_again("The call has waited for its turn.", quota_held_by=call.attempt)
            if permit.slot == "reserved":
                call.quota_held_by = call.quota_held_by or (call.attempt if due else "")  # A refusal gives it back.
                if await self._reserve_slot(call, permit, began, held):
                    await permit_again()
        except Refused as refusal:
            span.set_attribute(conventions.RULE, refusal.rule)
            return await self._refuse(call, name, refusal, permit)
        # Forward.
        span.set_attribute(conventions.SERVER, permit.variant.server)
        try:
            if permit.totals and permit.variant.tool.effect != EFFECT_WRITE:
                return await self.tally.charged(call, permit, lambda: self._forward(call, name, permit, (), began))
            return await self._forward(call, name, permit, deferred, began)
        except (RoomTaken, SourceAway) as error:
            if permit.charges:
                await self.limiter.quota.give_back(call.quota_held_by or call.attempt, permit.charges)
            call.quota_held_by = ""
            if isinstance(error, RoomTaken):
                raise
            return _try_again(f"{error} Nothing ran.")

    async def _reserve_slot(self, call: CallRequest, permit: Permit, began: float, held: AsyncExitStack) -> bool:
        """Holds a slot of the tool, and returns whether the call had to wait for it. Raises Refused."""
        reserving = self.forwarder.reserve_slot(call, permit.variant, time.monotonic() - began)
        try:
            reservation = await held.enter_async_context(reserving)
        except LinkError as error:
            raise Refused("unavailable", f"{error} Nothing ran.", permit.granted_by, may_pass_later=True) from None
        if reservation.refusal:
            raise Refused("unavailable", reservation.refusal, permit.granted_by)
        return reservation.has_waited

    def _split_charges(self, call: CallRequest, permit: Permit) -> tuple[Sequence[Bucket], Sequence[Bucket]]:
        """The charges that the router must make now, and those that are left to the ledger's commit."""
        if permit.charges and self.limiter.in_store and call.store_id not in ("", self.store_id):
            raise Refused("unavailable", _OTHER_STORE, permit.charges[0].rule)
        if not permit.charges or call.quota_held_by:
            return (), ()
        may_defer = permit.variant.tool.effect == EFFECT_WRITE and self.limiter.may_defer(permit.charges)
        return ((), permit.charges) if may_defer else (permit.charges, ())

    async def _forward(
        self, call: CallRequest, name: str, permit: Permit, deferred: Sequence[Bucket], began: float
    ) -> CallResponse:
        effect, arguments = permit.variant.tool.effect, permit.facts.arguments.text
        record = self.audit.record(call, name, arguments, permit.granted_by, "allowed", permit.warnings)
        if record is None and effect != EFFECT_READ:
            response = _try_again("The call's audit record cannot be written. Nothing ran.")
        else:
            audit_json, waited = jsontext.dump(record) if effect == EFFECT_WRITE else "", time.monotonic() - began
            totals = permit.totals if effect == EFFECT_WRITE else ()
            response = await self.forwarder.forward(
                call, permit.variant, arguments, waited, audit_json, deferred, totals, slot=permit.slot
            )
        response.bound.extend(permit.facts.bound)
        _describe(response, permit.variant.tool)
        if response.next:
            self.limiter.quota.invalidate(permit.charges)
        if response.outcome.status == CALL_STATUS_UNAVAILABLE:
            if permit.charges and (effect == EFFECT_WRITE or record is None):
                await self.limiter.quota.give_back(call.quota_held_by or call.attempt, permit.charges)
            if call.approvals:  # An approval is not used up by a call that did not run.
                response.next = NEXT_TRY_AGAIN
            return await self._tool_away(call, permit.variant) or response
        return response

    async def _tool_away(self, call: CallRequest, variant: Variant) -> CallResponse | None:
        """The answer that makes a run wait, if no replica of the tool is up."""
        if not (call.context.run_id and self.outages.is_away(variant.endpoints)):
            return None
        await variant.refresh()
        if not self.outages.is_away(variant.endpoints):
            return None
        return _try_again(f"Tool server `{variant.server}`, which has `{call.tool}`, is away.", tools_away=True)

    async def _refuse(self, call: CallRequest, name: str, refusal: Refused, permit: Permit | None) -> CallResponse:
        if call.quota_held_by:
            await self.limiter.quota.give_back(call.quota_held_by, permit.charges if permit else ())
        facts = refusal.facts or (permit.facts if permit else None)
        text = facts.arguments.text if facts else ""
        self.audit.record(call, name, text or call.arguments_json, refusal.rule, refusal.status)
        may_return = call.approvals or time.monotonic() < self.warm_at or self.outages.unanswered()
        if refusal.status == "not_found" and call.agent.offered_effect and may_return:
            return _try_again(f"No tool server offers `{call.tool}` now.", tools_away=True)
        if refusal.may_pass_later:
            return _try_again(refusal.reason, tools_away=True)
        if (
            refusal.status == "unavailable"
            and permit
            and (call.approvals or (permit.charges and self.limiter.in_store))
        ):
            return _try_again(refusal.reason)  # An approval is not used up, and runs wait for the store of the counts.
        outcome = outcomes.failure(refusal.status, refusal.reason)
        if facts and not (refusal.approval and call.context.run_id):  # Only an approver is shown what a lookup found.
            text = facts.shown_arguments
        bound = facts.bound if facts else ()
        response = CallResponse(
            outcome=outcome, arguments_json=text, approval=refusal.approval, rule=refusal.rule, bound=bound
        )
        if variants := self.tools(call).get(call.tool):
            _describe(response, facts.tool if facts else variants[0].tool)
        return response


def _describe(response: CallResponse, tool: CompiledTool) -> None:
    """Adds what a history keeps of the call's tool."""
    response.effect = tool.effect
    response.tags.extend(tool.spec.tags)


def _try_again(
    reason: str, *, tools_away: bool = False, needs_history: bool = False, quota_held_by: str = ""
) -> CallResponse:
    outcome = outcomes.failure("unavailable", reason)
    return CallResponse(
        outcome=outcome,
        next=NEXT_TRY_AGAIN,
        tools_away=tools_away,
        needs_history=needs_history,
        quota_held_by=quota_held_by,
    )
