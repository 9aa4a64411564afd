"""The tools of an Agent, served from the program that defines them."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

from hermes_tools import Tool, ToolContext, ToolServer
from hermes_wire import specs, tracing
from hermes_wire.proto.v1.tool_pb2 import Outcome

SERVER_NAME = "agent"


class OwnTools:
    def __init__(self) -> None:
        self._callers: list[tuple[str | None, asyncio.AbstractEventLoop | None]] = []
        self._tools: dict[str, Tool[..., Any]] = {}

    def add(self, tool: Tool[..., Any]) -> None:
        """Add or redefine a tool. A bad one raises ValueError now, at the line to blame, and not at a later run."""
        try:
            specs.compile_schema(tool.spec.parameters_json)
        except ValueError as error:
            raise ValueError(f"tool {tool.name!r}: {error}") from None
        if (earlier := self._tools.get(tool.name)) and not _redefines(tool, earlier):
            raise ValueError(
                f"Duplicate tool name `{tool.name}`, at {earlier.location} and {tool.location}. Rename one."
            )
        self._tools[tool.name] = tool

    def all(self) -> list[Tool[..., Any]]:
        return list(self._tools.values())

    def replace(self, tools: dict[str, Tool[..., Any]]) -> None:
        self._tools = tools

    def server(self, listen: str) -> ToolServer:
        self._server = ToolServer(self.all(), listen, name=SERVER_NAME, dispatch=self._dispatch)
        return self._server

    def update_server(self) -> bool:
        """Have the running server offer the current tools, with no restart. Returns whether they had changed."""
        if changed := self.all() != self._server.tools:
            self._server.offer(self.all())
        return changed

    @contextmanager
    def running_in(self, loop: asyncio.AbstractEventLoop | None, *ids: str | None) -> Iterator[None]:
        """For the length of the block, run in `loop` the async tools of the runs with these run ids or trace ids.

        An id of None stands for any other run, such as one that is being resumed.
        """
        entries = [(each, loop) for each in ids]
        self._callers += entries
        try:
            yield
        finally:
            for entry in entries:
                self._callers.remove(entry)

    def _dispatch(self, context: ToolContext, work: Coroutine[Any, Any, Outcome]) -> Awaitable[Outcome]:
        callers, trace_id = dict(self._callers), tracing.carrier().get("traceparent", "")[3:35]
        caller = callers.get(context.run_id, callers.get(trace_id, callers.get(None)))
        if caller is None or caller.is_closed():
            return work
        return asyncio.wrap_future(asyncio.run_coroutine_threadsafe(work, caller))


def _redefines(tool: Tool[..., Any], earlier: Tool[..., Any]) -> bool:
    """Whether it is the same definition again, as in a notebook. Two lambdas, closures or instances never are."""
    if tool.function == earlier.function:
        return True
    new, old = tool.code, earlier.code
    if new is None or old is None or new is old or new.co_name == "<lambda>":
        return False
    return (tool.__module__, new.co_qualname) == (earlier.__module__, old.co_qualname)
