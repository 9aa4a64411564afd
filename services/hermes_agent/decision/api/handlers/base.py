"""What the handlers of all RPCs share: the parts of the service, and look-ups on behalf of a caller."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import grpc

from hermes_agent.config import Config
from hermes_agent.decision.api import notices, requests, revealing, views
from hermes_agent.decision.api.authentication import Callers
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.api.waiters import Waiters
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import AgentSpec, Entry
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.recall.service import Recall
from hermes_agent.decision.runs.admission import Busy
from hermes_agent.decision.runs.connections import Connections
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.runs.direct_calls import DirectCalls
from hermes_agent.decision.runs.router_client import RouterClient
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.store import RunStore, waits
from hermes_agent.decision.runs.store.usage import families
from hermes_agent.decision.triggers.service import Triggers
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.mesh.tracer import Tracer

WATCHERS = 256
PAGE_SIZE = 50
LARGEST_PAGE = 500
ID = re.compile("[0-9a-f]{26}")


@dataclass(kw_only=True)
class Handlers:
    """A subclass has a method `(request, caller, rpc)` for each of its RPCs."""

    callers: Callers
    definitions: Definitions
    runner: Runner
    store: RunStore
    router: RouterClient
    models: Models
    recall: Recall
    direct: DirectCalls
    triggers: Triggers
    connections: Connections
    tracer: Tracer
    reload_problem: Callable[[], str] = str
    watchers: int = 0
    subjects: set[str] = field(default_factory=set)  # These are the digests of OIDC tokens that it has kept.
    waiters: Waiters = field(default_factory=Waiters)

    @property
    def config(self) -> Config:
        return self.definitions.config

    async def _run_view(self, state: RunState, caller: Caller) -> pb.Run:
        """The run as this caller sees it, with what its children have used so far."""
        revealed = await revealing.of_run(self.store.database, state, caller, list(state.concealed))
        message = views.run(state, await families.summary(self.store.log, state), caller, revealed)
        if caller.sees(state):
            message.connections.extend(views.needed_connections(waits.of_run(state), caller, self.config))
        return message

    async def _run_view_with_signal(self, state: RunState, caller: Caller) -> pb.Run:
        """The same, with any pause or cancel that has yet to take effect. That takes one more read."""
        message = await self._run_view(state, caller)
        signal = await self.store.leases.signal_of(state.run_id) if caller.sees(state) and not state.ended else None
        if signal and not (state.paused and signal.kind == "pause"):
            message.stopping.CopyFrom(notices.stopping(state, signal))
        return message

    async def _run(self, run_id: str, caller: Caller) -> RunState:
        return (await self._log(run_id, caller))[0]

    async def _log(
        self, run_id: str, caller: Caller, *, or_decided: bool = False, at_hand: bool = False
    ) -> tuple[RunState, list[Entry]]:
        """A run's state and its steps. Another user's run reads as one that does not exist.

        Steps `at_hand` are not read again. They may be behind, if another process has just taken the run over.
        """
        if not ID.fullmatch(run_id):
            raise BadRequest(
                f"There is no run {run_id[:64]!r}. A run's id is 26 hex digits.", grpc.StatusCode.NOT_FOUND
            )
        entries = self.runner.executions.stored_steps(run_id) if at_hand else []
        entries = entries or await self.store.log.entries(run_id)
        state = RunState.replay(run_id, entries) if entries else None
        if state is None or not (caller.sees(state) or (or_decided and caller.user in state.deciders)):
            raise BadRequest(f"There is no run {run_id}.", grpc.StatusCode.NOT_FOUND)
        return state, entries

    def _agent(self, wanted: str, caller: Caller) -> AgentSpec:
        return self.definitions.agent(requests.name("agent", wanted) or "default", caller)

    def _side_asked(self, canary: bool, caller: Caller) -> bool:
        """Returns `canary`, if the caller may choose a side. One that may act for others could choose by the user."""
        if not caller.actor:
            caller.must_be_operator("choose between an agent's stable side and its canary")
        if canary and not any(agent.canary for agent in self.config.agents.values()):
            raise BadRequest("The canary was asked for, but no agent of the config has a `canary`.")
        return canary

    @contextmanager
    def _watching(self) -> Iterator[None]:
        """Counts a stream that polls the store against the limit on those. Raises Busy."""
        if self.watchers >= WATCHERS:
            raise Busy(f"This decision service has its limit of {WATCHERS} streams of all runs or of events.")
        self.watchers += 1
        try:
            yield
        finally:
            self.watchers -= 1


def page_size(asked: int) -> int:
    return min(asked or PAGE_SIZE, LARGEST_PAGE)


def page_token(text: str) -> str:
    if text and not ID.fullmatch(text):
        raise BadRequest("The page token is not one that this service gave.")
    return text
