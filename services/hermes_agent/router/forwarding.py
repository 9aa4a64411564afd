"""Hands a permitted call to the executor, once."""

import asyncio

from hermes_agent.router.gate import Admitted
from hermes_tools._proto.internal.v1 import executor_pb2, executor_pb2_grpc, router_pb2
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import outcomes, tracing
from hermes_tools._wire.links import Link, LinkError

SLACK_SECONDS = 5  # beyond the call's deadline, so that the executor's own report of a timeout arrives first
QUEUE_SECONDS = 30  # or the tool's timeout, if that is longer
REFRESH_SECONDS = 2


class Forwarder:
    def __init__(self, executor: Link) -> None:
        self._link = executor
        self._stub = executor_pb2_grpc.ExecutorServiceStub(self._link.channel)

    async def forward(
        self, call: router_pb2.CallRequest, admitted: Admitted, waited: float, patience: float
    ) -> router_pb2.CallResponse:
        """`patience` is how long the call could wait to start, of which `waited` has gone."""
        variant, offer, arguments = admitted.variant, admitted.variant.offer, admitted.arguments.text
        endpoints = [endpoint for endpoint in variant.endpoints if endpoint.up] or variant.endpoints
        replicas = [executor_pb2.Replica(address=each.address, process_id=each.process_id) for each in endpoints]
        seconds = min(offer.timeout, call.seconds_left - waited) if call.HasField("seconds_left") else offer.timeout
        invoke = tool_pb2.InvokeRequest(
            tool=offer.name, arguments_json=arguments, context=call.context, view=call.agent.view
        )
        request = executor_pb2.ExecuteRequest(
            invoke=invoke,
            effect=offer.effect,
            server=variant.server,
            replicas=replicas,
            seconds_left=seconds,
            max_concurrency=offer.spec.max_concurrency,
            queue_seconds=min(max(offer.timeout, QUEUE_SECONDS), patience - waited),
            trace=tracing.carrier(),
        )
        try:
            outcome = await self._link.call(
                self._stub.Execute, request, timeout=request.queue_seconds + seconds + SLACK_SECONDS
            )
        except LinkError as error:
            return router_pb2.CallResponse(outcome=_lost(error, offer.effect), arguments_json=arguments)
        stale = False
        if outcome.status == tool_pb2.CALL_STATUS_UNAVAILABLE:
            await asyncio.wait([endpoint.refresh() for endpoint in endpoints], timeout=REFRESH_SECONDS)
            stale = any(now.process_id != then.process_id for now, then in zip(endpoints, replicas, strict=True))
        return router_pb2.CallResponse(outcome=outcome, arguments_json=arguments, stale=stale)

    async def close(self) -> None:
        await self._link.close()


def _lost(error: LinkError, effect: int) -> tool_pb2.Outcome:
    if not error.sent:
        return outcomes.failure("unavailable", f"{error} Nothing ran.")
    cause = f"The executor did not answer ({error.code.name})."
    return outcomes.in_doubt(cause) if effect == tool_pb2.EFFECT_WRITE else outcomes.failure("unavailable", cause)
