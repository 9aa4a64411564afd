"""What all handlers share: who is calling, and which status each failure becomes."""

import asyncio
import functools
import re
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from typing import Protocol

import grpc

from hermes_agent.config import Config, ConfigError
from hermes_agent.decision.api import requests
from hermes_agent.decision.api.authentication import Callers
from hermes_agent.decision.api.callers import Caller, forbidden
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import AgentSpec, Entry
from hermes_agent.decision.recall.embeddings import RecallError
from hermes_agent.decision.runs.approvals import Approvals
from hermes_agent.decision.runs.definitions import NotAllowed, Undefined
from hermes_agent.decision.runs.direct import DirectCalls, KeyReused
from hermes_agent.decision.runs.driver import Means
from hermes_agent.decision.runs.refusals import Busy, Stopping
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.sessions import SessionHeld
from hermes_agent.decision.runs.steplog import Sight
from hermes_agent.decision.triggers.service import Triggers
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import StoreError
from hermes_wire.servers import Rpc

WATCHERS = 256
DETAIL_BYTES = 2500  # percent-encoding may triple it, and clients drop a status of over 8 KiB
PAGE_SIZE = 50
LARGEST_PAGE = 500
ID = re.compile("[0-9a-f]{26}")

# In these requests, a `user` whom the caller does not act for narrows the list.
_LISTS = (
    pb.ListRunsRequest,
    pb.WatchRunsRequest,
    pb.ListApprovalsRequest,
    pb.ListOutcomesRequest,
    pb.ListEventsRequest,
)
# These stay open for as long as the caller likes, so they end when the caller's rights do.
_STREAMS = (pb.WatchRunRequest, pb.WatchRunsRequest, pb.ConsumeEventsRequest)
_NOTHING = Sight("\x01")  # no user's name has a control character


class OnBehalf(Protocol):
    """Every request may name a user and roles."""

    @property
    def user(self) -> str: ...
    @property
    def roles(self) -> Sequence[str]: ...


@dataclass
class Serving:
    callers: Callers
    runner: Runner
    means: Means
    approvals: Approvals
    direct: DirectCalls
    triggers: Triggers
    watchers: int = 0
    reload_problem: Callable[[], str] = str

    @property
    def config(self) -> Config:
        return self.means.definitions.config

    @asynccontextmanager
    async def _serving(self, request: OnBehalf, rpc: Rpc, *, supposing: bool = False) -> AsyncIterator[Caller]:
        """Identifies the caller before anything else."""
        listing = isinstance(request, _LISTS)
        identify = functools.partial(
            self.callers.identify, rpc, request.user, request.roles, supposing=supposing, listing=listing
        )
        try:
            caller = narrowed = await identify()
            if listing and _is_filter(request, caller):
                sight = Sight(request.user) if caller.sight.user in (None, request.user) else _NOTHING
                narrowed = replace(caller, sight=sight, only_user=request.user)
            if isinstance(request, _STREAMS):
                async with _ended_by(self.callers.until_revoked(caller, identify)):
                    yield narrowed
            else:
                yield narrowed
        except BadRequest as error:
            await _abort(rpc, error.code, str(error))
        except Undefined as error:
            await _abort(rpc, grpc.StatusCode.INVALID_ARGUMENT, str(error))
        except NotAllowed as error:
            await _abort(rpc, forbidden(str(error)).code, str(error))
        except ConfigError as error:
            await _abort(rpc, grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except SessionHeld as error:
            await _abort(rpc, grpc.StatusCode.ABORTED, str(error))
        except KeyReused:
            await _abort(rpc, grpc.StatusCode.ALREADY_EXISTS, "The request key was used for a different request.")
        except Busy as error:
            await _abort(rpc, grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        except (Stopping, StoreError, LinkError, RecallError) as error:
            await _abort(rpc, grpc.StatusCode.UNAVAILABLE, str(error))

    async def _run(self, run_id: str, caller: Caller) -> RunState:
        return (await self._log(run_id, caller))[0]

    async def _log(self, run_id: str, caller: Caller, *, or_decided: bool = False) -> tuple[RunState, list[Entry]]:
        """Another user's run reads as one that does not exist."""
        if not ID.fullmatch(run_id):
            raise BadRequest(
                f"There is no run {run_id[:64]!r}. A run's id is 26 hex digits.", grpc.StatusCode.NOT_FOUND
            )
        entries = await self.means.step_log.entries(run_id)
        state = RunState.fold(run_id, entries) if entries else None
        if state is None or not (caller.sees(state) or (or_decided and caller.user in state.deciders)):
            raise BadRequest(f"There is no run {run_id}.", grpc.StatusCode.NOT_FOUND)
        return state, entries

    def _agent(self, wanted: str, caller: Caller) -> AgentSpec:
        return self.means.definitions.agent(requests.name("agent", wanted) or "default", caller)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """For a stream that polls the store."""
        if self.watchers >= WATCHERS:
            raise Busy(f"This decision service has its limit of {WATCHERS} streams of all runs or of events.")
        self.watchers += 1
        try:
            yield
        finally:
            self.watchers -= 1


def _is_filter(request: OnBehalf, caller: Caller) -> bool:
    """Callers who give their own name together with roles are saying who they are, as they would with no token."""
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


async def _abort(rpc: Rpc, code: grpc.StatusCode, detail: str) -> None:
    await rpc.abort(code, detail.encode(errors="replace")[:DETAIL_BYTES].decode(errors="ignore"))


def page_size(asked: int) -> int:
    return min(asked or PAGE_SIZE, LARGEST_PAGE)


def page_token(text: str) -> str:
    if text and not ID.fullmatch(text):
        raise BadRequest("The page token is not one that this service gave.")
    return text
