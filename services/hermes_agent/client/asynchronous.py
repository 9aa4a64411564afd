"""The asyncio client."""

import json
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Any, Self, TypedDict, TypeVar, Unpack

import pydantic_core

from hermes_agent.client import results
from hermes_agent.client.channel import Channel
from hermes_agent.client.errors import HermesError
from hermes_agent.client.results import Call, Run, Step, Text, ToolInfo
from hermes_tools._proto.v1 import decision_pb2 as pb
from hermes_tools._wire import jsontext, limits

Event = Text | Step | Run
Message = TypeVar("Message")


class TaskOptions(TypedDict, total=False):
    """`user` defaults to the login name. `context` reaches the prompt and the tools, and the model cannot alter it."""

    user: str | None
    session: str | None
    context: Mapping[str, Any] | None


class RunOptions(TaskOptions, total=False):
    agent: str | None


class AsyncClient:
    """A client of the decision service at HOST:PORT. Its methods raise HermesError."""

    def __init__(self, address: str, token: str | None = None) -> None:
        self._channel = Channel(address, token)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def close(self) -> None:
        await self._channel.close()

    async def run(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run and wait for its end. Cancelling the wait does not end the run."""
        return await self._whole(await self._channel.call(self._channel.stub.Run, _run_request(input, options)))

    async def start(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run, and return once it is stored."""
        return await self._whole(await self._channel.call(self._channel.stub.StartRun, _run_request(input, options)))

    async def stream(self, input: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Event]:
        """Start a run and watch it."""
        run = await self.start(input, **options)
        async with aclosing(self.watch(run.run_id, user=options.get("user"))) as events:
            async for event in events:
                yield event

    async def watch(self, run_id: str, *, user: str | None = None, stored_only: bool = False) -> AsyncGenerator[Event]:
        """Every Step from the first, Text as the model writes it, and last the Run."""
        request = _build(pb.WatchRunRequest, run_id=run_id, user=user, stored_only=stored_only)
        calls: dict[tuple[int | None, int | None], Call] = {}
        async with aclosing(self._channel.stream(self._channel.stub.WatchRun, request)) as events:
            async for event in events:
                if event.HasField("text"):
                    yield Text(text=event.text.text, restarted=event.text.restarted)
                elif event.HasField("step"):
                    step = results.step(event.step)
                    if step.call:
                        calls[step.reply_seq, step.position] = step.call
                    yield step
                elif event.HasField("run"):
                    yield results.run(event.run, [calls[place] for place in sorted(calls)])

    async def get_run(self, run_id: str, *, user: str | None = None) -> Run:
        request = _build(pb.GetRunRequest, run_id=run_id, user=user)
        return await self._whole(await self._channel.call(self._channel.stub.GetRun, request))

    async def list_runs(self, *, user: str | None = None, limit: int = 50) -> list[Run]:
        """Newest first, without their calls."""
        runs: list[Run] = []
        request = _build(pb.ListRunsRequest, user=user)
        while len(runs) < limit:
            request.page_size = min(limit - len(runs), 500)
            page = await self._channel.call(self._channel.stub.ListRuns, request)
            runs += [results.run(message, []) for message in page.runs]
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return runs

    async def list_tools(self, *, user: str | None = None) -> list[ToolInfo]:
        """The tools that the user may call."""
        return (await self._catalog(user))[0]

    async def call_tool(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "{}",
        *,
        user: str | None = None,
        context: Mapping[str, Any] | None = None,
    ) -> Call:
        """Call one tool with no model, under the same validation and policy. `arguments` may be JSON text."""
        text = _sendable(arguments if isinstance(arguments, str) else _json("arguments", arguments))
        if (size := jsontext.size(text)) > limits.JSON_BYTES:
            error = f"The arguments are too large: {limits.excess(size, limits.JSON_BYTES)}."
            return Call(tool=tool, arguments=None, status="invalid_arguments", error=error)
        return results.call(await self._channel.call(self._channel.stub.CallTool, _call(tool, text, user, context)))

    async def _explain(
        self, tool: str, arguments: str, agent: str | None, user: str | None, context: Mapping[str, Any] | None
    ) -> pb.Explanation:
        request = _build(pb.ExplainCallRequest, call=_call(tool, _sendable(arguments), user, context), agent=agent)
        return await self._channel.call(self._channel.stub.ExplainCall, request)

    async def _catalog(self, user: str | None) -> tuple[list[ToolInfo], list[str]]:
        """The tools, and why others may be missing."""
        listing = await self._channel.call(self._channel.stub.ListTools, _build(pb.ListToolsRequest, user=user))
        return [results.tool(listed) for listed in listing.tools], list(listing.problems)

    async def _whole(self, message: pb.Run) -> Run:
        if not any(call.omitted for call in message.calls):
            return results.run(message, [results.call(call) for call in message.calls])
        *_, run = [event async for event in self.watch(message.run_id, user=message.user, stored_only=True)]
        assert isinstance(run, Run)
        return run


def _run_request(input: str, options: RunOptions) -> pb.RunRequest:
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"a run has no option `{unknown.pop()}`; it has agent, user, session and context")
    fields = {key: value for key, value in options.items() if key != "context"}
    return _build(pb.RunRequest, input=input, context_json=_json("context", options.get("context") or {}), **fields)


def _call(tool: str, arguments: str, user: str | None, context: Mapping[str, Any] | None) -> pb.CallToolRequest:
    context_json = _json("context", context or {})
    return _build(pb.CallToolRequest, tool=tool, arguments_json=arguments, user=user, context_json=context_json)


def _build(kind: Callable[..., Message], **fields: object) -> Message:
    try:
        return kind(**fields)
    except UnicodeError:
        raise HermesError("The request holds text that is not valid Unicode.", "INVALID_ARGUMENT") from None


def _json(what: str, value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, separators=(",", ":"), default=pydantic_core.to_jsonable_python)
    except (TypeError, ValueError, RecursionError) as error:
        raise HermesError(f"The {what} cannot be written as JSON: {error}", "INVALID_ARGUMENT") from None


def _sendable(text: str) -> str:
    """Half a surrogate pair becomes its JSON escape, for the router to refuse."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()
