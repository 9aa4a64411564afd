"""hermes.v1.DecisionService."""

import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Protocol

import grpc

from hermes_agent.config import Config, ConfigError
from hermes_agent.config.watching import Commit
from hermes_agent.decision.api import requests, views
from hermes_agent.decision.api.callers import Caller, Callers, forbidden
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import AgentSpec, Started
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs import ids
from hermes_agent.decision.runs.journal import Text
from hermes_agent.decision.runs.runner import Busy, Launched, Runner, Stopping
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.store import StoreError
from hermes_tools._proto.internal.v1 import router_pb2
from hermes_tools._proto.v1 import decision_pb2 as pb
from hermes_tools._proto.v1 import decision_pb2_grpc
from hermes_tools._wire import tracing
from hermes_tools._wire.links import LinkError
from hermes_tools._wire.servers import Rpc

PAGE_SIZE = 50
LARGEST_PAGE = 500

_RUN_ID = re.compile("[0-9a-f]{26}")


class OnBehalf(Protocol):
    """Every request may name a user and roles."""

    @property
    def user(self) -> str: ...
    @property
    def roles(self) -> Sequence[str]: ...


class Handlers(decision_pb2_grpc.DecisionServiceServicer):
    def __init__(
        self, config: Config, callers: Callers, runner: Runner, step_log: StepLog, models: Models, tools: Tools
    ) -> None:
        self._config, self._callers = config, callers
        self._runner, self._step_log, self._models, self._tools = runner, step_log, models, tools

    def prepare(self, config: Config) -> Commit:
        """Agents reload, and with them who may start each."""
        _ = config.agents, config.timezone
        return lambda: setattr(self, "_config", config)

    async def Run(self, request: pb.RunRequest, context: Rpc) -> pb.Run:
        async with self._serving(request, context) as caller:
            return views.run(await (await self._launch(request, caller, context)).ended())

    async def StartRun(self, request: pb.RunRequest, context: Rpc) -> pb.Run:
        async with self._serving(request, context) as caller:
            return views.run(await (await self._launch(request, caller, context)).stored())

    async def WatchRun(self, request: pb.WatchRunRequest, context: Rpc) -> None:  # type: ignore[override]
        async with self._serving(request, context) as caller:
            state: RunState | None = None
            async for event in self._runner.follow(_run_id(request.run_id), stored_only=request.stored_only):
                if isinstance(event, Text):
                    await context.write(pb.RunEvent(text=pb.TextDelta(text=event.text, restarted=event.restarted)))
                elif state is None:
                    state = _visible(RunState(request.run_id, event), request.run_id, caller)
                else:
                    state.apply(event)
                    if event.seq > request.after_seq and (step := views.step(state, event)):
                        await context.write(pb.RunEvent(step=step))
            await context.write(pb.RunEvent(run=views.run(_visible(state, request.run_id, caller))))

    async def GetRun(self, request: pb.GetRunRequest, context: Rpc) -> pb.Run:
        async with self._serving(request, context) as caller:
            return views.run(_visible(await self._step_log.state(_run_id(request.run_id)), request.run_id, caller))

    async def ListRuns(self, request: pb.ListRunsRequest, context: Rpc) -> pb.ListRunsResponse:
        async with self._serving(request, context) as caller:
            if request.page_token and not _RUN_ID.fullmatch(request.page_token):
                raise BadRequest("The page token is not one that this service gave.")
            size = min(request.page_size or PAGE_SIZE, LARGEST_PAGE)
            return views.page(await self._step_log.summaries(caller.sight, request.page_token, size + 1), size)

    async def ListTools(self, request: pb.ListToolsRequest, context: Rpc) -> pb.ListToolsResponse:
        async with self._serving(request, context) as caller:
            listing = await self._tools.listing(caller.context())
            problems = list(listing.problems)
            if problems and not caller.is_operator:  # they name addresses, files, and tools that may be hidden
                problems = [f"The mesh has {len(problems)} problem(s), which its log and the `admin` role are told of."]
            return pb.ListToolsResponse(tools=listing.tools, problems=problems)

    async def CallTool(self, request: pb.CallToolRequest, context: Rpc) -> pb.Call:
        async with self._serving(request, context) as caller:
            self._callers.permit_direct_call(caller)
            call, parent = _direct_call(request, caller), tracing.from_metadata(context)
            response = (await self._tools.call(call, parent)).response
            if response.stale:
                response = (await self._tools.call(call, parent)).response
            return pb.Call(
                tool=request.tool,
                arguments_json=response.arguments_json or request.arguments_json or "{}",
                status=response.outcome.status,
                result_json=response.outcome.result_json,
                error=response.outcome.error,
            )

    async def ExplainCall(self, request: pb.ExplainCallRequest, context: Rpc) -> pb.Explanation:
        async with self._serving(request.call, context, supposing=True) as caller:
            call = _direct_call(request.call, caller)
            if request.agent:
                agent = self._agent(request.agent, caller)
                call.context.agent = agent.name
                call.agent.CopyFrom(router_pb2.AgentScope(patterns=agent.tools))
            else:
                self._callers.permit_direct_call(caller)
            return await self._tools.explain(call)

    async def _launch(self, request: pb.RunRequest, caller: Caller, rpc: Rpc) -> Launched:
        started = Started(
            input=requests.task(request.input),
            agent=self._agent(request.agent, caller),
            user=caller.user,
            roles=caller.roles,
            actor=caller.actor,
            address=caller.address,
            session=requests.name("session", request.session),
            context_json=requests.context(request.context_json),
            timezone=self._config.timezone,
        )
        return self._runner.launch(started, await self._models.get(started.agent.model), tracing.from_metadata(rpc))

    def _agent(self, wanted: str, caller: Caller) -> AgentSpec:
        name, agents = requests.name("agent", wanted) or "default", self._config.agents
        if name not in agents:
            usable = [other for other, settings in agents.items() if caller.may_start(settings)]
            raise BadRequest(f"There is no agent `{name}`. The agents are {', '.join(usable[:50]) or 'not for you'}.")
        if not caller.may_start(agents[name]):
            raise forbidden(f"User `{caller.user}` may not start agent `{name}`.")
        return requests.agent(name, agents[name])

    @asynccontextmanager
    async def _serving(self, request: OnBehalf, rpc: Rpc, *, supposing: bool = False) -> AsyncIterator[Caller]:
        """Identifies the caller before anything else, and turns each kind of failure into its status."""
        try:
            yield await self._callers.identify(rpc, request.user, request.roles, supposing=supposing)
        except BadRequest as error:
            await rpc.abort(error.code, str(error))
        except ConfigError as error:
            await rpc.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
        except Busy as error:
            await rpc.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
        except (Stopping, StoreError, LinkError) as error:
            await rpc.abort(grpc.StatusCode.UNAVAILABLE, str(error))


def _direct_call(request: pb.CallToolRequest, caller: Caller) -> router_pb2.CallRequest:
    context = caller.context()
    context.call_key, context.context_json = ids.new_id(), requests.context(request.context_json)
    return router_pb2.CallRequest(tool=request.tool, arguments_json=request.arguments_json, context=context)


def _run_id(text: str) -> str:
    if not _RUN_ID.fullmatch(text):
        raise BadRequest(f"There is no run {text[:64]!r}. A run's id is 26 hex digits.", grpc.StatusCode.NOT_FOUND)
    return text


def _visible(state: RunState | None, run_id: str, caller: Caller) -> RunState:
    """Another user's run reads as one that does not exist."""
    if state is None or not caller.sight.includes(state.started):
        raise BadRequest(f"There is no run {run_id}.", grpc.StatusCode.NOT_FOUND)
    return state
