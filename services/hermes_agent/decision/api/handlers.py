"""hermes.v1.DecisionService."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import grpc

from hermes_agent.config import Config, ConfigError
from hermes_agent.decision.api import requests, views
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Started
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs import ids
from hermes_agent.decision.runs.journal import Text
from hermes_agent.decision.runs.runner import Busy, Launched, Runner, Stopping
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.store import StoreError
from hermes_tools._proto.internal.v1 import router_pb2
from hermes_tools._proto.v1 import decision_pb2 as pb
from hermes_tools._proto.v1 import decision_pb2_grpc, tool_pb2
from hermes_tools._wire import tracing
from hermes_tools._wire.links import LinkError
from hermes_tools._wire.servers import Rpc

PAGE_SIZE = 50
LARGEST_PAGE = 500

_RUN_ID = re.compile("[0-9a-f]{26}")


class Handlers(decision_pb2_grpc.DecisionServiceServicer):
    def __init__(self, config: Config, runner: Runner, step_log: StepLog, models: Models, tools: Tools) -> None:
        self._config, self._runner, self._step_log, self._models, self._tools = config, runner, step_log, models, tools

    async def Run(self, request: pb.RunRequest, context: Rpc) -> pb.Run:
        async with _as_status(context):
            return views.run(await (await self._launch(request, context)).ended())

    async def StartRun(self, request: pb.RunRequest, context: Rpc) -> pb.Run:
        async with _as_status(context):
            return views.run(await (await self._launch(request, context)).stored())

    async def WatchRun(self, request: pb.WatchRunRequest, context: Rpc) -> None:  # type: ignore[override]
        async with _as_status(context):
            state: RunState | None = None
            async for event in self._runner.follow(_run_id(request.run_id), stored_only=request.stored_only):
                if isinstance(event, Text):
                    await context.write(pb.RunEvent(text=pb.TextDelta(text=event.text, restarted=event.restarted)))
                elif state is None:
                    state = _visible(RunState(request.run_id, event), request.run_id, request.user)
                else:
                    state.apply(event)
                    if event.seq > request.after_seq and (step := views.step(state, event)):
                        await context.write(pb.RunEvent(step=step))
            await context.write(pb.RunEvent(run=views.run(_visible(state, request.run_id, request.user))))

    async def GetRun(self, request: pb.GetRunRequest, context: Rpc) -> pb.Run:
        async with _as_status(context):
            return views.run(
                _visible(await self._step_log.state(_run_id(request.run_id)), request.run_id, request.user)
            )

    async def ListRuns(self, request: pb.ListRunsRequest, context: Rpc) -> pb.ListRunsResponse:
        async with _as_status(context):
            if request.page_token and not _RUN_ID.fullmatch(request.page_token):
                raise BadRequest("The page token is not one that this service gave.")
            size = min(request.page_size or PAGE_SIZE, LARGEST_PAGE)
            user = requests.name("user", request.user) or None
            found = await self._step_log.summaries(user, request.page_token, size + 1)
            page, room = pb.ListRunsResponse(), views.RUN_BYTES
            for summary in found:
                message = views.summary(summary)
                room -= message.ByteSize()
                if len(page.runs) == size or room < 0:
                    page.next_page_token = page.runs[-1].run_id
                    break
                page.runs.append(message)
            return page

    async def ListTools(self, request: pb.ListToolsRequest, context: Rpc) -> pb.ListToolsResponse:
        async with _as_status(context):
            listing = await self._tools.listing(tool_pb2.CallContext(user=requests.user(request.user, context)))
            return pb.ListToolsResponse(tools=listing.tools, problems=listing.problems)

    async def CallTool(self, request: pb.CallToolRequest, context: Rpc) -> pb.Call:
        async with _as_status(context):
            call, parent = _direct_call(request, context), tracing.from_metadata(context)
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
        async with _as_status(context):
            call = _direct_call(request.call, context)
            if request.agent:
                agent = requests.agent(request.agent, self._config.agents)
                call.context.agent = agent.name
                call.agent.CopyFrom(router_pb2.AgentScope(patterns=agent.tools))
            return await self._tools.explain(call)

    async def _launch(self, request: pb.RunRequest, rpc: Rpc) -> Launched:
        started = Started(
            input=requests.task(request.input),
            agent=requests.agent(request.agent, self._config.agents),
            user=requests.user(request.user, rpc),
            session=requests.name("session", request.session),
            context_json=requests.context(request.context_json),
            timezone=self._config.timezone,
        )
        return self._runner.launch(started, await self._models.get(started.agent.model), tracing.from_metadata(rpc))


def _direct_call(request: pb.CallToolRequest, rpc: Rpc) -> router_pb2.CallRequest:
    caller = tool_pb2.CallContext(
        user=requests.user(request.user, rpc),
        call_key=ids.new_id(),
        context_json=requests.context(request.context_json),
    )
    return router_pb2.CallRequest(tool=request.tool, arguments_json=request.arguments_json, context=caller)


def _run_id(text: str) -> str:
    if not _RUN_ID.fullmatch(text):
        raise BadRequest(f"There is no run {text[:64]!r}. A run's id is 26 hex digits.", grpc.StatusCode.NOT_FOUND)
    return text


def _visible(state: RunState | None, run_id: str, user: str) -> RunState:
    """Another user's run reads as one that does not exist."""
    if state is None or (user and user != state.started.user):
        raise BadRequest(f"There is no run {run_id}.", grpc.StatusCode.NOT_FOUND)
    return state


@asynccontextmanager
async def _as_status(rpc: Rpc) -> AsyncIterator[None]:
    try:
        yield
    except BadRequest as error:
        await rpc.abort(error.code, str(error))
    except ConfigError as error:
        await rpc.abort(grpc.StatusCode.FAILED_PRECONDITION, str(error))
    except Busy as error:
        await rpc.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, str(error))
    except (Stopping, StoreError, LinkError) as error:
        await rpc.abort(grpc.StatusCode.UNAVAILABLE, str(error))
