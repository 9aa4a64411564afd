"""A write is sent once, and after that only asked about."""

import logging
import os
import time

import grpc
from google.protobuf import json_format
from opentelemetry.trace import Span

from hermes_agent.executor import results
from hermes_agent.executor.invocations import invoke
from hermes_agent.executor.ledger import Ledger, Sealed, Sent
from hermes_agent.executor.replicas import Replicas
from hermes_agent.mesh import reports
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_SETTLE, ExecuteRequest, Report
from hermes_agent.store import StoreError
from hermes_wire import addresses, conventions, outcomes
from hermes_wire.proto.v1 import tool_pb2

log = logging.getLogger("hermes.executor")

WAIT_SECONDS = 5  # of one Settle, so that the hops above need no long deadline
LAST_WAIT_SECONDS = 0.2
ANSWER_SECONDS = 5

_NOT_RUN = "The call was lost on its way to the tool. Nothing ran."


class Writes:
    def __init__(self, replicas: Replicas, ledger: Ledger) -> None:
        self._replicas, self._ledger = replicas, ledger

    async def send(self, request: ExecuteRequest, span: Span) -> Report:
        process_ids = {replica.address: replica.process_id for replica in request.replicas}
        connection = await self._replicas.choose(request.server, list(process_ids), (), request.seconds_left)
        if connection is None:
            return Report(outcome=results.unreachable(request.server))
        address = connection.link.address
        span.set_attribute(conventions.ADDRESS, address)
        with self._replicas.using(connection):
            try:
                sent = Sent(request.server, address, process_ids[address], request.seconds_left)
                won = await self._ledger.enter(request.invoke.attempt, sent, request.audit_json, request.limits)
            except StoreError as error:
                log.error("A write was not sent. %s", error)
                return reports.try_again("The executor cannot reach its ledger. Nothing ran.")
            if not won:
                return reports.settle("The ledger already has this attempt, or a rate limit has no room for it.")
            tried = await invoke(request, connection, time.monotonic() + request.seconds_left)
        connection.report(failed=tried.failed)
        if tried.unsent and len(process_ids) > 1:  # this replica has just gone, and another may take a new attempt
            return reports.try_again(tried.outcome.error)
        if tried.unanswered and tried.outcome.status == tool_pb2.CALL_STATUS_OUTCOME_UNKNOWN:
            return Report(outcome=tried.outcome, next=NEXT_SETTLE)
        return Report(outcome=tried.outcome)

    async def keep(self, attempt: str, report: Report) -> None:
        """For an answer that nobody was left to hear. The tool server could give it again, but may be stopping too."""
        if not report.next:
            try:
                await self._ledger.keep_outcome(attempt, json_format.MessageToJson(report.outcome, indent=None))
            except StoreError as error:
                log.warning("Only its tool server knows the outcome of a write. %s", error)

    async def settle(self, attempt: str) -> Report:
        try:
            found = await self._ledger.look_up_or_seal(attempt)
        except StoreError as error:
            log.error("A write cannot be settled yet. %s", error)
            return reports.settle("The executor cannot reach its ledger.")
        if isinstance(found, Sealed):
            return reports.try_again(_NOT_RUN)
        if not isinstance(found, Sent):
            return _unknown("The call is older than the ledger remembers, or from before the store was restored.")
        if found.outcome:
            return Report(outcome=json_format.Parse(found.outcome, tool_pb2.Outcome(), ignore_unknown_fields=True))
        if not found.process_id or _has_vanished(found.address):
            return _unknown(f"The answer of tool server `{found.server}` was lost, and it cannot be asked.")
        return await self._ask(attempt, found)

    async def _ask(self, attempt: str, sent: Sent) -> Report:
        """Until the call's deadline has passed, and once more after that."""
        connection, who = self._replicas.connection(sent.server, sent.address), f"Tool server `{sent.server}`"
        wait = max(min(sent.seconds_left, WAIT_SECONDS), LAST_WAIT_SECONDS)
        request = tool_pb2.SettleRequest(attempt=attempt, process_id=sent.process_id, wait_seconds=wait)
        for_now = reports.settle if sent.seconds_left > 0 else _unknown
        try:
            reply = await connection.link.call(connection.stub.Settle, request, timeout=wait + ANSWER_SECONDS)
        except LinkError as error:
            if error.code is grpc.StatusCode.UNIMPLEMENTED:
                return _unknown(f"{who} gave no outcome, and has no Settle to ask for one.")
            return for_now(f"{who} gave no outcome, and could not be reached by the call's deadline.")
        if reply is None:  # gRPC could not parse it
            return _unknown(f"{who} gave no outcome that can be read.")
        match reply.settlement:
            case tool_pb2.SETTLEMENT_NOT_RUN:
                return reports.try_again(_NOT_RUN)
            case tool_pb2.SETTLEMENT_RUNNING:
                return for_now("The tool was still at work when the call's deadline passed.")
            case tool_pb2.SETTLEMENT_ENDED:
                return Report(outcome=await results.from_reply(reply.outcome, tool_pb2.EFFECT_WRITE, sent.server))
        return _unknown(f"{who} has restarted or forgotten the call since it was sent.")


def _unknown(cause: str) -> Report:
    return Report(outcome=outcomes.in_doubt(cause))


def _has_vanished(address: str) -> bool:
    """The socket of a command's own tool process goes with that command, and its name is never used again."""
    return addresses.is_unix(address) and not os.path.isdir(os.path.dirname(address.removeprefix("unix:")))
