"""The asyncio client, with its methods for runs and approvals."""

import asyncio
import copy
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, Self, Unpack

from hermes_agent.client import requests, results
from hermes_agent.client.channel import Channel
from hermes_agent.client.errors import HermesError
from hermes_agent.client.events import EventMethods
from hermes_agent.client.facts import FactMethods
from hermes_agent.client.outcomes import OutcomeMethods
from hermes_agent.client.requests import RunOptions, Who, build, only_who
from hermes_agent.client.results import Approval, Call, Change, Run, Step, Text
from hermes_agent.client.tools import ToolMethods
from hermes_agent.mesh.links import Metadata
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_tools import Tls

Event = Text | Step | Run


class AsyncClient(ToolMethods, FactMethods, EventMethods, OutcomeMethods):
    """A client of the decision service at HOST:PORT. Its methods raise HermesError.

    Whatever starts or waits for a run reconnects for up to two minutes if the service goes away. Without `tls`, the
    HERMES_TLS variables say whether and how to use TLS.
    """

    def __init__(self, address: str, token: str | None = None, *, tls: Tls | None = None) -> None:
        self._channel = Channel(address, token, tls)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def run(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run and wait until it ends or pauses. Cancelling the wait does not end the run."""
        who, channel = only_who(options), self._channel
        run = await self._whole(await channel.insist(channel.stub.Run, requests.run(input, options)), who)
        while await self._ask(run, options.get("on_approval"), who):
            run = await self.wait(run.run_id, **who)
        return run

    async def start(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run, and return once it is stored."""
        if options.get("on_approval"):
            raise TypeError("`start` does not wait, so it cannot ask; give `on_approval` to `run` or `stream`")
        message = await self._channel.insist(self._channel.stub.StartRun, requests.run(input, options))
        return await self._whole(message, only_who(options))

    async def stream(self, input: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Event]:
        """Start a run and watch it."""
        run = await self.start(input, **options | RunOptions(on_approval=None))
        async with aclosing(self._attend(run.run_id, options.get("on_approval"), only_who(options))) as events:
            async for event in events:
                yield event

    async def watch(
        self, run_id: str, *, after_seq: int = 0, stored_only: bool = False, **who: Unpack[Who]
    ) -> AsyncGenerator[Event]:
        """Every Step after `after_seq`, Text as the model writes it, and last the Run, once it ends or pauses."""
        request = build(pb.WatchRunRequest, who, run_id=run_id, after_seq=after_seq, stored_only=stored_only)
        calls: dict[tuple[int | None, int | None], Call] = {}
        patience, writing = self._channel.patience(), False
        while True:
            try:
                async with aclosing(self._channel.stream(self._channel.stub.WatchRun, request)) as events:
                    async for event in events:
                        if writing := event.HasField("text"):
                            yield Text(text=event.text.text, restarted=event.text.restarted)
                        elif event.HasField("step"):
                            step, request.after_seq = results.step(event.step), event.step.seq
                            if step.call:
                                calls[step.reply_seq, step.position] = step.call
                            yield step
                        elif event.HasField("run") and after_seq:
                            yield await self._whole(event.run, who)
                        elif event.HasField("run"):
                            yield results.run(event.run, [calls[place] for place in sorted(calls)])
                return
            except HermesError as error:
                await patience.bear(error)
            if writing:
                yield Text(text="", restarted=True)
                writing = False

    async def wait(self, run_id: str, **who: Unpack[Who]) -> Run:
        """Until the run ends or pauses."""
        return await last_run(self.watch(run_id, **who))

    async def get_run(self, run_id: str, **who: Unpack[Who]) -> Run:
        return await self._about_run(self._channel.stub.GetRun, run_id, who)

    async def list_runs(
        self,
        *,
        limit: int = 50,
        state: str | None = None,
        agent: str | None = None,
        trace_id: str | None = None,
        owner: str | None = None,
        **who: Unpack[Who],
    ) -> list[Run]:
        """Newest first, without their calls and approvals. `owner` is their user, and a team is `team:NAME`."""
        runs: list[Run] = []
        token = ""
        while len(runs) < limit:
            page, token = await self._page_of_runs(
                who, min(limit - len(runs), 500), token, state=state, agent=agent, trace_id=trace_id, owner=owner
            )
            runs += page
            if not token:
                break
        return runs

    async def pause(self, run_id: str, **who: Unpack[Who]) -> Run:
        """A write that is under way finishes first, so the run may not have paused yet when this returns."""
        return await self._about_run(self._channel.stub.PauseRun, run_id, who)

    async def cancel(self, run_id: str, **who: Unpack[Who]) -> Run:
        """As with `pause`. The run makes no further call."""
        return await self._about_run(self._channel.stub.CancelRun, run_id, who)

    async def resume(self, run_id: str, *, wait: bool = True, **who: Unpack[Who]) -> Run:
        run = await self._about_run(self._channel.stub.ResumeRun, run_id, who)
        return await self.wait(run_id, **who) if wait else run

    async def retry(self, run_id: str, *, wait: bool = True, **who: Unpack[Who]) -> Run:
        """Take a run that failed, timed out or was cancelled on from its last good step."""
        run = await self._about_run(self._channel.stub.RetryRun, run_id, who)
        return await self.wait(run_id, **who) if wait else run

    async def reset_session(self, session: str, **who: Unpack[Who]) -> int:
        """Show the model the session's ended runs without their calls from now on. Returns how many there are."""
        request = build(pb.ResetSessionRequest, who, session=session)
        reply: pb.ResetSessionResponse = await self._channel.call(self._channel.stub.ResetSession, request)
        return reply.runs

    async def list_approvals(self, **who: Unpack[Who]) -> list[Approval]:
        """The open ones, oldest first."""
        approvals, request = [], build(pb.ListApprovalsRequest, who)
        while True:
            page = await self._channel.call(self._channel.stub.ListApprovals, request)
            approvals += [results.approval(message) for message in page.approvals]
            if not page.next_page_token:
                return approvals
            request.page_token = page.next_page_token

    async def approve(
        self,
        approval_id: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        wait: bool = True,
        **who: Unpack[Who],
    ) -> Run:
        """`arguments` replace the model's. With `wait`, returns when the run next ends or pauses."""
        text = None if arguments is None else requests.arguments(arguments)
        return await self._decide(wait, who, approval_id=approval_id, approve=True, arguments_json=text)

    async def reject(self, approval_id: str, reason: str = "", *, wait: bool = True, **who: Unpack[Who]) -> Run:
        """The model is told the reason, and goes on."""
        return await self._decide(wait, who, approval_id=approval_id, reason=reason)

    def _as_caller(self, token: str | None, metadata: Metadata) -> Self:
        other = copy.copy(self)
        other._channel = self._channel.as_caller(token, metadata)
        return other

    async def _startable(self, who: Who) -> pb.ListAgentsResponse:
        return await self._channel.call(self._channel.stub.ListAgents, build(pb.ListAgentsRequest, who))

    async def _page_of_runs(
        self, who: Who, size: int, token: str, *, state: str | None, **filters: str | None
    ) -> tuple[list[Run], str]:
        number = requests.state_number(pb.RunState, "RUN_STATE_", state)
        request = build(pb.ListRunsRequest, who, page_size=size, page_token=token, state=number, **filters)
        page = await self._channel.call(self._channel.stub.ListRuns, request)
        return [results.run(message, []) for message in page.runs], page.next_page_token

    async def _changes(self, who: Who, on_open: Callable[[], None] | None = None) -> AsyncGenerator[Change]:
        request = build(pb.WatchRunsRequest, who)
        async with aclosing(self._channel.stream(self._channel.stub.WatchRuns, request, on_open)) as changes:
            async for change in changes:
                yield results.change(change)

    async def _attend(
        self, run_id: str, ask: Callable[[Approval], Any] | None, who: Who, after_seq: int = 0
    ) -> AsyncGenerator[Event]:
        """Watch a run through the approvals that `ask` decides."""
        while True:
            async with aclosing(self.watch(run_id, after_seq=after_seq, **who)) as events:
                async for event in events:
                    if isinstance(event, Run):
                        run = event
                    else:
                        after_seq = event.seq if isinstance(event, Step) else after_seq
                        yield event
            if not await self._ask(run, ask, who):
                yield run
                return

    async def _ask(self, run: Run, ask: Callable[[Approval], Any] | None, who: Who) -> bool:
        """Whether an approval was decided."""
        for approval in run.approvals if ask else ():
            if not approval.decidable:
                continue
            assert ask
            answer = await asyncio.to_thread(ask, await self._with_arguments(approval, who))
            answer = await answer if inspect.isawaitable(answer) else answer
            if answer is None:
                continue
            if not isinstance(answer, bool | Mapping):
                raise TypeError(f"on_approval must return True, False, a mapping or None, not {type(answer).__name__}")
            try:
                if answer is False:
                    await self.reject(approval.approval_id, wait=False, **who)
                else:
                    await self.approve(approval.approval_id, None if answer is True else answer, wait=False, **who)
            except HermesError as error:
                if error.code != "NOT_FOUND":  # else it expired, or somebody else decided, meanwhile
                    raise
            return True
        return False

    async def _with_arguments(self, approval: Approval, who: Who) -> Approval:
        """They may have been too large for the run's message."""
        listed = await self.list_approvals(**who) if approval.arguments is None else []
        return next((each for each in listed if each.approval_id == approval.approval_id), approval)

    async def _decide(self, wait: bool, who: Who, **fields: object) -> Run:
        message = await self._channel.call(
            self._channel.stub.DecideApproval, build(pb.DecideApprovalRequest, who, **fields)
        )
        return await (self.wait(message.run_id, **who) if wait else self._whole(message, who))

    async def _about_run(self, method: Any, run_id: str, who: Who) -> Run:
        return await self._whole(await self._channel.call(method, build(pb.GetRunRequest, who, run_id=run_id)), who)

    async def _export(self, run_id: str, who: Who) -> AsyncGenerator[str]:
        request = build(pb.GetRunRequest, who, run_id=run_id)
        async with aclosing(self._channel.stream(self._channel.stub.ExportRun, request)) as steps:
            async for step in steps:
                yield step.json

    async def _whole(self, message: pb.Run, who: Who) -> Run:
        if not any(call.omitted for call in message.calls):
            return results.run(message, [results.call(call) for call in message.calls])
        return await last_run(self.watch(message.run_id, stored_only=True, **who))


async def last_run(events: AsyncGenerator[Event]) -> Run:
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Run):
                return event
    raise HermesError("The run's stream ended before the run did.", "UNAVAILABLE")
