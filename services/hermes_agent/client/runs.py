# mypy: disable-error-code="empty-body"
"""The operations that read, watch and steer stored runs."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated, Any, TypeVar, Unpack, cast

from hermes_agent.client import retry
from hermes_agent.client.base import BaseClient
from hermes_agent.client.converter import convert
from hermes_agent.client.errors import HermesError
from hermes_agent.client.operations import About, Limit, Operation, Since, Until
from hermes_agent.client.requests import Who, build
from hermes_agent.client.results import Call, Change, Event, Page, Run, Step, Text

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class ToolDefinition:
    """A tool as a model was shown it."""

    name: str
    description: str
    parameters: dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Prompt:
    """A request to a model, rebuilt from a run's log. `caveats` say how it may differ from what was sent."""

    messages: list[dict[str, Any]]
    tools: list[str]
    tool_definitions: list[ToolDefinition]
    caveats: list[str]


class RunOperations(BaseClient):
    @Operation("GetRun", "GET /runs/{run_id}")
    async def get_run(self, run_id: str, **who: Unpack[Who]) -> Run:
        """The run as it stands."""

    @Operation("ListRuns", "GET /runs", "runs list")
    async def list_runs(
        self,
        *,
        search: Annotated[
            str | None, About("Only runs with all of these words in their task or answer.", "TEXT")
        ] = None,
        tool: Annotated[str | None, About("Only runs that called this tool, or whose children did.")] = None,
        problem: Annotated[str | None, About("Only runs with a call that ended so, such as error.", "STATUS")] = None,
        session: Annotated[str | None, About("Only the runs of this session.")] = None,
        since: Since = None,
        until: Until = None,
        state: Annotated[str | None, About("Only runs in this state, such as failed or paused.", "STATE")] = None,
        agent: Annotated[str | None, About("Only this agent's runs. A team is team:NAME.")] = None,
        agent_version: Annotated[str | None, About("Only runs with this version of their agent.", "VERSION")] = None,
        trace_id: Annotated[str | None, About("Only the runs of this trace.", "ID", pattern="^[0-9a-f]{32}$")] = None,
        owner: Annotated[str | None, About("Only this user's runs, of those that the caller may see.")] = None,
        limit: Limit = 50,
        page_token: str = "",
        **who: Unpack[Who],
    ) -> Page[Run]:
        """List runs, newest first.

        They come without their calls and approvals.
        """

    @Operation("GetPrompt", "GET /runs/{run_id}/prompt")
    async def get_prompt(self, run_id: str, seq: Annotated[int, About(ge=1)], **who: Unpack[Who]) -> Prompt:
        """What the model was sent for the reply of step `seq`, or in the failed request that its notice tells of."""

    @Operation()
    async def export_run(self, run_id: str, **who: Unpack[Who]) -> AsyncGenerator[str]:
        """Each entry of the run's log as it is stored, as one line of JSON."""
        async with aclosing(self._channel.stream("ExportRun", build("ExportRun", who, run_id=run_id))) as entries:
            async for entry in entries:
                yield entry.json

    @Operation()
    async def watch(
        self, run_id: str, *, after_seq: int = 0, stored_only: bool = False, **who: Unpack[Who]
    ) -> AsyncGenerator[Event]:
        """Every Step after `after_seq`, Text as the model writes it, and last the Run, once it ends or pauses."""
        request = build("WatchRun", who, run_id=run_id, after_seq=after_seq, stored_only=stored_only)
        async with aclosing(self._watch(request, who)) as events:
            async for event in events:
                yield event

    async def _watch(self, request: Any, who: Who, start: Any = None) -> AsyncGenerator[Event]:
        """Follows a run across broken streams. With the request to `start` it, `request` need not name it."""
        calls: dict[tuple[int | None, int | None], Call] = {}
        backoff, writing, after_seq = self._channel.backoff(), False, request.after_seq
        while True:
            stream = self._channel.stream(*(("StreamRun", start) if start else ("WatchRun", request)))
            try:
                async with aclosing(stream) as events:
                    async for event in events:
                        if start:
                            request.run_id, start = event.run_id, None
                        if event.HasField("stalled"):
                            retry.announce(event.stalled)
                        elif writing := event.HasField("text"):
                            yield convert(event.text, Text)
                        elif event.HasField("step"):
                            step, request.after_seq = convert(event.step, Step), event.step.seq
                            if step.call:
                                calls[step.reply_seq, step.position] = step.call
                            yield step
                        elif event.HasField("run") and event.run.details_withheld:  # No step has a call.
                            yield convert(event.run, Run)
                        elif event.HasField("run") and after_seq:
                            yield await self._result(event.run, Run, who)
                        elif event.HasField("run"):
                            event.run.ClearField("calls")  # The steps had them all, and whole.
                            run = convert(event.run, Run)
                            run.calls.extend(calls[place] for place in sorted(calls))
                            yield run
                return
            except HermesError as error:
                await backoff.wait_or_raise(error)
            if writing:
                yield Text(text="", restarted=True)
                writing = False

    @Operation()
    async def watch_runs(
        self, *, on_open: Callable[[], None] | None = None, **who: Unpack[Who]
    ) -> AsyncGenerator[Change]:
        """Each change of state of the runs that the caller may see. None is missed once `on_open` has been called."""
        async with aclosing(self._channel.stream("WatchRuns", build("WatchRuns", who), on_open)) as changes:
            async for change in changes:
                yield convert(change, Change)

    @Operation()
    async def wait(self, run_id: str, **who: Unpack[Who]) -> Run:
        """The run, once it has ended or paused."""
        return await last_run(self.watch(run_id, **who))

    @Operation("PauseRun", "POST /runs/{run_id}/pause", route_name="pause_run")
    async def pause(self, run_id: str, **who: Unpack[Who]) -> Run:
        """Pause a run. A write that is under way finishes first, so it may not have paused when this returns."""

    @Operation("CancelRun", "POST /runs/{run_id}/cancel", route_name="cancel_run")
    async def cancel(self, run_id: str, **who: Unpack[Who]) -> Run:
        """End a run. It makes no further call, but a write that is under way finishes first."""

    @Operation(route="POST /runs/{run_id}/resume", route_name="resume_run", fixed={"wait": False})
    async def resume(self, run_id: str, *, wait: bool = True, **who: Unpack[Who]) -> Run:
        """Go on with a run that was paused, or whose process died."""
        return await self._continue("ResumeRun", wait, who, run_id=run_id)

    @Operation(route="POST /runs/{run_id}/retry", route_name="retry_run", fixed={"wait": False})
    async def retry(self, run_id: str, *, wait: bool = True, **who: Unpack[Who]) -> Run:
        """Go on with a run that failed, timed out or was cancelled, from its last good step."""
        return await self._continue("RetryRun", wait, who, run_id=run_id)

    async def _continue(self, rpc: str, wait: bool, who: Who, **arguments: object) -> Run:
        """Send an RPC that sets a run going. With `wait`, return only when that run next ends or pauses."""
        response = await self._channel.call(rpc, build(rpc, who, **arguments))
        return await (self.wait(response.run_id, **who) if wait else self._result(response, Run, who))

    async def _result(self, response: Any, kind: type[T], who: Who) -> T:
        """A run whose calls were too large for one message is read again, as a stream."""
        if kind is Run and any(call.omitted for call in response.calls):
            return cast(T, await last_run(self.watch(response.run_id, stored_only=True, **who)))
        return await super()._result(response, kind, who)


async def last_run(events: AsyncGenerator[Event]) -> Run:
    """Read a run's events to their end, which is the run itself."""
    async with aclosing(events):
        async for event in events:
            if isinstance(event, Run):
                return event
    raise HermesError("The run's stream ended before the run did.", "UNAVAILABLE")
