"""The handlers of a tool server's RPCs: Describe, Invoke and Settle."""

import asyncio
import hashlib
import logging
import secrets
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any

from opentelemetry.context import attach, detach
from opentelemetry.trace import SpanKind, set_span_in_context

from hermes_tools._attempts import Attempts
from hermes_tools._invoke import Invoker
from hermes_tools._signature import ToolContext
from hermes_tools._tool import Tool
from hermes_wire import access_tokens, conventions, export, jsontext, keys, limits, outcomes, tracing
from hermes_wire.fair_queue import QueueTimeout
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc
from hermes_wire.redact import describe_exception, hiding
from hermes_wire.servers import Rpc

Call = Coroutine[Any, Any, tool_pb2.Outcome]
Dispatch = Callable[[ToolContext, Call], Awaitable[tool_pb2.Outcome]]
OnTokens = Callable[[Mapping[str, str]], Coroutine[Any, Any, None]]

log = logging.getLogger("hermes.tools")


class ToolService(tool_pb2_grpc.ToolServiceServicer):
    def __init__(
        self, name: str, problems: Sequence[str], dispatch: Dispatch, on_tokens: OnTokens | None = None
    ) -> None:
        self.name = name
        self.process_id = secrets.token_hex(8)
        self.tracer_provider = tracing.provider(name)
        if processor := export.processor():
            self.tracer_provider.add_span_processor(processor)
        self._tracer = self.tracer_provider.get_tracer("hermes")
        self.incomplete = False
        self.wanted_tokens: list[tool_pb2.WantedToken] = []
        self._problems, self._dispatch, self._on_tokens = problems, dispatch, on_tokens
        self._listings: set[asyncio.Task[None]] = set()
        self._calls: Counter[str] = Counter()
        self._running: set[asyncio.Task[tool_pb2.Outcome]] = set()
        self._attempts = Attempts()
        self._invokers: dict[str, Invoker] = {}

    def offer(self, tools: Sequence[Tool[..., Any]], specs: Sequence[tool_pb2.Tool]) -> None:
        """Serve these tools, which `specs` describe, from now on. Calls under way go on."""
        kept = {invoker.tool: invoker for invoker in self._invokers.values()}
        self._invokers = {tool.name: kept.get(tool) or Invoker(tool) for tool in tools}
        self._specs = specs
        self.digest = hashlib.sha256(tool_pb2.DescribeResponse(tools=self._specs).SerializeToString()).hexdigest()

    async def Describe(self, request: tool_pb2.DescribeRequest, context: Rpc) -> tool_pb2.DescribeResponse:
        wanted = {each.connection for each in self.wanted_tokens}
        tokens = {each.connection: each.token for each in request.tokens if each.connection in wanted}
        if tokens and self._on_tokens:
            self._listings.add(listing := asyncio.create_task(_hand_over(self._on_tokens, tokens)))
            listing.add_done_callback(self._listings.discard)
            await asyncio.wait([listing], timeout=limits.LISTING_SECONDS)
        return tool_pb2.DescribeResponse(
            server_name=self.name,
            process_id=self.process_id,
            digest=self.digest,
            tools=() if request.known_digest == self.digest else self._specs,
            problems=self._problems,
            incomplete=self.incomplete,
            wanted_tokens=self.wanted_tokens,
        )

    async def Invoke(self, request: tool_pb2.InvokeRequest, context: Rpc) -> tool_pb2.Outcome:
        if request.process_id not in ("", self.process_id):
            if request.attempt and keys.header(context, "x-envoy-attempt-count") not in ([], ["1"]):
                return outcomes.in_doubt("A proxy sent the call again, after another process may have run it.")
            return outcomes.failure("unavailable", f"Tool server `{self.name}` has restarted. Nothing ran.")
        if request.attempt and (earlier := self._attempts.refusal(request.attempt)):
            return earlier
        turn_back = partial(self._attempts.turn_back, request.attempt)
        if (invoker := self._invokers.get(request.tool)) is None:
            return turn_back(outcomes.failure("not_found", f"Tool server `{self.name}` has no such tool."))
        if (size := jsontext.size(request.arguments_json)) > limits.JSON_BYTES:
            return turn_back(outcomes.failure("invalid_arguments", limits.arguments_too_large(size)))
        try:
            tool_context = _tool_context(request, invoker.tool.spec.connections, context)
        except ValueError as error:
            return turn_back(outcomes.failure("invalid_arguments", f"The run's context is {error}."))
        if self._calls[request.tool] >= limits.CALLS_PER_TOOL + limits.QUEUED_PER_TOOL:
            return turn_back(outcomes.failure("unavailable", f"Tool server `{self.name}` is overloaded. Nothing ran."))
        work = self._invoke(invoker, request, tool_context, tracing.from_metadata(context))
        if invoker.effect == tool_pb2.EFFECT_READ:
            return await work
        # A call with an effect finishes even if its caller vanishes: stopping halfway is the worst outcome.
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        if request.attempt:
            self._attempts.begin(request.attempt, task)
        return await asyncio.shield(task)

    async def Settle(self, request: tool_pb2.SettleRequest, context: Rpc) -> tool_pb2.SettleResponse:
        if request.process_id != self.process_id:
            return tool_pb2.SettleResponse(settlement=tool_pb2.SETTLEMENT_UNKNOWN)
        return await self._attempts.settle(request.attempt, request.wait_seconds)

    async def drain(self, seconds: float) -> None:
        """Wait for the calls that have outlived their callers."""
        if self._running:
            await asyncio.wait(self._running, timeout=max(seconds, 0))

    async def _invoke(
        self, invoker: Invoker, request: tool_pb2.InvokeRequest, context: ToolContext, parent: tracing.Carrier
    ) -> tool_pb2.Outcome:
        attributes = conventions.call_attributes(request.tool, request.context) | {conventions.SERVER: self.name}
        within = tracing.context_of(tracing.span_of(parent))
        span = self._tracer.start_span(f"invoke {request.tool}", within, SpanKind.SERVER, attributes)
        token = attach(set_span_in_context(span))
        self._calls[request.tool] += 1
        try:
            outcome = await self._queue_and_run(invoker, request, context)
            conventions.record_outcome(span, outcome)
            return outcome
        except BaseException as error:
            conventions.record_failure(span, type(error).__name__)
            raise
        finally:
            self._calls[request.tool] -= 1
            detach(token)
            span.end()

    async def _queue_and_run(
        self, invoker: Invoker, request: tool_pb2.InvokeRequest, context: ToolContext
    ) -> tool_pb2.Outcome:
        """Run the call within `max_concurrency`. No executor can ensure that: there may be several of them."""
        seconds = (context.deadline - datetime.now(UTC)).total_seconds() if context.deadline else None
        try:
            async with invoker.queue.slot(context.user, seconds=seconds) if invoker.queue else nullcontext():
                call = invoker.invoke(
                    request.arguments_json, context, request.view, concealed=request.concealed, files=request.files
                )
                return await self._dispatch(context, call)
        except QueueTimeout:
            return outcomes.failure("unavailable", "The call's deadline passed while it was queued. Nothing ran.")


async def _hand_over(on_tokens: OnTokens, tokens: Mapping[str, str]) -> None:
    with hiding(access_tokens.spellings(tokens.values())):
        try:
            await on_tokens(tokens)
        except Exception as error:
            log.warning("`on_tokens` raised %s", describe_exception(error))


def _tool_context(request: tool_pb2.InvokeRequest, connections: Sequence[str], rpc: Rpc) -> ToolContext:
    call, seconds = request.context, rpc.time_remaining()
    return ToolContext(
        user=call.user,
        roles=tuple(call.roles),
        claims=jsontext.parse_object(call.claims_json) if call.claims_json else {},
        run_id=call.run_id,
        agent=call.agent,
        call_key=call.call_key,
        deadline=None if seconds is None else datetime.now(UTC) + timedelta(seconds=seconds),
        context=jsontext.parse_object(call.context_json) if call.context_json else {},
        ticket=request.ticket,
        tokens={each.connection: each.token for each in request.tokens if each.connection in connections},
    )
