"""The RPCs that read and follow runs."""

from hermes_agent.decision.api import notices, periods, requests, revealing, views
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.details import runs as without_details
from hermes_agent.decision.api.handlers.base import Handlers, page_size, page_token
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Observed
from hermes_agent.decision.loop.waits import DecidedBelow
from hermes_agent.decision.runs.journal import Stalled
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

    async def WatchRun(self, request: pb.WatchRunRequest, caller: Caller, rpc: Rpc) -> None:
        known, (first, *stored) = await self._log(
            request.run_id, caller, or_decided=True, at_hand=not request.stored_only
        )
        visible = caller.sees(known)
        state = RunState(request.run_id, first)
        told_state = state.name

        async def show(entry: Entry) -> None:
            nonlocal told_state
            if not (visible and entry.seq > request.after_seq):
                return
            if isinstance(entry.step, DecidedBelow):
                notice = await self._decision_below(entry.step)
                step = notice and views.placed(pb.Step(notice=notice), state, entry)
            elif caller.details_withheld:
                step = without_details.step(state, entry, told_state)
            else:
                ids = entry.step.concealed if isinstance(entry.step, Observed) else ()
                step = views.step(state, entry, await revealing.of_run(self.store.database, state, caller, ids))
            if step:
                told_state = state.name
                await rpc.write(pb.RunEvent(step=step))

        for entry in stored:
            state.apply(entry)
            await show(entry)
        if not request.stored_only:
            unchecked: bool | None = None
            async for event in self.runner.follow(state):
                if isinstance(event, Entry):
                    unchecked = None
                    await show(event)
                elif isinstance(event, Stalled):
                    await rpc.write(pb.RunEvent(stalled=event.reason))
                elif visible and not caller.details_withheld:
                    unchecked = decide.is_unchecked(state) if unchecked is None else unchecked
                    delta = pb.TextDelta(text=event.text, restarted=event.restarted, unchecked=unchecked)
                    await rpc.write(pb.RunEvent(text=delta))
        await rpc.write(pb.RunEvent(run=await self._run_view_with_signal(state, caller)))

    async def ExportRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> None:
        state, log = await self._run(request.run_id, caller), self.store.log
        for line in [without_details.exported(state)] if caller.details_withheld else await log.exported(state.run_id):
            await rpc.write(pb.ExportedStep(json=line))

    async def _decision_below(self, step: DecidedBelow) -> pb.Notice | None:
        """Reads the decision from the descendant's own log, which whoever sees its ancestor may see too."""
        entries = (await self.store.log.entries(step.run_id))[: step.seq]
        if len(entries) < step.seq:  # The descendant has been deleted, or a restore has lost the step.
            return None
        return notices.of_descendant(RunState.replay(step.run_id, entries), entries[-1].step)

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
