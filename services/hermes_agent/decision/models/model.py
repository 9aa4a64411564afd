"""Asks one model, and tries again where that can help."""

import hashlib
import json
import logging
import random
import time
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Protocol

from opentelemetry.trace import Span, SpanKind

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.meters import meters
from hermes_agent.decision.models import quirks
from hermes_agent.decision.models.accumulator import Accumulator
from hermes_agent.decision.models.breaker import Breaker
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.window import Window
from hermes_wire import conventions, jsontext, tracing
from hermes_wire.fair_queue import FairQueue
from hermes_wire.redact import HIDDEN, redact

if TYPE_CHECKING:
    from hermes_agent.decision.models.transport import Transport

log = logging.getLogger("hermes.models")

RETRIES = 3
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
LONGEST_WAIT_WITH_FALLBACK_SECONDS = 10
MESSAGE_CHARACTERS = 800


class Draft(Protocol):
    """Where the reply's text goes as it is written."""

    def write(self, text: str) -> None: ...
    def discard(self) -> None: ...


@dataclass(frozen=True)
class Request:
    """
    Attributes:
        messages: JSON, as is `tools`.
        tool_choice: As in OpenAI's API.
        user: In whose name it waits for a slot of the model.
        max_tokens: Takes the place of the model's own setting.
    """

    messages: bytes
    tools: bytes | None = None
    tool_choice: object = None
    user: str = ""
    max_tokens: int | None = None


class Model:
    def __init__(self, settings: ModelSettings, transport: "Transport", tracer: tracing.Tracer) -> None:
        self.name, self.settings, self.breaker = settings.name, settings, Breaker()
        self.provider = hashlib.sha256(f"{settings.base_url} {settings.name}".encode()).hexdigest()[:16]
        self.window = Window()
        self._transport, self._tracer = transport, tracer
        self._queue = FairQueue(settings.max_concurrency) if settings.max_concurrency else None
        optional = {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
        self._fields: dict[str, Any] = {"model": self.name, "stream": True, "stream_options": {"include_usage": True}}
        self._fields |= {name: value for name, value in optional.items() if value is not None}
        self._fields |= {**settings.extra_body, "tool_choice": None}
        self._demanded: frozenset[str] = frozenset()
        self._description_limit: int | None = None

    async def ask(
        self, request: Request, draft: Draft | None, attributes: conventions.Attributes, *, replaceable: bool = False
    ) -> Replied:
        """Each try is a span, and so is each wait. Raises ModelError, with a message for the user.

        A model that is `replaceable` by another is not tried again if it is known to be down, has stalled or asks for
        a long wait: the run's time would be up before the other was asked.
        """
        tries = retries = 0
        while True:
            tries += 1
            fields, demanded, limit = self._fields, self._demanded, self._description_limit
            messages = quirks.with_stand_ins(request.messages, demanded)
            sent = replace(request, messages=messages, tools=quirks.with_short_descriptions(request.tools, limit))
            try:
                async with self._turn(request.user):
                    reply = await self._try(fields, sent, draft, attributes | {conventions.TRY: tries})
                self.breaker.close()
                return reply
            except ModelError as error:
                if draft:
                    draft.discard()
                mended = quirks.mend(fields, error.detail)
                if mended and ("tool_choice" in mended or "tool_choice" not in fields or request.tool_choice):
                    self._fields = mended
                    continue
                if more := quirks.demanded(error.detail) - demanded:
                    self._demanded |= more
                    continue
                if limit is None and (named := quirks.description_limit(error.detail)):
                    self._description_limit = named
                    continue
                backoff = FIRST_BACKOFF_SECONDS * 2**retries * random.uniform(0.5, 1.5)
                seconds = backoff if error.retry_after is None else error.retry_after + backoff / 4
                slow = error.kind == "stalled" or (error.retry_after or 0) > LONGEST_WAIT_WITH_FALLBACK_SECONDS
                spent = retries == RETRIES or (replaceable and (slow or self.breaker.is_open))
                if not error.transient or spent or (error.retry_after or 0) > LONGEST_WAIT_SECONDS:
                    if error.is_outage:
                        self.breaker.open()
                    else:
                        self.breaker.close()  # it has answered, if only to refuse this request
                    error.args = (self._explain(error, tries),)
                    raise
                retries += 1
                log.info("%s Trying again in %.1f s.", self._explain(error, 1), seconds)
                await self._tracer.wait(seconds, f"model: {error.kind}")

    async def close(self) -> None:
        await self._transport.close()

    def _turn(self, user: str) -> AbstractAsyncContextManager[None]:
        if self._queue is None:
            return nullcontext()
        return self._queue.slot(user, around_wait=lambda: self._tracer.waiting("model: max_concurrency"))

    async def _try(
        self, fields: dict[str, Any], request: Request, draft: Draft | None, attributes: conventions.Attributes
    ) -> Replied:
        chosen = {"tool_choice": request.tool_choice} if request.tools and "tool_choice" in fields else {}
        head = {key: value for key, value in (fields | chosen).items() if value is not None}
        if request.max_tokens:
            head["max_completion_tokens" if "max_completion_tokens" in head else "max_tokens"] = request.max_tokens
        if not request.tools:
            head.pop("parallel_tool_calls", None)  # which `extra_body` may hold, and providers refuse without tools
        offered = b',"tools":' + request.tools if request.tools else b""
        body = b"".join([jsontext.dump(head)[:-1].encode(), offered, b',"messages":', request.messages, b"}"])
        attributes |= {
            conventions.OPERATION: conventions.CHAT,
            conventions.PROVIDER: "openai",
            conventions.MODEL: self.name,
        }
        accumulator, began = Accumulator(), time.monotonic()

        def take(chunk: Any) -> None:
            silent = not accumulator.begun
            if (text := accumulator.add(chunk)) and draft:
                draft.write(text)
            if silent and accumulator.begun:
                span.set_attribute(conventions.FIRST_TOKEN_SECONDS, time.monotonic() - began)

        with self._tracer.span(f"{conventions.CHAT} {self.name}", attributes, kind=SpanKind.CLIENT) as span:
            if log.isEnabledFor(logging.DEBUG):
                hidden = dict.fromkeys(self.settings.extra_body, HIDDEN)
                log.debug("model request", extra={"fields": {"payload": json.loads(body) | hidden}})
            try:
                await self._transport.post(body, take)
                reply = accumulator.reply(self.name, self.provider)
            except ModelError as error:
                conventions.record_failure(span, error.kind)
                self._count(error.kind, began)
                failure = error
            else:
                if (prices := self.settings.prices) and (reply.input_tokens or reply.output_tokens):
                    cost = prices.cost(reply.input_tokens, accumulator.cached_tokens, reply.output_tokens)
                    reply = replace(reply, cost=cost)
                    span.set_attribute(conventions.COST, cost)
                _record(span, reply, request.messages)
                self._count("ok", began)
                for direction, tokens in (("input", reply.input_tokens), ("output", reply.output_tokens)):
                    meters().tokens.add(tokens, {"model": self.name, "direction": direction})
                return reply
        raise failure

    def _count(self, outcome: str, began: float) -> None:
        meters().model_calls.add(1, {"model": self.name, "outcome": outcome})
        meters().model_seconds.record(time.monotonic() - began, {"model": self.name})

    def _explain(self, error: ModelError, tries: int) -> str:
        text = redact(f"The model `{self.name}` at {self.settings.base_url} {error}", *self.settings.secrets)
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
