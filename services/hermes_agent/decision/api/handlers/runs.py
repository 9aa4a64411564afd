"""The RPCs that read and follow runs."""

from contextlib import aclosing

from hermes_agent.decision.api import requests, revealing, views
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.handlers.base import Handlers, page_size, page_token
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Observed
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire.servers import Rpc


class RunHandlers(Handlers):
    async def GetRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> pb.Run:
        return await self._run_view(await self._run(request.run_id, caller), caller)

    async def ListRuns(self, request: pb.ListRunsRequest, caller: Caller, rpc: Rpc) -> pb.ListRunsResponse:
        size, before = page_size(request.page_size), page_token(request.page_token)
        state = pb.RunState.Name(request.state).removeprefix("RUN_STATE_").lower() if request.state else ""
        wanted = {"state": state, "agent": request.agent, "trace_id": request.trace_id, "owner": request.owner}
        wanted = {column: requests.name(column, value) for column, value in wanted.items()}
        return views.page(await self.store.log.summaries(caller.visibility, before, size + 1, **wanted), size)

    async def WatchRun(self, request: pb.WatchRunRequest, caller: Caller, rpc: Rpc) -> None:
        known, (first, *stored) = await self._log(request.run_id, caller, or_decided=True)
        visible = caller.sees(known)
        state = RunState(request.run_id, first)

        async def show(entry: Entry) -> None:
            if visible and entry.seq > request.after_seq:
                ids = entry.step.concealed if isinstance(entry.step, Observed) else ()
                if step := views.step(state, entry, await revealing.of_run(self.store.database, state, caller, ids)):
                    await rpc.write(pb.RunEvent(step=step))

        for entry in stored:
            state.apply(entry)
            await show(entry)
        if not request.stored_only:
            async for event in self.runner.follow(state):
                if isinstance(event, Entry):
                    await show(event)
                elif visible:
                    await rpc.write(pb.RunEvent(text=pb.TextDelta(text=event.text, restarted=event.restarted)))
        await rpc.write(pb.RunEvent(run=await self._run_view(state, caller)))

    async def WatchRuns(self, request: pb.WatchRunsRequest, caller: Caller, rpc: Rpc) -> None:
        with self._watching():
            async with aclosing(self.store.log.changes(caller.visibility)) as batches:
                await anext(batches)
                await rpc.send_initial_metadata(())  # This tells the client that nothing is missed from here on.
                async for batch in batches:
                    self.runner.admission.check_running()
                    for change in batch:
                        await rpc.write(views.change(change))

    async def ExportRun(self, request: pb.GetRunRequest, caller: Caller, rpc: Rpc) -> None:
        await self._run(request.run_id, caller)
        for line in await self.store.log.exported(request.run_id):
            await rpc.write(pb.ExportedStep(json=line))
