"""Runs one call of a tool, and turns whatever the function does into an Outcome."""

import asyncio
import inspect
import logging
import traceback
from collections.abc import Callable, Mapping
from typing import Any

import pydantic
import pydantic_core

from hermes_tools._errors import OutcomeUnknown, ToolError
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._signature import ToolContext
from hermes_tools._threads import DaemonPool
from hermes_tools._tool import Tool
from hermes_tools._wire import limits, outcomes
from hermes_tools._wire.redact import describe_exception, redact

log = logging.getLogger("hermes.tools")

THREADS_PER_TOOL = 32


class Invoker:
    """Runs the calls of one tool. A sync function gets threads of its own, so that it starves no other tool."""

    def __init__(self, tool: Tool[..., Any]) -> None:
        self.tool = tool
        self.effect = tool._spec.effect
        self._threads = DaemonPool(THREADS_PER_TOOL)

    async def invoke(self, arguments_json: str, context: ToolContext, view: str) -> tool_pb2.Outcome:
        try:
            call = self.tool._bind(arguments_json, context)
        except Exception as error:  # the author's own validators run here, and may raise anything
            return outcomes.failure("invalid_arguments", _refusal(error))
        try:
            result = await self._run(call)
        except BaseException as error:
            _pass_on_own_cancellation(error)
            return self._failed(error)
        try:
            return await self._deliver(result, view)
        except BaseException as error:
            _pass_on_own_cancellation(error)
            self._log(error)
            # Only the type is passed on: the message of a cleaner's error may quote the raw result.
            cause = str(error) if isinstance(error, _Undeliverable) else f"its cleaner raised {type(error).__name__}"
            return outcomes.undeliverable(self.effect, cause)

    async def _run(self, call: Callable[..., Any], *arguments: Any) -> Any:
        if inspect.iscoroutinefunction(call):
            return await call(*arguments)
        result = await asyncio.wrap_future(self._threads.submit(call, *arguments))
        if inspect.isgenerator(result):  # its body has not run yet
            return await asyncio.wrap_future(self._threads.submit(list, result))
        return await result if inspect.isawaitable(result) else result

    async def _deliver(self, result: Any, view: str) -> tool_pb2.Outcome:
        if cleaner := self.tool._cleaners.get(view) or self.tool._cleaners.get(""):
            result = await self._run(cleaner, result)
        try:
            text = pydantic_core.to_json(result, inf_nan_mode="null", fallback=_plain)
        except pydantic_core.PydanticSerializationError as error:
            raise _Undeliverable(f"it has no JSON form ({redact(str(error))})") from None
        if len(text) > limits.JSON_BYTES:
            raise _Undeliverable(limits.excess(len(text), limits.JSON_BYTES))
        return tool_pb2.Outcome(status=tool_pb2.CALL_STATUS_OK, result_json=text.decode())

    def _failed(self, error: BaseException) -> tool_pb2.Outcome:
        if isinstance(error, ToolError):
            return outcomes.failure("error", str(error) or "The tool declined.")
        self._log(error)
        unknown = isinstance(error, OutcomeUnknown) and self.effect == tool_pb2.EFFECT_WRITE
        return outcomes.failure("outcome_unknown" if unknown else "error", describe_exception(error))

    def _log(self, error: BaseException) -> None:
        frames = traceback.extract_tb(error.__traceback__)
        own_file = self.tool._place().rpartition(":")[0]
        frame = next((frame for frame in reversed(frames) if frame.filename == own_file), frames[-1])
        place = f"{frame.filename}:{frame.lineno}"
        log.warning("tool %s raised %s at %s", self.tool.name, type(error).__name__, place, exc_info=error)


class _Undeliverable(Exception):
    """Why a result cannot be sent."""


def _pass_on_own_cancellation(error: BaseException) -> None:
    """A tool's SystemExit or stray CancelledError is its failure. Only the cancellation of this very call goes on."""
    task = asyncio.current_task()
    if isinstance(error, asyncio.CancelledError) and task and task.cancelling():
        raise error


def _refusal(error: Exception) -> str:
    if not isinstance(error, pydantic.ValidationError):
        return describe_exception(error)
    return "; ".join(f"`{'.'.join(map(str, fault['loc']))}`: {fault['msg']}" for fault in error.errors()[:5])


def _plain(value: Any) -> Any:
    """Database rows and numpy values, which pydantic does not know."""
    if hasattr(value, "tolist"):
        return value.tolist()
    if isinstance(value, Mapping) or hasattr(value, "keys"):
        return dict(value)
    raise TypeError(f"a value of type {type(value).__name__}")
