"""Sends a call to a replica, and a read or an idempotent one up to three times."""

import random
import time
from dataclasses import dataclass

import grpc
from opentelemetry.trace import Span

from hermes_agent.executor import results
from hermes_agent.executor.replicas import Connection, Replicas
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import ExecuteRequest
from hermes_wire import conventions, outcomes, tracing
from hermes_wire.proto.v1 import tool_pb2

RETRIES = 2
FIRST_BACKOFF_SECONDS = 0.1

_OWN_FAULTS = (tool_pb2.CALL_STATUS_UNAVAILABLE, tool_pb2.CALL_STATUS_TIMEOUT, tool_pb2.CALL_STATUS_UNSPECIFIED)
_SAME_ON_EVERY_TRY = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.OUT_OF_RANGE)


@dataclass(frozen=True)
class Invocation:
    """`failed` blames the replica or the way to it, not the call, so another try could do better."""

    outcome: tool_pb2.Outcome
    failed: bool
    unanswered: bool = False
    unsent: bool = False


async def invoke(request: ExecuteRequest, connection: Connection, deadline: float) -> Invocation:
    link = connection.link
    request.invoke.process_id = next(each.process_id for each in request.replicas if each.address == link.address)
    metadata = list(tracing.carrier().items())
    try:
        reply = await link.call(
            connection.stub.Invoke,
            request.invoke,
            timeout=deadline - time.monotonic(),
            connect_timeout=0,
            metadata=metadata,
        )
    except LinkError as error:
        outcome = results.from_error(error, request.effect, request.server, request.seconds_left)
        blameless = error.code in _SAME_ON_EVERY_TRY or "larger than max" in str(error)
        return Invocation(
            outcome,
            failed=not blameless,
            unanswered=True,
            unsent=not error.sent and error.code is grpc.StatusCode.UNAVAILABLE,
        )
    if reply is None:  # which is how gRPC hands over what it cannot parse
        return Invocation(results.unreadable(request.effect, request.server), failed=False, unanswered=True)
    transient = reply.transient and reply.status == tool_pb2.CALL_STATUS_ERROR
    return Invocation(
        await results.from_reply(reply, request.effect, request.server), reply.status in _OWN_FAULTS or transient
    )


class Retrier:
    """For calls that are safe to repeat."""

    def __init__(self, replicas: Replicas, tracer: tracing.Tracer) -> None:
        self._replicas, self._tracer = replicas, tracer

    async def send(self, request: ExecuteRequest, span: Span) -> tool_pb2.Outcome:
        deadline = time.monotonic() + request.seconds_left
        addresses = [replica.address for replica in request.replicas]
        tried: list[str] = []
        outcome = results.unreachable(request.server)
        while connection := await self._replicas.choose(request.server, addresses, tried, deadline - time.monotonic()):
            tried.append(connection.link.address)
            span.set_attributes({conventions.ADDRESS: tried[-1], conventions.TRY: len(tried)})
            with self._replicas.using(connection):
                last = await invoke(request, connection, deadline)
            connection.report(failed=last.failed)
            outcome = last.outcome
            backoff = FIRST_BACKOFF_SECONDS * 2 ** (len(tried) - 1) * random.uniform(0.5, 1.5)
            if not (last.failed and len(tried) <= RETRIES and time.monotonic() + 2 * backoff < deadline):
                break
            await self._tracer.wait(backoff, f"retry: {outcomes.STATUS_NAMES[outcome.status]} at {tried[-1]}")
        return outcome
