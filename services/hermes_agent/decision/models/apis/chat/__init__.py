"""The adapter for OpenAI's Chat Completions API, which most other providers and local servers offer too."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import output_schemas
from hermes_agent.decision.models.apis.chat.accumulator import Accumulator
from hermes_agent.decision.models.apis.chat.encoder import bridged, encoding
from hermes_agent.decision.models.apis.chat.quirks import Habit, explaining, without_refused
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import jsontext


class Adapter:
    vendor = "openai"
    encoding = staticmethod(encoding)

    def __init__(self, settings: ModelSettings) -> None:
        from hermes_agent.decision.models.connection import Connection  # It imports aiohttp, which is slow.

        self._connection = Connection(settings)
        self._settings = settings
        self.fetch, self.close = self._connection.fetch, self._connection.close
        # A field whose value is None is not sent.
        self._required: dict[str, Any] = {"model": settings.name, "stream": True}
        self._fields = self._required | {"stream_options": {"include_usage": True}}
        self._fields |= settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        self._fields |= settings.extra_body

    def encode(self, request: Request, quirks: Quirks) -> bytes:
        if Habit.NO_USER_AFTER_TOOL in quirks:
            request = replace(request, messages=bridged(request.messages))
        head, used = jsontext.dump(self._head(request, quirks))[:-1].encode(), encoding(quirks)
        tools = b',"tools":' + request.tools_json(used) if request.tools else b""
        return b"".join([head, tools, b',"messages":', request.messages_json(used), b"}"])

    async def send(self, body: bytes, on_output: Callable[[str], None]) -> Replied:
        accumulator = Accumulator()

        def on_chunk(chunk: Any) -> bool:
            before, text = accumulator.size, accumulator.add(chunk)
            if is_news := accumulator.size > before:
                on_output(text)
            return is_news

        try:
            has_ended = await self._connection.stream("/chat/completions", body, on_chunk)
        except ModelError as error:
            if error.fields.get("code") != "tool_use_failed":
                raise
            accumulator.take_refused_call(error.fields.get("failed_generation"))
            has_ended = True
        return accumulator.reply(has_ended=has_ended, takes_arguments=partial(_takes_arguments, body))

    def diagnose(self, error: ModelError, request: Request, quirks: Quirks) -> Quirks:
        return explaining(error, request, self._head(request, quirks), quirks)

    def _head(self, request: Request, quirks: Quirks) -> dict[str, Any]:
        """Returns all of a request's fields but its messages and tools."""
        fields = without_refused(self._required if request.bare else self._fields, quirks)
        head = {key: value for key, value in fields.items() if value is not None}
        if request.max_tokens:
            head["max_completion_tokens" if "max_completion_tokens" in head else "max_tokens"] = request.max_tokens
        if not request.tools:
            head.pop("parallel_tool_calls", None)  # `extra_body` may set it, and providers refuse it without tools.
        elif request.requires_call and Habit.NO_FORCED_CALL not in quirks:
            named = {"type": "function", "function": {"name": request.required_tool}}
            head["tool_choice"] = named if request.required_tool else "required"
        elif request.forbids_calls and Habit.NO_FORBIDDEN_CALL not in quirks:
            head["tool_choice"] = "none"
        if request.output_schema_json and (schema := self._output_schema(request, quirks)):
            described = {"name": "answer", "strict": True, "schema": schema}
            head["response_format"] = {"type": "json_schema", "json_schema": described}
        return head

    def _output_schema(self, request: Request, quirks: Quirks) -> dict[str, Any] | None:
        if "response_format" in self._settings.extra_body:
            return None
        return output_schemas.to_send(self._settings, request, quirks, takes_optional=False)


def _takes_arguments(body: bytes, name: str) -> bool:
    """Whether a call of this tool may have had arguments to come. It is seldom asked, so it parses the request."""
    functions = (tool["function"] for tool in json.loads(body).get("tools", ()))
    return not any(each["name"] == name and not each["parameters"].get("properties") for each in functions)
