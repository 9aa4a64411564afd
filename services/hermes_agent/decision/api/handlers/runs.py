"""The RPCs that read runs."""

from hermes_agent.decision.api import periods, requests, views
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.details import runs as without_details
from hermes_agent.decision.api.handlers.base import Handlers, page_size, page_token
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.runs.store import connection_waits, questions
from hermes_agent.decision.runs.store.search import query
from hermes_agent.decision.runs.store.usage import families
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import outcomes
from hermes_wire.servers import Rpc

PROBLEMS = [status for status in outcomes.ENDINGS if status != "ok"]


class RunHandlers(Handlers):
    async def GetRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> pb.Run:
        return await self._run_view_with_signal(await self._run(request.run_id, caller), caller)

    async def ListRuns(self, request: pb.ListRunsRequest, caller: Caller, rpc: Rpc) -> pb.ListRunsResponse:
        size, before = page_size(request.page_size), page_token(request.page_token)
        wanted, database = self._filter(request, caller), self.store.database
        if caller.details_withheld:
            found = await without_details.find(database, wanted, caller, before, size + 1)
        else:
            found = await query.find(database, wanted, caller.visibility, before, size + 1)
        asked = await questions.open_in(database, [each.run_id for each in found if each.state == "paused"])
        page = views.page(await families.summaries(database, found), size, asked, caller)
        paused = [each.run_id for each in found if each.state == "paused" and self.connections.are_defined]
        needed = await connection_waits.in_runs(database, paused)
        for run in page.runs:
            run.connections.extend(views.needed_connections(needed.get(run.run_id, ()), caller, self.config))
        return page

    async def ExportRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> None:
        state, log = await self._run(request.run_id, caller), self.store.log
        for line in [without_details.exported(state)] if caller.details_withheld else await log.exported(state.run_id):
            await rpc.write(pb.ExportedStep(json=line))

    def _filter(self, request: pb.ListRunsRequest, caller: Caller) -> query.RunFilter:
        if request.problem and request.problem.lower() not in PROBLEMS:
            raise BadRequest(f"There is no problem {request.problem[:64]!r}. The problems are {', '.join(PROBLEMS)}.")
        has_period = request.since or request.until
        start, end = periods.parse(request.since, request.until, self.config.timezone) if has_period else (None, None)
        return query.RunFilter(
            search=requests.search(request.search),
            tool=requests.name("tool", request.tool),
            problem=request.problem.lower(),
            users=(caller.only_user, requests.name("owner", request.owner)),
            agent=requests.name("agent", request.agent),
            agent_version=requests.name("agent_version", request.agent_version),
            session=requests.name("session", request.session),
            state=pb.RunState.Name(request.state).removeprefix("RUN_STATE_").lower() if request.state else "",
            trace_id=requests.name("trace_id", request.trace_id),
            start=start,
            end=end,
        )
