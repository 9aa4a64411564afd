"""The router's gRPC server."""

import asyncio
import contextlib
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from opentelemetry.trace import Span, SpanKind

from hermes_agent.config import Config
from hermes_agent.router import gate
from hermes_agent.router.catalog import Catalog, Instance
from hermes_agent.router.forwarding import Forwarder
from hermes_agent.router.listings import Listings
from hermes_agent.router.policy import Policy
from hermes_agent.router.rate_limits import RateLimits
from hermes_tools._proto.internal.v1 import router_pb2, router_pb2_grpc
from hermes_tools._wire import conventions, limits, outcomes, tracing
from hermes_tools._wire.servers import Rpc, Server

if TYPE_CHECKING:
    from hermes_agent.router.discovery import ConsulWatch

DISCOVERY_SECONDS = 2
OFF_LOOP_BYTES = 256 * 1024


class Router(router_pb2_grpc.RouterServiceServicer):
    """`local_tools` are the addresses of tool servers that were started with this router, and are known to be up."""

    def __init__(
        self, config: Config, listen: str, executor: str, *, local_tools: Sequence[str] = (), insecure: bool = False
    ) -> None:
        self.address = listen
        self._discovery, self._executor, self._local_tools = config.discovery, executor, local_tools
        self._insecure = insecure
        self._tracer = tracing.Tracer("router")
        self._policy = Policy(config)
        self._catalog = Catalog()
        self._listings = Listings()
        self._rate_limits = RateLimits()
        self._consul: ConsulWatch | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            server = Server(self.address, insecure=self._insecure)
            server.add(router_pb2_grpc.add_RouterServiceServicer_to_server, self, router_pb2.DESCRIPTOR)
            self._forwarder = Forwarder(self._executor)
            stack.push_async_callback(self._forwarder.close)
            await self._discover(stack)
            self.address = await server.start()
            stack.push_async_callback(server.stop, limits.DRAIN_SECONDS)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def refresh_local_tools(self) -> None:
        await self._catalog.refresh(self._local_tools)

    async def ListTools(self, request: router_pb2.ListToolsRequest, context: Rpc) -> router_pb2.ListToolsResponse:
        response = self._listings.answer(request, self._catalog.tools, self._policy)
        response.problems.extend(self._catalog.problems)
        if self._consul and self._consul.problem:
            response.problems.append(self._consul.problem)
        return response

    async def Call(self, request: router_pb2.CallRequest, context: Rpc) -> router_pb2.CallResponse:
        name = request.tool if request.tool in self._catalog.tools else "unknown"  # an invented name is content
        attributes = conventions.call_attributes(name, request.context)
        with self._tracer.span(f"route {name}", attributes, parent=request.trace, kind=SpanKind.SERVER) as span:
            response = await self._route(request, span)
            conventions.record_outcome(span, response.outcome)
            return response

    async def _route(self, call: router_pb2.CallRequest, span: Span) -> router_pb2.CallResponse:
        tools, policy = self._catalog.tools, self._policy
        try:
            if len(call.arguments_json) > OFF_LOOP_BYTES:
                variant, arguments = await asyncio.to_thread(gate.admit, call, tools, policy)
            else:
                variant, arguments = gate.admit(call, tools, policy)
        except gate.Refused as refusal:
            return router_pb2.CallResponse(outcome=outcomes.failure(refusal.status, str(refusal)))
        span.set_attribute(conventions.SERVER, variant.server)
        if limited := await self._rate_limits.take(policy.rules_for(variant.offer), call.tool, call.context):
            outcome = outcomes.failure("rate_limited", limited.reason)
            return router_pb2.CallResponse(outcome=outcome, arguments_json=arguments.text)
        return await self._forwarder.forward(call, variant, arguments.text)

    async def _discover(self, stack: AsyncExitStack) -> None:
        """Gives the servers a moment to answer, so that the first request does not find an empty catalog."""
        fixed: list[Instance] = [(address, None) for address in (*self._local_tools, *self._discovery.static)]
        self._catalog.track(fixed)
        stack.push_async_callback(self._catalog.close)
        if self._discovery.consul:
            from hermes_agent.router.discovery import ConsulWatch  # slow to import, and often not needed

            self._consul = ConsulWatch(self._discovery.consul, lambda found: self._catalog.track([*fixed, *found]))
            stack.push_async_callback(self._consul.close)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DISCOVERY_SECONDS):
                if self._consul:
                    await self._consul.asked()
                await self._catalog.asked()
        await self._catalog.asked(self._local_tools)
        self._catalog.open()
