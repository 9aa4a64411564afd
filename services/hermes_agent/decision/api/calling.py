"""The RPCs about tools, with no model."""

from hermes_agent.decision.api import requests
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.serving import Serving
from hermes_agent.decision.runs.recalling import TOOLS_OFFERED
from hermes_agent.mesh.proto.internal.v1 import router_pb2
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import ids
from hermes_wire import tracing
from hermes_wire.servers import Rpc

MOST_FOUND = 10_000


class Calling(Serving):
    async def ListTools(self, request: pb.ListToolsRequest, context: Rpc) -> pb.ListToolsResponse:
        async with self._serving(request, context) as caller:
            listing = await self.means.tools.listing(caller.context())
            problems = list(dict.fromkeys(filter(None, [self.reload_problem(), *listing.problems])))
            if problems and not caller.is_operator:  # they name addresses, files, and tools that may be hidden
                problems = [f"The mesh has {len(problems)} problem(s), which its log and the `admin` role are told of."]
            return pb.ListToolsResponse(tools=listing.tools, problems=problems)

    async def GetCatalog(self, request: pb.ListToolsRequest, context: Rpc) -> pb.Catalog:
        async with self._serving(request, context) as caller:
            caller.must_be_operator("see the servers and the policy")
            catalog = await self.means.tools.catalog()
            if (problem := self.reload_problem()) and problem not in catalog.problems:
                catalog.problems.insert(0, problem)
            return catalog

    async def SearchTools(self, request: pb.SearchToolsRequest, context: Rpc) -> pb.SearchToolsResponse:
        async with self._serving(request, context) as caller:
            catalog = await self.means.tools.toolset(caller.context(), self._agent(request.agent, caller).tools)
            top = min(request.top or TOOLS_OFFERED, MOST_FOUND)
            ranking = await self.means.recall.retrieval.rank(catalog, requests.task(request.query), top, None)
            return pb.SearchToolsResponse(tools=[tool.name for tool in ranking.tools], problem=ranking.problem)

    async def CallTool(self, request: pb.CallToolRequest, context: Rpc) -> pb.Call:
        async with self._serving(request, context) as caller:
            self.callers.permit_direct_call(caller)
            call = _direct_call(request, caller)
            key = requests.key(request.request_key, call.tool, call.arguments_json, call.context.context_json)
            response = await self.direct.make(call, key, tracing.from_metadata(context))
            return pb.Call(
                tool=call.tool,
                arguments_json=response.arguments_json or request.arguments_json or "{}",
                status=response.outcome.status,
                result_json=response.outcome.result_json,
                error=response.outcome.error,
                rule=response.rule,
            )

    async def ExplainCall(self, request: pb.ExplainCallRequest, context: Rpc) -> pb.Explanation:
        async with self._serving(request.call, context, supposing=True) as caller:
            call = _direct_call(request.call, caller)
            if request.agent:
                agent = self._agent(request.agent, caller)
                call.context.agent = agent.name
                call.agent.CopyFrom(router_pb2.AgentScope(patterns=agent.tools))
            else:
                self.callers.permit_direct_call(caller)
            return await self.means.tools.explain(call)


def _direct_call(request: pb.CallToolRequest, caller: Caller) -> router_pb2.CallRequest:
    context = caller.context()
    context.call_key, context.context_json = ids.new_id(), requests.context(request.context_json)
    tool = request.tool[: requests.NAME_CHARACTERS]  # still longer than any tool's name, so it is not found
    return router_pb2.CallRequest(tool=tool, arguments_json=request.arguments_json, context=context)
