"""The adapter for OpenAI's Responses API. Each request holds the whole conversation, and the provider stores none."""

from collections.abc import Callable
from typing import Any

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Encoding, Request
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.apis.responses import encoder
from hermes_agent.decision.models.apis.responses.accumulator import Accumulator
from hermes_agent.decision.models.apis.responses.fields import features, fields
from hermes_agent.decision.models.apis.responses.quirks import explaining
from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import jsontext


class _Body(bytes):
    """A request's bytes, with what is needed to read its reply."""

    max_tokens: int


class Adapter:
    vendor = "openai"

    def __init__(self, settings: ModelSettings) -> None:
        self._settings, self._connection = settings, Connection(settings)
        self.fetch, self.close = self._connection.fetch, self._connection.close

    def encoding(self, quirks: Quirks = frozenset()) -> Encoding:
        return encoder.ENCODING

    def encode(self, request: Request, quirks: Quirks) -> bytes:
        head = fields(self._settings, request, quirks)
        body = _Body(b"%b%b}" % (jsontext.dump(head)[:-1].encode(), encoder.conversation(request, quirks)))
        body.max_tokens = turns.tokens(head.get("max_output_tokens"))
        return body

    async def send(self, body: bytes, on_output: Callable[[str], None]) -> Replied:
        assert isinstance(body, _Body)
        accumulator = Accumulator()

        def on_event(event: Any) -> bool:
            text = accumulator.add(event)
            if accumulator.begun:
                on_output(text)
            return bool(event.get("type") != "response.in_progress")  # Gateways repeat this one to keep a line open.

        await self._connection.stream("/responses", body, on_event)
        return accumulator.reply(body.max_tokens)

    def diagnose(self, error: ModelError, request: Request, quirks: Quirks) -> Quirks:
        return explaining(error, request, features(self._settings, request, quirks), quirks)
