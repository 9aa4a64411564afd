"""The decision service's side of the router."""

import time
from dataclasses import dataclass
from typing import cast

from opentelemetry.trace import SpanKind

from hermes_agent.decision.loop.steps import Effect
from hermes_agent.decision.loop.toolset import OfferedTool, Toolset
from hermes_tools._proto.internal.v1 import router_pb2, router_pb2_grpc
from hermes_tools._proto.v1 import decision_pb2, tool_pb2
from hermes_tools._wire import conventions, limits, outcomes, specs, tracing
from hermes_tools._wire.links import Link, LinkError

LIST_SECONDS = 30
SLACK_SECONDS = 10  # beyond a call's deadline, so that the router's own answer arrives first
TOOLSETS_KEPT = 256


@dataclass(frozen=True)
class Made:
    response: router_pb2.CallResponse
    seconds: float


class Tools:
    def __init__(self, router: Link, tracer: tracing.Tracer) -> None:
        self._link = router
        self._stub = router_pb2_grpc.RouterServiceStub(self._link.channel)
        self._tracer = tracer
        self._last: dict[tuple[str, ...], Toolset] = {}
        self._by_digest: dict[str, Toolset] = {}

    async def listing(
        self, caller: tool_pb2.CallContext, patterns: tuple[str, ...] = ("*",), known_digest: str = ""
    ) -> router_pb2.ListToolsResponse:
        """Raises LinkError."""
        request = router_pb2.ListToolsRequest(context=caller, patterns=patterns, known_digest=known_digest)
        return await self._link.call(self._stub.ListTools, request, timeout=LIST_SECONDS)

    async def toolset(self, caller: tool_pb2.CallContext, patterns: tuple[str, ...]) -> Toolset:
        """Raises LinkError."""
        last = self._last.get(patterns)
        with self._tracer.span(
            "list_tools",
            {conventions.RUN_ID: caller.run_id, conventions.USER: caller.user, conventions.AGENT: caller.agent},
            kind=SpanKind.CLIENT,
        ):
            listing = await self.listing(caller, patterns, last.digest if last is not None else "")
        if last is not None and listing.digest == last.digest:
            return last
        if listing.digest not in self._by_digest:
            if len(self._by_digest) >= TOOLSETS_KEPT:
                self._by_digest.clear()
            self._by_digest[listing.digest] = Toolset(listing.digest, [_offered(each.tool) for each in listing.tools])
        self._last[patterns] = self._by_digest[listing.digest]
        return self._last[patterns]

    async def explain(self, request: router_pb2.CallRequest) -> decision_pb2.Explanation:
        """Raises LinkError."""
        return await self._link.call(self._stub.Explain, request, timeout=LIST_SECONDS)

    async def call(self, request: router_pb2.CallRequest, parent: tracing.Carrier | None = None) -> Made:
        """Send a call, once. Whatever happens is an outcome."""
        began = time.monotonic()
        known = bool(request.agent.offered_effect) or not request.HasField("agent")
        name = request.tool[:128] if known else "unknown"  # a name that the model made up is content
        attributes = conventions.call_attributes(name, request.context) | {
            conventions.OPERATION: conventions.EXECUTE_TOOL
        }
        kind = SpanKind.CLIENT if parent is None else SpanKind.SERVER
        with self._tracer.span(f"{conventions.EXECUTE_TOOL} {name}", attributes, parent=parent, kind=kind) as span:
            request.trace.update(tracing.carrier())
            response = await self._send(request)
            conventions.record_outcome(span, response.outcome)
            if tracing.captures_content():
                result = response.outcome.result_json or response.outcome.error
                span.set_attribute(conventions.ARGUMENTS, request.arguments_json[: tracing.CONTENT_CHARACTERS])
                span.set_attribute(conventions.RESULT, result[: tracing.CONTENT_CHARACTERS])
        return Made(response, time.monotonic() - began)

    async def close(self) -> None:
        await self._link.close()

    async def _send(self, request: router_pb2.CallRequest) -> router_pb2.CallResponse:
        if (size := request.ByteSize()) > limits.MESSAGE_BYTES - limits.MIB:
            error = f"The arguments are too large: {limits.excess(size, limits.JSON_BYTES)}."
            return router_pb2.CallResponse(outcome=outcomes.failure("invalid_arguments", error))
        timeout = request.seconds_left + SLACK_SECONDS if request.HasField("seconds_left") else None
        try:
            return await self._link.call(self._stub.Call, request, timeout=timeout)
        except LinkError as error:
            may_write = not request.HasField("agent") or request.agent.offered_effect == tool_pb2.EFFECT_WRITE
            if not error.sent:
                outcome = outcomes.failure("unavailable", f"{error} Nothing ran.")
            elif may_write:
                outcome = outcomes.in_doubt(f"The router did not answer ({error.code.name}).")
            else:
                outcome = outcomes.failure("unavailable", f"The router did not answer ({error.code.name}).")
            return router_pb2.CallResponse(outcome=outcome)


def _offered(tool: tool_pb2.Tool) -> OfferedTool:
    return OfferedTool(tool.name, tool.description, tool.parameters_json, cast(Effect, specs.EFFECT_NAMES[tool.effect]))
