"""The adapter for Anthropic's Messages API, also on Bedrock and Vertex."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Block, Encoding, Request, Tool
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis.anthropic import arguments, encoder
from hermes_agent.decision.models.apis.anthropic.accumulator import Accumulator
from hermes_agent.decision.models.apis.anthropic.fields import features, fields
from hermes_agent.decision.models.apis.anthropic.quirks import DEMANDED_THINKING, explaining
from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import jsontext


class _Body(bytes):
    """A request's bytes, with what is needed to read its reply."""

    tools: Block[Tool] | None
    checksum: int


class Adapter:
    vendor = "anthropic"

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._connection = settings, Connection(settings)
        self.fetch, self.close = self._connection.fetch, self._connection.close

    def encoding(self, quirks: Quirks = frozenset()) -> Encoding:
        return encoder.ENCODING

    def encode(self, request: Request, quirks: Quirks) -> bytes:
        head = fields(self._settings, request, quirks)
        members, checksum, lacks_thinking = encoder.conversation(request, quirks, head.pop("cache_control", None))
        if lacks_thinking and DEMANDED_THINKING in quirks:
            head["thinking"] = {"type": "disabled"}
        body = _Body(b"%b%b}" % (jsontext.dump(head)[:-1].encode(), members))
        body.tools, body.checksum = request.tools, checksum
        return body

    async def send(self, body: bytes, on_output: Callable[[str], None]) -> Replied:
        assert isinstance(body, _Body)
        accumulator = Accumulator()

        def on_event(event: Any) -> None:
            text = accumulator.add(event)
            if accumulator.begun:
                on_output(text)

        await self._connection.stream("/messages", body, on_event)
        reply = accumulator.reply(body.checksum)
        return replace(reply, calls=tuple(arguments.restored(call, body.tools) for call in reply.calls))

    def diagnose(self, error: ModelError, request: Request, quirks: Quirks) -> Quirks:
        return explaining(error, request, features(self._settings, request, quirks), quirks)
