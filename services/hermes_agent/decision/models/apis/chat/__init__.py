"""The adapter for OpenAI's Chat Completions API, which most other providers and local servers offer too."""

from collections.abc import Callable
from typing import Any

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis.chat.accumulator import Accumulator
from hermes_agent.decision.models.apis.chat.encoder import encoding
from hermes_agent.decision.models.apis.chat.quirks import explaining, without_refused
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import jsontext


class Adapter:
    vendor = "openai"
    encoding = staticmethod(encoding)

    def __init__(self, settings: ModelSettings) -> None:
        from hermes_agent.decision.models.connection import Connection  # It imports aiohttp, which is slow.

        self._connection = Connection(settings)
        self.close = self._connection.close
        # A field whose value is None is not sent.
        self._required: dict[str, Any] = {"model": settings.name, "stream": True}
        self._fields = self._required | {"stream_options": {"include_usage": True}}
        self._fields |= settings.model_dump(include={"temperature", "max_tokens"}, exclude_none=True)
        self._fields |= {**settings.extra_body, "tool_choice": None}

    def encode(self, request: Request, quirks: Quirks) -> bytes:
        fields = without_refused(self._required if request.bare else self._fields, quirks)
        if request.tools and request.requires_call and "tool_choice" in fields:
            named = {"type": "function", "function": {"name": request.required_tool}}
            fields["tool_choice"] = named if request.required_tool else "required"
        elif request.tools and request.forbids_calls and "tool_choice" in fields:
            fields["tool_choice"] = "none"
        head = {key: value for key, value in fields.items() if value is not None}
        if request.max_tokens:
            head["max_completion_tokens" if "max_completion_tokens" in head else "max_tokens"] = request.max_tokens
        if not request.tools:
            head.pop("parallel_tool_calls", None)  # `extra_body` may set it, and providers refuse it without tools.
        used = encoding(quirks)
        tools = b',"tools":' + request.tools_json(used) if request.tools else b""
        return b"".join([jsontext.dump(head)[:-1].encode(), tools, b',"messages":', request.messages_json(used), b"}"])

    async def send(self, body: bytes, on_output: Callable[[str], None]) -> Replied:
        accumulator = Accumulator()

        def on_chunk(chunk: Any) -> None:
            text = accumulator.add(chunk)
            if accumulator.begun:
                on_output(text)

        await self._connection.stream("/chat/completions", body, on_chunk)
        return accumulator.reply()

    def diagnose(self, error: ModelError, request: Request, quirks: Quirks) -> Quirks:
        unused = set() if request.requires_call or request.forbids_calls else {"tool_choice"}
        return explaining(error.detail, without_refused(self._fields, quirks).keys() - unused, quirks)
