"""Serves the handlers over gRPC: it identifies the caller before each, and turns each failure into a status."""

import asyncio
import functools
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import grpc

from hermes_agent.config import ConfigError
from hermes_agent.decision.api.authentication import Callers
from hermes_agent.decision.api.callers import Caller, forbidden
from hermes_agent.decision.api.details.guard import Guard
from hermes_agent.decision.api.handlers import AllHandlers, sign_in
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.recall.embeddings import RecallError
from hermes_agent.decision.runs.admission import Busy, Stopping
from hermes_agent.decision.runs.budgets.room import OverBudget
from hermes_agent.decision.runs.definitions import NotAllowed, Undefined
from hermes_agent.decision.runs.deleter import NotDeletable
from hermes_agent.decision.runs.direct_calls import KeyReused
from hermes_agent.decision.runs.store import SessionHeld, Visibility
from hermes_agent.decision.runs.store.tombstones import RequestDeleted
from hermes_agent.mesh import refusals, saturation
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import StoreError
from hermes_wire.servers import Rpc

DETAIL_BYTES = 2500  # Percent-encoding may triple it, and clients drop a status of over 8 KiB.

# In these requests, a `user` whom the caller does not act for narrows the list.
_LISTS = (
    pb.ListRunsRequest,
    pb.WatchRunsRequest,
    pb.ListApprovalsRequest,
    pb.ListDecidedApprovalsRequest,
    pb.ListAuditRequest,
    pb.ListOutcomesRequest,
    pb.ListEventsRequest,
    pb.GetUsageRequest,
    pb.GetUsageSeriesRequest,
)
# Their handlers match that name in any case, among what the caller may see.
_IN_ANY_CASE = (pb.ListRunsRequest, pb.GetUsageRequest, pb.GetUsageSeriesRequest)
# These stay open for as long as the caller likes, so they end when the caller's rights do.
_STREAMS = ("StreamRun", "WatchRun", "WatchRuns", "WatchInbox", "ConsumeEvents")
_STARTS = ("Run", "StartRun", "StreamRun")
# The calls that follow from these may need a token in exchange for the caller's own.
_LEAD_TO_CALLS = (*_STARTS, "ResumeRun", "RetryRun", "DecideApproval", "AnswerRun", "CallTool", "SubmitCall")
BRING_WORK = (*_STARTS, "RetryRun", "CallTool", "SubmitCall")
_WITHOUT_TOKEN = (*sign_in.OPEN_REQUESTS, pb.DeliverWebhookRequest)
_NOTHING = Visibility("\x01")  # No user's name has a control character.


def servicer(handlers: AllHandlers) -> Any:
    """An object with a method for each RPC of the proto. An RPC with no handler stops the service from starting."""
    names = pb.DESCRIPTOR.services_by_name["DecisionService"].methods_by_name
    return SimpleNamespace(**{name: _served(name, handlers) for name in names})


def _served(name: str, handlers: AllHandlers) -> Callable[[Any, Rpc], Any]:
    handler, callers, leads_to_calls = Guard(name, handlers), handlers.callers, name in _LEAD_TO_CALLS
    path = f"/{pb.DESCRIPTOR.services_by_name['DecisionService'].full_name}/{name}"

    async def serve(request: Any, rpc: Rpc) -> Any:
        if name in BRING_WORK:
            if saturation.is_check(rpc):
                return await rpc.abort(grpc.StatusCode.CANCELLED, "This request only measured the service's delay.")
            handlers.runner.admission.saturation.count(path)
        explaining, listing = isinstance(request, pb.ExplainCallRequest), isinstance(request, _LISTS)
        named = request.call if explaining else request
        claims_json = getattr(named, "claims_json", "")  # Only a request that leads to calls has claims.
        wait = refusals.for_capacity()
        try:
            if isinstance(request, _WITHOUT_TOKEN):
                stranger = functools.partial(callers.stranger, rpc)
                return await handler(request, await stranger(), rpc, stranger)
            identify = functools.partial(
                callers.identify, rpc, named.user, named.roles, claims_json, explaining=explaining, listing=listing
            )
            is_by_ticket = isinstance(request, pb.CompleteCallRequest)
            caller = narrowed = await (_or_nobody(identify(), callers) if is_by_ticket else identify())
            if leads_to_calls:
                await handlers.note_subject(caller, rpc)
            if listing and _is_filter(request, caller) and not isinstance(request, pb.ListAuditRequest):
                visibility = Visibility(request.user) if caller.visibility.user in (None, request.user) else _NOTHING
                visibility = caller.visibility if isinstance(request, _IN_ANY_CASE) else visibility
                narrowed = replace(caller, visibility=visibility, only_user=request.user)
            if name not in _STREAMS:
                return await handler(request, narrowed, rpc, identify)
            async with _ended_by(callers.until_revoked(caller, identify)):
                return await handler(request, narrowed, rpc, identify)
        except BadRequest as error:
            code, detail = error.code, str(error)
        except Undefined as error:
            code, detail = grpc.StatusCode.INVALID_ARGUMENT, str(error)
        except NotAllowed as error:
            code, detail = forbidden(str(error)).code, str(error)
        except ConfigError as error:
            code, detail = grpc.StatusCode.FAILED_PRECONDITION, str(error)
        except (SessionHeld, NotDeletable) as error:
            code, detail = grpc.StatusCode.ABORTED, str(error)
        except KeyReused:
            code, detail = grpc.StatusCode.ALREADY_EXISTS, "The request key was used for a different request."
        except RequestDeleted:
            code = grpc.StatusCode.ALREADY_EXISTS
            detail = "The request with this key has been carried out, and its record deleted. It is not repeated."
        except Busy as error:
            code, detail = grpc.StatusCode.RESOURCE_EXHAUSTED, str(error)
            if isinstance(error, OverBudget):
                wait = refusals.for_budget(error.step.budget, error.step.room_time)
        except (Stopping, StoreError, LinkError, RecallError) as error:
            code, detail = grpc.StatusCode.UNAVAILABLE, str(error)
        if code is grpc.StatusCode.RESOURCE_EXHAUSTED:
            rpc.set_trailing_metadata(wait)
        return await rpc.abort(code, detail.encode(errors="replace")[:DETAIL_BYTES].decode(errors="ignore"))

    return serve


async def _or_nobody(identifying: Awaitable[Caller], callers: Callers) -> Caller:
    """For a request that a ticket authorises. Without a token that is known, its caller sees no run."""
    try:
        return await identifying
    except BadRequest as error:
        if error.code is not grpc.StatusCode.UNAUTHENTICATED:
            raise
        return callers.marked(Caller("", (), visibility=_NOTHING, authenticated=True))


def _is_filter(request: Any, caller: Caller) -> bool:
    """Whether `user` narrows a list. Callers who give their own name with roles are only saying who they are."""
    introduction = request.user == caller.user and request.roles
    return bool(request.user) and caller.authenticated and not caller.actor and not introduction


@asynccontextmanager
async def _ended_by(refusal: Coroutine[None, None, BadRequest]) -> AsyncIterator[None]:
    """Interrupts the block when the refusal comes, and raises that."""
    waiting = asyncio.create_task(refusal)
    limit = asyncio.timeout(None)

    def interrupt(_: object) -> None:
        if not left:
            limit.reschedule(0)

    left = False
    waiting.add_done_callback(interrupt)
    try:
        async with limit:
            yield
    except TimeoutError:
        if not limit.expired():
            raise
        raise waiting.result() from None
    finally:
        left = True
        waiting.cancel()
