"""The RPCs that stream a run."""

from hermes_agent.decision.api import notices, revealing, views
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.details import runs as without_details
from hermes_agent.decision.api.handlers.start import StartHandlers
from hermes_agent.decision.loop import decide
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Observed
from hermes_agent.decision.loop.waits import DecidedBelow
from hermes_agent.decision.runs.journal import Stalled
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire.servers import Rpc


class WatchHandlers(StartHandlers):
    async def StreamRun(self, request: pb.RunRequest, caller: Caller, rpc: Rpc) -> None:
        run_id = (await self._start(request, caller, rpc)).run_id
        await self.WatchRun(pb.WatchRunRequest(run_id=run_id), caller, rpc)

    async def WatchRun(self, request: pb.WatchRunRequest, caller: Caller, rpc: Rpc) -> None:
        run_id = request.run_id
        known, (first, *stored) = await self._log(run_id, caller, or_decided=True, at_hand=not request.stored_only)
        visible = caller.sees(known)
        state = RunState(run_id, first)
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
                await rpc.write(pb.RunEvent(run_id=run_id, step=step))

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
                    await rpc.write(pb.RunEvent(run_id=run_id, stalled=event.reason))
                elif visible and not caller.details_withheld:
                    unchecked = decide.is_unchecked(state) if unchecked is None else unchecked
                    delta = pb.TextDelta(text=event.text, restarted=event.restarted, unchecked=unchecked)
                    await rpc.write(pb.RunEvent(run_id=run_id, text=delta))
        await rpc.write(pb.RunEvent(run_id=run_id, run=await self._run_view_with_signal(state, caller)))

    async def _decision_below(self, step: DecidedBelow) -> pb.Notice | None:
        """Reads the decision from the descendant's own log, which whoever sees its ancestor may see too."""
        entries = (await self.store.log.entries(step.run_id))[: step.seq]
        if len(entries) < step.seq:  # The descendant has been deleted, or a restore has lost the step.
            return None
        return notices.of_descendant(RunState.replay(step.run_id, entries), entries[-1].step)
