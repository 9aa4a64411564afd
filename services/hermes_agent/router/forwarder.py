"""Hands a permitted call to the executor, once."""

from collections.abc import Sequence
from dataclasses import replace

from hermes_agent.mesh import reports
from hermes_agent.mesh.links import Link, LinkError
from hermes_agent.mesh.proto.internal.v1 import executor_pb2, executor_pb2_grpc, router_pb2
from hermes_agent.mesh.tunnels import Tunnel
from hermes_agent.router.gate import Permit
from hermes_agent.router.rate_limits.quota import Bucket
from hermes_wire import tracing
from hermes_wire.proto.v1 import tool_pb2

SLACK_SECONDS = 5  # beyond the call's deadline, so that the executor's own report of a timeout arrives first
QUEUE_SECONDS = 30  # or the tool's timeout, if that is longer
CONNECT_SECONDS = 2
SETTLE_SECONDS = 30


class Forwarder:
    def __init__(self, executor: Link) -> None:
        self._link = executor
        self.readiness_problem = executor.readiness_problem
        self._stub = executor_pb2_grpc.ExecutorServiceStub(self._link.channel)
        self._tunnel = Tunnel(executor, self._stub)

    async def executor_away(self) -> router_pb2.CallResponse | None:
        """The answer to give if the executor cannot be reached."""
        try:
            await self._link.connect(CONNECT_SECONDS)
        except LinkError as error:
            report = reports.for_failed_call(error, "executor", may_write=False)
            return router_pb2.CallResponse(outcome=report.outcome, next=report.next)
        return None

    async def forward(
        self,
        call: router_pb2.CallRequest,
        permit: Permit,
        waited: float,
        max_wait: float,
        audit_json: str,
        charges: Sequence[Bucket],
    ) -> router_pb2.CallResponse:
        """`patience` is how long the call could wait to start, of which `waited` has gone.

        A write's audit record, and the buckets that it is yet to be charged to, are entered in the ledger with it.
        """
        variant, tool, arguments = permit.variant, permit.variant.tool, permit.facts.arguments.text
        endpoints = [endpoint for endpoint in variant.endpoints if endpoint.up] or variant.endpoints
        replicas = [executor_pb2.Replica(address=each.address, process_id=each.process_id) for each in endpoints]
        seconds = min(tool.timeout, call.seconds_left - waited) if call.HasField("seconds_left") else tool.timeout
        invoke = tool_pb2.InvokeRequest(
            tool=tool.name,
            arguments_json=arguments,
            context=call.context,
            view=call.agent.view,
            attempt=call.attempt if tool.effect == tool_pb2.EFFECT_WRITE else "",
        )
        request = executor_pb2.ExecuteRequest(
            invoke=invoke,
            effect=tool.effect,
            server=variant.server,
            replicas=replicas,
            seconds_left=seconds,
            max_concurrency=tool.spec.max_concurrency,
            queue_seconds=min(max(tool.timeout, QUEUE_SECONDS), max_wait - waited),
            store_id=call.store_id,
            audit_json=audit_json,
            limits=[executor_pb2.Limit(counter=b.counter, most=b.most, seconds=b.seconds) for b in charges],
            trace=tracing.carrier(),
        )
        try:
            report = await self._tunnel.call(
                "Execute", request, executor_pb2.Report, timeout=request.queue_seconds + seconds + SLACK_SECONDS
            )
        except LinkError as error:
            report = reports.for_failed_call(error, "executor", may_write=tool.effect == tool_pb2.EFFECT_WRITE)
        else:
            if report.outcome.status == tool_pb2.CALL_STATUS_UNAVAILABLE and not report.next:
                await replace(variant, endpoints=endpoints).refresh()
                if any(now.process_id != then.process_id for now, then in zip(endpoints, replicas, strict=True)):
                    report.next = executor_pb2.NEXT_TRY_AGAIN  # it was meant for a process that has been replaced
        return router_pb2.CallResponse(outcome=report.outcome, arguments_json=arguments, next=report.next)

    async def settle(self, request: executor_pb2.SettleRequest) -> executor_pb2.Report:
        try:
            return await self._link.call(self._stub.Settle, request, timeout=SETTLE_SECONDS)
        except LinkError as error:
            return reports.for_failed_settle(error, "executor")

    async def close(self) -> None:
        await self._link.close()
