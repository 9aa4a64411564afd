"""Sends a call to a replica, and a read or an idempotent one up to three times."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import grpc
from opentelemetry.trace import Span

from hermes_agent.executor import results
from hermes_agent.executor.concealment import Concealment
from hermes_agent.executor.delivery import deliver
from hermes_agent.executor.replicas import Connection, Replicas
from hermes_agent.mesh import reports
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import Concealed, ExecuteRequest, Report
from hermes_agent.mesh.proto.v1.decision_pb2 import FileRef
from hermes_agent.mesh.tracer import Tracer
from hermes_agent.store import Database
from hermes_wire import conventions, outcomes, tracing
from hermes_wire.proto.v1 import tool_pb2

RETRIES = 2
FIRST_BACKOFF_SECONDS = 0.1

_NO_PROXY_RETRIES = ("x-envoy-max-retries", "0")  # Istio's sidecars retry a call by default, when its server dies.
_REPLICA_FAULTS = (tool_pb2.CALL_STATUS_UNAVAILABLE, tool_pb2.CALL_STATUS_TIMEOUT, tool_pb2.CALL_STATUS_UNSPECIFIED)
_PERMANENT_ERRORS = (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.OUT_OF_RANGE)


@dataclass(frozen=True)
class Invocation:
    """How one Invoke ended. `failed` blames the replica or the network, so a retry could do better."""

    outcome: tool_pb2.Outcome
    failed: bool
    unanswered: bool = False
    unsent: bool = False
    concealed: Concealed | None = None
    files: Sequence[FileRef] = ()


async def invoke(request: ExecuteRequest, connection: Connection, deadline: float, database: Database) -> Invocation:
    """Sends the call once, stores its files, and conceals what policy says. A gRPC error may quote the tool, too."""
    invocation = await _invoke(request, connection, deadline)
    conceals = request.conceal and (
        not invocation.unanswered or invocation.outcome.status == tool_pb2.CALL_STATUS_ERROR
    )
    if not (conceals or invocation.outcome.files):
        return invocation
    concealment, store = Concealment.of(request) if conceals else None, None if request.discard_files else database
    report = await deliver(invocation.outcome, request.invoke, request.effect, concealment, store)
    concealed = report.concealed if report.HasField("concealed") else None
    return replace(invocation, outcome=report.outcome, concealed=concealed, files=report.files)


async def _invoke(request: ExecuteRequest, connection: Connection, deadline: float) -> Invocation:
    link = connection.link
    request.invoke.process_id = next(each.process_id for each in request.replicas if each.address == link.address)
    method, metadata, timeout = connection.stub.Invoke, list(tracing.carrier().items()), deadline - time.monotonic()
    if request.effect == tool_pb2.EFFECT_WRITE:
        metadata.append(_NO_PROXY_RETRIES)
    tokens = [each.token for each in request.invoke.tokens]
    try:
        reply = await link.call(method, request.invoke, timeout=timeout, connect_timeout=0, metadata=metadata)
    except LinkError as error:
        outcome = results.from_error(error, request.effect, request.server, request.seconds_left, tokens)
        is_permanent = error.code in _PERMANENT_ERRORS or "larger than max" in str(error)
        unsent = not error.sent and error.code is grpc.StatusCode.UNAVAILABLE
        return Invocation(outcome, failed=not is_permanent, unanswered=error.sent, unsent=unsent)
    if reply is None:  # gRPC gives None for a reply that it cannot parse.
        return Invocation(results.unreadable(request.effect, request.server), failed=False, unanswered=True)
    if reply.status == tool_pb2.CALL_STATUS_PENDING and not request.invoke.ticket:
        return Invocation(results.cannot_wait(request.effect), failed=False)
    outcome = await results.from_reply(reply, request.effect, request.server, tokens)
    is_transient = reply.transient and reply.status == tool_pb2.CALL_STATUS_ERROR and not outcome.rejected_connection
    return Invocation(outcome, failed=reply.status in _REPLICA_FAULTS or is_transient)


async def invoke_with_retries(
    request: ExecuteRequest, replicas: Replicas, database: Database, tracer: Tracer, span: Span
) -> Report:
    """Sends a call that is safe to repeat, each time to the best replica that has not been tried."""
    deadline = time.monotonic() + request.seconds_left
    addresses = [replica.address for replica in request.replicas]
    tried: list[str] = []
    last = Invocation(results.unreachable(request.server), failed=False)
    counts, is_read = False, request.effect == tool_pb2.EFFECT_READ
    while connection := await replicas.choose(request.server, addresses, tried, deadline - time.monotonic()):
        tried.append(connection.link.address)
        span.set_attributes({conventions.ADDRESS: tried[-1], conventions.TRY: len(tried)})
        with replicas.using(connection):
            last = await invoke(request, connection, deadline, database)
        connection.report(failed=last.failed)
        outcome = last.outcome
        broke_off = last.unanswered or (last.failed and outcome.status == tool_pb2.CALL_STATUS_ERROR)
        status = "outcome_unknown" if broke_off else outcomes.STATUS_NAMES[outcome.status]
        counts |= reports.counts_in_totals(status, is_read=is_read)
        backoff = FIRST_BACKOFF_SECONDS * 2 ** (len(tried) - 1) * random.uniform(0.5, 1.5)
        if not (last.failed and len(tried) <= RETRIES and time.monotonic() + 2 * backoff < deadline):
            break
        await tracer.wait(backoff, f"retry: {outcomes.STATUS_NAMES[outcome.status]} at {tried[-1]}")
    return Report(outcome=last.outcome, concealed=last.concealed, files=last.files, counts_in_totals=counts)
