"""Asks one model, and tries again where that can help."""

import hashlib
import json
import logging
import random
import time
from typing import TYPE_CHECKING, Any, Protocol

from opentelemetry.trace import Span, SpanKind

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.meters import meters
from hermes_agent.decision.models import quirks
from hermes_agent.decision.models.accumulator import Accumulator
from hermes_agent.decision.models.errors import ModelError
from hermes_tools._wire import conventions, jsontext, tracing
from hermes_tools._wire.redact import redact

if TYPE_CHECKING:
    from hermes_agent.decision.models.transport import Transport

log = logging.getLogger("hermes.models")

RETRIES = 3
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
MESSAGE_CHARACTERS = 800


class Draft(Protocol):
    """Where the reply's text goes as it is written."""

    def write(self, text: str) -> None: ...
    def discard(self) -> None: ...


class Model:
    def __init__(self, settings: ModelSettings, transport: "Transport", tracer: tracing.Tracer) -> None:
        self.name = settings.name
        self.provider = hashlib.sha256(f"{settings.base_url} {settings.name}".encode()).hexdigest()[:16]
        self._settings, self._transport, self._tracer = settings, transport, tracer
        optional = {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
        self._fields: dict[str, Any] = {"model": self.name, "stream": True, "stream_options": {"include_usage": True}}
        self._fields |= {name: value for name, value in optional.items() if value is not None}

    async def ask(
        self, messages: bytes, tools: bytes | None, draft: Draft, attributes: conventions.Attributes
    ) -> Replied:
        """Each try is a span, and so is each wait. Raises ModelError, with a message for the user."""
        tries = retries = 0
        while True:
            tries += 1
            fields = self._fields
            try:
                return await self._try(fields, messages, tools, draft, attributes | {conventions.TRY: tries})
            except ModelError as error:
                draft.discard()
                if mended := quirks.mend(fields, error.detail):
                    self._fields = mended
                    continue
                backoff = FIRST_BACKOFF_SECONDS * 2**retries * random.uniform(0.5, 1.5)
                seconds = backoff if error.retry_after is None else error.retry_after + backoff / 4
                if not error.transient or retries == RETRIES or (error.retry_after or 0) > LONGEST_WAIT_SECONDS:
                    raise ModelError(error.kind, self._explain(error, tries)) from None
                retries += 1
                log.info("%s Trying again in %.1f s.", self._explain(error, 1), seconds)
                await self._tracer.wait(seconds, f"model: {error.kind}")

    async def close(self) -> None:
        await self._transport.close()

    async def _try(
        self,
        fields: dict[str, Any],
        messages: bytes,
        tools: bytes | None,
        draft: Draft,
        attributes: conventions.Attributes,
    ) -> Replied:
        offered = b',"tools":' + tools if tools else b""
        body = b"".join([jsontext.dump(fields)[:-1].encode(), offered, b',"messages":', messages, b"}"])
        attributes |= {
            conventions.OPERATION: conventions.CHAT,
            conventions.PROVIDER: "openai",
            conventions.MODEL: self.name,
        }
        accumulator, began = Accumulator(), time.monotonic()

        def take(chunk: Any) -> None:
            silent = not accumulator.begun
            if text := accumulator.add(chunk):
                draft.write(text)
            if silent and accumulator.begun:
                span.set_attribute(conventions.FIRST_TOKEN_SECONDS, time.monotonic() - began)

        with self._tracer.span(f"{conventions.CHAT} {self.name}", attributes, kind=SpanKind.CLIENT) as span:
            if log.isEnabledFor(logging.DEBUG):
                log.debug("model request", extra={"fields": {"payload": json.loads(body)}})
            try:
                await self._transport.post(body, take)
                reply = accumulator.reply(self.name, self.provider)
            except ModelError as error:
                conventions.record_failure(span, error.kind)
                self._count(error.kind, began)
                failure = error
            else:
                _record(span, reply, messages)
                self._count("ok", began)
                for direction, tokens in (("input", reply.input_tokens), ("output", reply.output_tokens)):
                    meters().tokens.add(tokens, {"model": self.name, "direction": direction})
                return reply
        raise failure

    def _count(self, outcome: str, began: float) -> None:
        meters().model_calls.add(1, {"model": self.name, "outcome": outcome})
        meters().model_seconds.record(time.monotonic() - began, {"model": self.name})

    def _explain(self, error: ModelError, tries: int) -> str:
        text = redact(f"The model `{self.name}` at {self._settings.base_url} {error}", self._settings.api_key)
        if error.retry_after and error.retry_after > LONGEST_WAIT_SECONDS:
            return f"{text[:MESSAGE_CHARACTERS]} It asks for a wait of {error.retry_after:.0f} s."
        return text[:MESSAGE_CHARACTERS] + (f" Tried {tries} times." if tries > 1 else "")


def _record(span: Span, reply: Replied, messages: bytes) -> None:
    span.set_attribute(conventions.FINISH_REASONS, [reply.finish_reason])
    span.set_attribute(conventions.INPUT_TOKENS, reply.input_tokens)
    span.set_attribute(conventions.OUTPUT_TOKENS, reply.output_tokens)
    if tracing.captures_content():
        calls = [{"name": call.tool, "arguments": call.arguments} for call in reply.calls]
        output = jsontext.dump([{"role": "assistant", "content": reply.text, "tool_calls": calls}])
        span.set_attribute(conventions.INPUT_MESSAGES, messages.decode()[-tracing.CONTENT_CHARACTERS :])
        span.set_attribute(conventions.OUTPUT_MESSAGES, output[: tracing.CONTENT_CHARACTERS])
