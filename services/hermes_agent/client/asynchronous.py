"""The asyncio client."""

import json
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing
from typing import Any, Self, TypedDict, TypeVar, Unpack

import pydantic_core

from hermes_agent.client import results
from hermes_agent.client.channel import Channel
from hermes_agent.client.errors import HermesError
from hermes_agent.client.results import Call, Run, Step, Text, ToolInfo
from hermes_tools import Tls
from hermes_tools._proto.v1 import decision_pb2 as pb
from hermes_tools._wire import jsontext, limits

Event = Text | Step | Run
Message = TypeVar("Message")


class Who(TypedDict, total=False):
    """On whose behalf. With a token, this counts only if it has `act_as`. Without, the default is the login name."""

    user: str | None
    roles: Sequence[str] | None


class TaskOptions(Who, total=False):
    """`context` reaches the prompt and the tools, and the model cannot alter it."""

    session: str | None
    context: Mapping[str, Any] | None


class RunOptions(TaskOptions, total=False):
    agent: str | None


class AsyncClient:
    """A client of the decision service at HOST:PORT. Its methods raise HermesError.

    Without `tls`, the HERMES_TLS variables say whether and how to use TLS.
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
        """Start a run and wait for its end. Cancelling the wait does not end the run."""
        return await self._whole(
            await self._channel.call(self._channel.stub.Run, _run_request(input, options)), only_who(options)
        )

    async def start(self, input: str, **options: Unpack[RunOptions]) -> Run:
        """Start a run, and return once it is stored."""
        return await self._whole(
            await self._channel.call(self._channel.stub.StartRun, _run_request(input, options)), only_who(options)
        )

    async def stream(self, input: str, **options: Unpack[RunOptions]) -> AsyncGenerator[Event]:
        """Start a run and watch it."""
        run = await self.start(input, **options)
        async with aclosing(self.watch(run.run_id, **only_who(options))) as events:
            async for event in events:
                yield event

    async def watch(self, run_id: str, *, stored_only: bool = False, **who: Unpack[Who]) -> AsyncGenerator[Event]:
        """Every Step from the first, Text as the model writes it, and last the Run."""
        request = _build(pb.WatchRunRequest, run_id=run_id, stored_only=stored_only, **_checked(who))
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

    async def get_run(self, run_id: str, **who: Unpack[Who]) -> Run:
        request = _build(pb.GetRunRequest, run_id=run_id, **_checked(who))
        return await self._whole(await self._channel.call(self._channel.stub.GetRun, request), who)

    async def list_runs(self, *, limit: int = 50, **who: Unpack[Who]) -> list[Run]:
        """Newest first, without their calls."""
        runs: list[Run] = []
        request = _build(pb.ListRunsRequest, **_checked(who))
        while len(runs) < limit:
            request.page_size = min(limit - len(runs), 500)
            page = await self._channel.call(self._channel.stub.ListRuns, request)
            runs += [results.run(message, []) for message in page.runs]
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return runs

    async def list_tools(self, **who: Unpack[Who]) -> list[ToolInfo]:
        """The tools that the user may call."""
        return (await self._catalog(who))[0]

    async def call_tool(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "{}",
        *,
        context: Mapping[str, Any] | None = None,
        **who: Unpack[Who],
    ) -> Call:
        """Call one tool with no model, under the same validation and policy. `arguments` may be JSON text."""
        text = _sendable(arguments if isinstance(arguments, str) else _json("arguments", arguments))
        if (size := jsontext.size(text)) > limits.JSON_BYTES:
            error = f"The arguments are too large: {limits.excess(size, limits.JSON_BYTES)}."
            return Call(tool=tool, arguments=None, status="invalid_arguments", error=error)
        return results.call(await self._channel.call(self._channel.stub.CallTool, _call(tool, text, who, context)))

    async def _explain(
        self, tool: str, arguments: str, agent: str | None, who: Who, context: Mapping[str, Any] | None
    ) -> pb.Explanation:
        request = _build(pb.ExplainCallRequest, call=_call(tool, _sendable(arguments), who, context), agent=agent)
        return await self._channel.call(self._channel.stub.ExplainCall, request)

    async def _catalog(self, who: Who) -> tuple[list[ToolInfo], list[str]]:
        """The tools, and why others may be missing."""
        listing = await self._channel.call(self._channel.stub.ListTools, _build(pb.ListToolsRequest, **_checked(who)))
        return [results.tool(listed) for listed in listing.tools], list(listing.problems)

    async def _whole(self, message: pb.Run, who: Who) -> Run:
        if not any(call.omitted for call in message.calls):
            return results.run(message, [results.call(call) for call in message.calls])
        *_, run = [event async for event in self.watch(message.run_id, stored_only=True, **who)]
        assert isinstance(run, Run)
        return run


def only_who(options: Who) -> Who:
    return Who(user=options.get("user"), roles=options.get("roles"))


def _checked(who: Who) -> dict[str, object]:
    if unknown := who.keys() - Who.__optional_keys__:
        raise TypeError(f"unexpected keyword argument `{unknown.pop()}`")
    if isinstance(roles := who.get("roles"), str):
        raise TypeError(f"roles must be a list, such as [{roles!r}]")
    return dict(who)


def _run_request(input: str, options: RunOptions) -> pb.RunRequest:
    if unknown := options.keys() - RunOptions.__optional_keys__:
        raise TypeError(f"a run has no option `{unknown.pop()}`; it has agent, user, roles, session and context")
    fields = {key: value for key, value in options.items() if key != "context"} | _checked(only_who(options))
    return _build(pb.RunRequest, input=input, context_json=_json("context", options.get("context") or {}), **fields)


def _call(tool: str, arguments: str, who: Who, context: Mapping[str, Any] | None) -> pb.CallToolRequest:
    context_json = _json("context", context or {})
    return _build(pb.CallToolRequest, tool=tool, arguments_json=arguments, context_json=context_json, **_checked(who))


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
