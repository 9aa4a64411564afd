"""The RPCs that read and follow runs."""

from contextlib import aclosing

from hermes_agent.decision.api import requests, views
from hermes_agent.decision.api.serving import Serving, page_size, page_token
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire.servers import Rpc


class Reading(Serving):
    async def GetRun(self, request: pb.GetRunRequest, context: Rpc) -> pb.Run:
        async with self._serving(request, context) as caller:
            return views.run(await self._run(request.run_id, caller), caller)

    async def ListRuns(self, request: pb.ListRunsRequest, context: Rpc) -> pb.ListRunsResponse:
        async with self._serving(request, context) as caller:
            size, before = page_size(request.page_size), page_token(request.page_token)
            state = pb.RunState.Name(request.state).removeprefix("RUN_STATE_").lower() if request.state else ""
            wanted = {"state": state, "agent": request.agent, "trace_id": request.trace_id, "owner": request.owner}
            wanted = {column: requests.name(column, value) for column, value in wanted.items()}
            return views.page(await self.means.step_log.summaries(caller.sight, before, size + 1, **wanted), size)

    async def WatchRun(self, request: pb.WatchRunRequest, context: Rpc) -> None:
        async with self._serving(request, context) as caller:
            known, (first, *stored) = await self._log(request.run_id, caller, or_decided=True)
            visible = caller.sees(known)
            state = RunState(request.run_id, first)

            async def show(entry: Entry) -> None:
                if visible and entry.seq > request.after_seq and (step := views.step(state, entry)):
                    await context.write(pb.RunEvent(step=step))

            for entry in stored:
                state.apply(entry)
                await show(entry)
            if not request.stored_only:
                async for event in self.runner.follow(state):
                    if isinstance(event, Entry):
                        await show(event)
                    elif visible:
                        await context.write(pb.RunEvent(text=pb.TextDelta(text=event.text, restarted=event.restarted)))
            await context.write(pb.RunEvent(run=views.run(state, caller)))

    async def WatchRuns(self, request: pb.WatchRunsRequest, context: Rpc) -> None:
        async with self._serving(request, context) as caller:
            with self._watching():
                async with aclosing(self.means.step_log.changes(caller.sight)) as batches:
                    await anext(batches)
                    await context.send_initial_metadata(())  # from here on, nothing is missed
                    async for batch in batches:
                        self.runner.check_running()
                        for change in batch:
                            await context.write(views.change(change))

    async def ExportRun(self, request: pb.GetRunRequest, context: Rpc) -> None:
        async with self._serving(request, context) as caller:
            await self._run(request.run_id, caller)
            for line in await self.means.step_log.exported(request.run_id):
                await context.write(pb.ExportedStep(json=line))
