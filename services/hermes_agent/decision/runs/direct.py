"""Calls with no model. With a request key, the attempt is stored before it is sent, so a repeat only asks about it."""

import asyncio
import logging
import random
import time
from collections.abc import Coroutine

from google.protobuf import json_format

from hermes_agent.decision.runs.appending import RequestKey
from hermes_agent.decision.runs.outcomes import of_direct_call
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.mesh.proto.internal.v1.executor_pb2 import NEXT_TRY_AGAIN
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, CallResponse
from hermes_agent.store import Database, Statement, StoreError
from hermes_agent.store.ids import new_id
from hermes_wire import outcomes, tracing
from hermes_wire.proto.v1.tool_pb2 import CALL_STATUS_OUTCOME_UNKNOWN

log = logging.getLogger("hermes.runs")

TRY_AGAIN_SECONDS = 5
STORE_PATIENCE_SECONDS = 20
HEAD_START_SECONDS = 2  # for another's attempt to reach the ledger, before asking about it would rule it out

_REACHED_THE_TOOL = ("ok", "error", "timeout", "outcome_unknown")


class KeyReused(Exception):
    """The request key belongs to a different request."""


class DirectCalls:
    def __init__(self, database: Database, tools: Tools) -> None:
        self._database, self._tools = database, tools
        self._upkeep: set[asyncio.Task[None]] = set()  # work that outlasts its caller

    async def make(self, call: CallRequest, request: RequestKey, parent: tracing.Carrier) -> CallResponse:
        """Raises KeyReused or StoreError. A key is used up only by a call that reached its tool."""
        began, tries = time.monotonic(), 0
        while True:
            call.attempt = new_id()
            response = await (self._once_for_key(call, request, parent) if request.key else self._send(call, parent))
            if response.next != NEXT_TRY_AGAIN or (tries and time.monotonic() - began > TRY_AGAIN_SECONDS):
                return response
            await asyncio.sleep(min(0.05 * 2 ** (tries := tries + 1), 1) * random.uniform(0.5, 1.5))

    async def close(self, seconds: float) -> None:
        """A call that has no outcome by then is recorded as unknown."""
        for _ in range(2):  # The second round gives up on a store that does not answer.
            if self._upkeep:
                await asyncio.wait(self._upkeep, timeout=seconds)
            for task in self._upkeep:
                task.cancel()

    async def _send(self, call: CallRequest, parent: tracing.Carrier) -> CallResponse:
        try:
            response = await self._tools.call(call, parent=parent)
        except asyncio.CancelledError:  # The caller has gone, perhaps in the middle of a write.
            self._keep_up(self._follow_up(call, parent))
            raise
        return await self._noted(call, response)

    async def _follow_up(self, call: CallRequest, parent: tracing.Carrier) -> None:
        response = CallResponse(outcome=outcomes.in_doubt("Its caller left, and then the decision service stopped."))
        try:
            response = await self._tools.settle(call, parent)
        finally:
            await self._open_outcome(call, response)

    async def _noted(self, call: CallRequest, response: CallResponse) -> CallResponse:
        if response.outcome.status == CALL_STATUS_OUTCOME_UNKNOWN:
            await asyncio.shield(self._keep_up(self._open_outcome(call, response)))
        return response

    async def _open_outcome(self, call: CallRequest, response: CallResponse) -> None:
        """If it is unknown. The caller is told so even if the store cannot be, or it might simply call again."""
        deadline = time.monotonic() + STORE_PATIENCE_SECONDS
        while response.outcome.status == CALL_STATUS_OUTCOME_UNKNOWN:
            try:
                await self._database.write([of_direct_call(call, response)])
                break
            except StoreError as error:
                if time.monotonic() > deadline:
                    log.error("The unknown outcome of a direct call of `%s` is not recorded. %s", call.tool, error)
                    break
                await asyncio.sleep(0.5)

    def _keep_up(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        self._upkeep.add(task := asyncio.create_task(work))
        task.add_done_callback(self._upkeep.discard)
        return task

    async def _once_for_key(self, call: CallRequest, request: RequestKey, parent: tracing.Carrier) -> CallResponse:
        own, row, key = call.attempt, "owner = ? AND request_key = ?", (call.context.user, request.key)
        *_, [(digest, call.context.call_key, call.attempt, age, stored)] = await self._database.write(
            [
                Statement(
                    "INSERT INTO calls VALUES (?, ?, ?, ?, '', {now}, NULL) ON CONFLICT DO NOTHING",
                    (*key, request.digest, call.context.call_key),
                ),
                Statement(
                    f"UPDATE calls SET attempt = ?, attempted_at = {{now}} "
                    f"WHERE {row} AND attempt = '' AND request_digest = ?",
                    (own, *key, request.digest),
                ),
                Statement(
                    f"SELECT request_digest, call_key, attempt, {{now}} - attempted_at, outcome FROM calls WHERE {row}",
                    key,
                ),
            ]
        )
        if digest != request.digest:
            raise KeyReused
        if stored is not None:
            return json_format.Parse(stored, CallResponse(), ignore_unknown_fields=True)
        if call.attempt == own:
            response = await self._send(call, parent)
        else:
            await asyncio.sleep(max(0, min(HEAD_START_SECONDS, HEAD_START_SECONDS - age)))
            response = await self._noted(call, await self._tools.settle(call, parent))
        unanswered = f"WHERE {row} AND attempt = ? AND outcome IS NULL"
        if not response.next and outcomes.STATUS_NAMES[response.outcome.status] in _REACHED_THE_TOOL:
            noting = Statement(
                f"UPDATE calls SET outcome = ? {unanswered}",
                (json_format.MessageToJson(response, indent=None), *key, call.attempt),
            )
        else:
            noting = Statement(f"UPDATE calls SET attempt = '' {unanswered}", (*key, call.attempt))
        await self._database.write([noting])
        return response
