"""The router's use of totals: it reads them for policy, and charges the calls that pass through no ledger."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, CallResponse
from hermes_agent.router.forwarder import RoomTaken
from hermes_agent.router.permits import Permit
from hermes_agent.router.policy.sources import SourceAway
from hermes_agent.store import StoreError
from hermes_agent.store.amounts import Charge, Usage
from hermes_agent.store.totals import Totals
from hermes_wire import tasks
from hermes_wire.proto.v1.tool_pb2 import EFFECT_READ

log = logging.getLogger("hermes.router")

RETRY_SECONDS = 0.5
MOST_GIVING_BACK = 4096  # While this many calls' amounts wait to go back, no further call is charged.


class Tally:
    def __init__(self, totals: Totals) -> None:
        self._totals = totals
        self._giving_back: set[asyncio.Task[None]] = set()
        self._retrying = asyncio.Lock()

    async def usage(self, call: CallRequest, charge: Charge) -> Usage:
        """Raises SourceAway."""
        try:
            return await self._totals.usage(charge, call.context.call_key)
        except StoreError as error:
            raise _away(error) from None

    async def charged(
        self, call: CallRequest, permit: Permit, send: Callable[[], Awaitable[CallResponse]]
    ) -> CallResponse:
        """Charges a read or an idempotent call, and sends it. Raises RoomTaken or SourceAway, and then sends nothing.

        The charge belongs to the call, so where a router dies with it, the call's next attempt takes it over.
        """
        if len(self._giving_back) >= MOST_GIVING_BACK:
            raise _away(StoreError("Too many amounts wait to be given back."))
        call_key, is_read = call.context.call_key, permit.variant.tool.effect == EFFECT_READ
        keeps = not is_read  # Until the store has answered, an earlier attempt may hold the charge.
        try:
            keeps = keeps and await self._totals.is_charged(call_key)
            if not await self._totals.take(call.attempt, permit.totals, call_key or None):
                raise RoomTaken
        except (StoreError, asyncio.CancelledError) as error:
            if not keeps:  # The commit may have been made.
                self._give_back(call.attempt, permit.totals)
            if isinstance(error, StoreError):
                raise _away(error) from None
            raise
        try:
            response = await send()
        except asyncio.CancelledError:
            if is_read:  # An idempotent call runs to its end without its caller.
                self._give_back(call.attempt, permit.totals)
            raise
        if not (keeps or response.counts_in_totals):
            await asyncio.shield(self._give_back(call.attempt, permit.totals))
        return response

    async def close(self) -> None:
        await tasks.cancel(*self._giving_back)

    def _give_back(self, attempt: str, charges: Sequence[Charge]) -> asyncio.Task[None]:
        """Starts to give the amounts back, and goes on until the store answers, even if the caller leaves."""

        async def until_stored() -> None:
            with contextlib.suppress(StoreError):
                return await self._totals.give_back(attempt, charges)
            async with self._retrying:  # One retries at a time, so that a store in trouble is not flooded.
                while True:
                    try:
                        return await self._totals.give_back(attempt, charges)
                    except StoreError:
                        await asyncio.sleep(RETRY_SECONDS)

        self._giving_back.add(task := asyncio.create_task(until_stored()))
        task.add_done_callback(self._giving_back.discard)
        return task


def _away(error: StoreError) -> SourceAway:
    log.error("A call that has a total cannot be counted. %s", error)
    return SourceAway("This tool has a total, and the store that counts it does not answer.")
