"""Sends requests to one model, with retries, a limit on concurrency, traces and metrics."""

import hashlib
import json
import logging
import random
import re
import time
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Protocol

from opentelemetry.trace import Span, SpanKind

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.steps import Replied, Usage
from hermes_agent.decision.meters import meters
from hermes_agent.decision.models import capture, file_refusals
from hermes_agent.decision.models.adapter import Adapter, Quirks
from hermes_agent.decision.models.breaker import Breaker
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.listings import ListedWindow
from hermes_agent.decision.models.window import Window
from hermes_agent.mesh.copies import replace
from hermes_agent.mesh.tracer import Tracer
from hermes_wire import conventions
from hermes_wire.fair_queue import FairQueue
from hermes_wire.redact import HIDDEN, redact

log = logging.getLogger("hermes.models")

RETRIES = 3
FIRST_BACKOFF_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 120
LONGEST_WAIT_WITH_FALLBACK_SECONDS = 10
MESSAGE_CHARACTERS = 800
# This finds the words of `Model._explain` in a run's error, unless they blame the length of the run's prompt.
NO_REPLY = re.compile(r"The model `[^`]*` at \S+ (?!cannot take a prompt)")

OnReply = Callable[["Model", Request, Replied], None]


class Draft(Protocol):
    """Where the reply's text goes as it is written."""

    def write(self, text: str) -> None: ...
    def discard(self) -> None: ...


class _EmptyReply(ModelError):
    """A reply with nothing in it. Its tokens were used all the same."""

    def __init__(self, usage: Usage) -> None:
        super().__init__("empty", "sent an empty reply.", transient=True)
        self.usage = usage


class Model:
    """A configured model. `provider` identifies its endpoint, name and API in stored replies."""

    def __init__(self, settings: ModelSettings, adapter: Adapter, tracer: Tracer) -> None:
        self.name, self.settings, self.breaker, self.window = settings.name, settings, Breaker(), Window()
        api = "" if settings.api == "chat" else f" {settings.api}"  # Stores of format 1 name no API.
        self.provider = hashlib.sha256(f"{settings.endpoint} {settings.name}{api}".encode()).hexdigest()[:16]
        self.encoding = adapter.encoding()  # Tokens are estimated in this, so that no quirk changes an estimate.
        self.listed_window = ListedWindow(settings, adapter)
        self._adapter, self._tracer = adapter, tracer
        self._queue = FairQueue(settings.max_concurrency) if settings.max_concurrency else None
        self._quirks: Quirks = frozenset()

    async def ask(
        self,
        user: str,
        attributes: conventions.Attributes,
        request: Request,
        draft: Draft | None,
        *,
        has_fallback: bool,
        on_reply: OnReply | None = None,
        on_dropped: Callable[[Usage], None] | None = None,
    ) -> Replied:
        """Returns the reply, after waiting for a slot in the user's name. Raises ModelError, worded for the user.

        A model that `has_fallback` is not retried if it is known to be down, has stalled or asks for a long wait,
        since the run would time out before the fallback was asked.

        `on_reply` also sees the empty replies of earlier tries, and `on_dropped` is told what each of those used.
        """
        tries = retries = 0
        guessed: Quirks = frozenset()  # These are kept for later requests only once they have cured this one.
        while True:
            tries, quirks = tries + 1, self._quirks | guessed if guessed else self._quirks
            try:
                async with self._slot(user):
                    reply = await self._try(request, quirks, draft, attributes | {conventions.TRY: tries}, on_reply)
                if guessed:
                    self._quirks |= guessed
                self.breaker.close()
                return reply
            except ModelError as error:
                if draft:
                    draft.discard()
                if on_dropped and isinstance(error, _EmptyReply):
                    on_dropped(error.usage)
                if found := self._adapter.diagnose(error, request, quirks):
                    guessed |= found
                    continue
                if request.outline:
                    error.args = (file_refusals.without_base64(str(error)),)
                if request.has_media and file_refusals.names_files(error):  # This is no outage, whatever its status.
                    error.args = (self._explain(error, tries),)
                    raise
                backoff = FIRST_BACKOFF_SECONDS * 2**retries * random.uniform(0.5, 1.5)
                seconds = backoff if error.retry_after is None else error.retry_after + backoff / 4
                slow = error.kind == "stalled" or (error.retry_after or 0) > LONGEST_WAIT_WITH_FALLBACK_SECONDS
                exhausted = retries == RETRIES or (has_fallback and (slow or self.breaker.is_open))
                if not error.transient or exhausted or (error.retry_after or 0) > LONGEST_WAIT_SECONDS:
                    if error.is_outage:
                        self.breaker.open()
                    else:
                        self.breaker.close()  # It has answered, if only to refuse this request.
                    error.args = (self._explain(error, tries),)
                    raise
                retries += 1
                log.info("%s Trying again in %.1f s.", self._explain(error, 1), seconds)
                await self._tracer.wait(seconds, f"model: {error.kind}")

    @property
    def known_window(self) -> int | None:
        """The smallest of the windows that the config gives, that the endpoint lists, and that a cut prompt showed."""
        known = (self.settings.context_window, self.listed_window.tokens, self.window.tokens)
        return min(filter(None, known), default=None)

    async def close(self) -> None:
        await self.listed_window.close()
        await self._adapter.close()

    def _slot(self, user: str) -> AbstractAsyncContextManager[None]:
        if self._queue is None:
            return nullcontext()
        return self._queue.slot(user, around_wait=lambda: self._tracer.waiting("model: max_concurrency"))

    async def _try(
        self,
        request: Request,
        quirks: Quirks,
        draft: Draft | None,
        attributes: conventions.Attributes,
        on_reply: OnReply | None,
    ) -> Replied:
        """Sends the request once, in a span of its own."""
        attributes |= {
            conventions.OPERATION: conventions.CHAT,
            conventions.PROVIDER: self._adapter.vendor,
            conventions.MODEL: self.name,
        }
        body, began, is_first = self._adapter.encode(request, quirks), time.monotonic(), True

        def on_output(text: str) -> None:
            nonlocal is_first
            if text and draft:
                draft.write(text)
            if is_first:
                span.set_attribute(conventions.FIRST_TOKEN_SECONDS, time.monotonic() - began)
                is_first = False

        with self._tracer.span(f"{conventions.CHAT} {self.name}", attributes, kind=SpanKind.CLIENT) as span:
            if log.isEnabledFor(logging.DEBUG):
                hidden = dict.fromkeys(self.settings.extra_body, HIDDEN)
                logged = self._adapter.encode(request.without_contents(), quirks) if request.outline else body
                log.debug("model request", extra={"fields": {"payload": json.loads(logged) | hidden}})
            try:
                reply = _with_sound_counts(await self._adapter.send(body, on_output))
                if on_reply:
                    on_reply(self, request, reply)
                # An empty last answer is asked for again, without tools, by the run.
                if _is_empty(reply) and not (request.allows_empty or request.forbids_calls):
                    raise _EmptyReply(replace(reply, model=self.name, cost=self._cost(reply)).usage)
            except ModelError as error:
                conventions.record_failure(span, error.kind)
                self._count(error.kind, began)
                failure = error
            else:
                if (cost := self._cost(reply)) is not None:
                    span.set_attribute(conventions.COST, cost)
                self._record(span, request, reply)
                self._count("ok", began)
                return replace(
                    reply,
                    model=self.name,
                    provider=self.provider,
                    cost=cost,
                    estimate=request.estimate,
                    final=request.final,
                )
        try:
            raise failure  # Raised inside the span, it would be traced by its class and not by its kind.
        finally:
            del failure  # Its traceback holds this frame, and the cycle would keep the run in memory.

    def _cost(self, reply: Replied) -> float | None:
        if not (prices := self.settings.prices) or not (reply.input_tokens or reply.output_tokens):
            return None
        cached, written = reply.cached_input_tokens, reply.cache_write_tokens
        return prices.cost(reply.input_tokens, reply.output_tokens, cached=cached, written=written)

    def _count(self, outcome: str, began: float) -> None:
        meters().model_calls.add(1, {"model": self.name, "outcome": outcome})
        meters().model_seconds.record(time.monotonic() - began, {"model": self.name})

    def _explain(self, error: ModelError, tries: int) -> str:
        text = redact(f"The model `{self.name}` at {self.settings.endpoint} {error}", *self.settings.secrets)
        if error.retry_after and error.retry_after > LONGEST_WAIT_SECONDS:
            return f"{text[:MESSAGE_CHARACTERS]} It asks for a wait of {error.retry_after:.0f} s."
        return text[:MESSAGE_CHARACTERS] + (f" Tried {tries} times." if tries > 1 else "")

    def _record(self, span: Span, request: Request, reply: Replied) -> None:
        span.set_attribute(conventions.FINISH_REASONS, [reply.finish_reason])
        span.set_attribute(conventions.INPUT_TOKENS, reply.input_tokens)
        span.set_attribute(conventions.OUTPUT_TOKENS, reply.output_tokens)
        for direction, tokens in (("input", reply.input_tokens), ("output", reply.output_tokens)):
            meters().tokens.add(tokens, {"model": self.name, "direction": direction})
        for attribute, use, tokens in (
            (conventions.CACHED_TOKENS, "read", reply.cached_input_tokens),
            (conventions.CACHE_WRITE_TOKENS, "write", reply.cache_write_tokens),
        ):
            if tokens:
                span.set_attribute(attribute, tokens)
                meters().cache_tokens.add(tokens, {"model": self.name, "use": use})
        capture.record(span, request, reply)


def _is_empty(reply: Replied) -> bool:
    """A reply that was cut off or filtered does not count, since the loop names its cause."""
    return not reply.calls and not reply.text.strip() and reply.finish_reason not in ("length", "content_filter")


def _with_sound_counts(reply: Replied) -> Replied:
    """Keeps the cache's tokens within the input tokens, of which they are a part."""
    if reply.cached_input_tokens + reply.cache_write_tokens <= reply.input_tokens:
        return reply
    cached = min(reply.cached_input_tokens, reply.input_tokens)
    return replace(
        reply, cached_input_tokens=cached, cache_write_tokens=min(reply.cache_write_tokens, reply.input_tokens - cached)
    )
