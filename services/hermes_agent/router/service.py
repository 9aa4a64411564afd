"""The router's gRPC server."""

import asyncio
import contextlib
import math
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Self

from opentelemetry.trace import Span, SpanKind

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.config.watching import Watcher
from hermes_agent.router import explaining, gate, overview
from hermes_agent.router.audit import Audit
from hermes_agent.router.catalog import Catalog, Instance
from hermes_agent.router.forwarding import Forwarder
from hermes_agent.router.listings import Listings
from hermes_agent.router.quota import Bucket
from hermes_agent.router.rate_limits import RateLimits, buckets_for
from hermes_agent.router.reloading import CurrentPolicy
from hermes_tools._proto.internal.v1 import executor_pb2, router_pb2, router_pb2_grpc
from hermes_tools._proto.v1 import decision_pb2
from hermes_tools._wire import conventions, limits, outcomes, tasks, tracing, tunnels
from hermes_tools._wire.servers import Rpc

if TYPE_CHECKING:
    from hermes_agent.router.discovery import ConsulWatch

DISCOVERY_SECONDS = 2
SETTLING_IN_SECONDS = 15


class Router(router_pb2_grpc.RouterServiceServicer):
    """`local_tools` are the addresses of tool servers that were started with this router, and are known to be up."""

    def __init__(
        self,
        config: Config,
        listen: str,
        executor: str,
        *,
        local_tools: Sequence[str] = (),
        insecure: bool = False,
        embedded: bool = False,
    ) -> None:
        self.address = listen
        self._discovery, self._executor, self._local_tools = config.discovery, executor, local_tools
        self._insecure, self._embedded = insecure, embedded
        self._audit_file = config.state_folder() / "audit.jsonl" if embedded else None
        self._tracer = tracing.Tracer("router")
        self._trust = Trust(config, embedded=embedded)
        self._catalog = Catalog(config, self._trust)
        self._current = CurrentPolicy(config, self._catalog)
        self._watcher = Watcher(config, self._trust.prepare, self._catalog.prepare, self._current.prepare)
        self._listings = Listings()
        self._rate_limits = RateLimits(config.rate_limit_store, self._tracer)
        self._consul: ConsulWatch | None = None

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            server = self._trust.inner_server(self.address, "router", insecure=self._insecure)
            server.add(router_pb2_grpc.add_RouterServiceServicer_to_server, self, router_pb2.DESCRIPTOR)
            tunnels.serve(
                server,
                {
                    "Call": (router_pb2.CallRequest, self.Call),
                    "ListTools": (router_pb2.ListToolsRequest, self.ListTools),
                },
            )
            self._audit = stack.enter_context(contextlib.closing(Audit(self._audit_file)))
            self._forwarder = Forwarder(self._trust.link_to_service(self._executor, "the executor"))
            stack.push_async_callback(self._forwarder.close)
            stack.push_async_callback(self._rate_limits.close)
            await self._discover(stack)
            await self._current.lint()
            for upkeep in (self._watcher.follow(), self._current.keep_linting()):
                stack.push_async_callback(tasks.cancel, asyncio.create_task(upkeep))
            self.address = await server.start()
            stack.push_async_callback(server.stop, limits.DRAIN_SECONDS)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def refresh_local_tools(self) -> None:
        await self._catalog.refresh(self._local_tools)

    async def ListTools(self, request: router_pb2.ListToolsRequest, context: Rpc) -> router_pb2.ListToolsResponse:
        response = self._listings.answer(request, self._catalog.tools, self._current.policy)
        response.problems.extend(self._problems())
        return response

    async def GetCatalog(self, request: router_pb2.GetCatalogRequest, context: Rpc) -> decision_pb2.Catalog:
        return overview.of(self._catalog, self._current.policy, self._problems(), self._current.findings)

    async def Explain(self, request: router_pb2.CallRequest, context: Rpc) -> decision_pb2.Explanation:
        return await explaining.explain(request, self._catalog.tools, self._current.policy, self._rate_limits)

    async def Settle(self, request: executor_pb2.SettleRequest, context: Rpc) -> executor_pb2.Report:
        return await self._forwarder.settle(request)

    async def Call(self, request: router_pb2.CallRequest, context: Rpc) -> router_pb2.CallResponse:
        name = request.tool if request.tool in self._catalog.tools else "unknown"  # an invented name is content
        attributes = conventions.call_attributes(name, request.context)
        with self._tracer.span(f"route {name}", attributes, parent=request.trace, kind=SpanKind.SERVER) as span:
            response = await self._route(request, name, span)
            conventions.record_outcome(span, response.outcome)
            return response

    async def _route(self, call: router_pb2.CallRequest, name: str, span: Span) -> router_pb2.CallResponse:
        began = time.monotonic()
        patience = min(
            (getattr(call, f) for f in ("seconds_left", "start_within") if call.HasField(f)), default=math.inf
        )
        admitted: gate.Admitted | None = None

        async def admit() -> list[Bucket]:
            nonlocal admitted
            admitted = await gate.admit(call, self._catalog.tools, self._current.policy)
            return buckets_for(admitted.matching.rules, call.tool, call.context)

        try:
            buckets = await admit()
            if away := await self._forwarder.away():  # before any quota is used
                return away
            if buckets:
                await self._rate_limits.take(buckets, patience, admit)
        except gate.Refused as refusal:
            arguments = refusal.arguments or (admitted.arguments if admitted else None)
            text = arguments.text if arguments else ""
            span.set_attribute(conventions.RULE, refusal.rule)
            self._audit.record(call, name, text or call.arguments_json, refusal.rule, refusal.status)
            outcome = outcomes.failure(refusal.status, str(refusal))
            passing = refusal.status == "not_found" and call.agent.offered_effect and self._still_discovering()
            then = executor_pb2.NEXT_TRY_AGAIN if passing else executor_pb2.NEXT_UNSPECIFIED
            return router_pb2.CallResponse(
                outcome=outcome, arguments_json=text, approval=refusal.approval, next=then, rule=refusal.rule
            )
        assert admitted
        span.set_attribute(conventions.SERVER, admitted.variant.server)
        self._audit.record(call, name, admitted.arguments.text, admitted.matching.granted_by or "", "allowed")
        return await self._forwarder.forward(call, admitted, time.monotonic() - began, patience)

    def _problems(self) -> list[str]:
        outages = [self._consul.problem if self._consul else "", self._rate_limits.problem, self._watcher.problem]
        return [*filter(None, outages), *self._catalog.problems, *self._current.problems]

    async def _lack(self) -> str:
        """Consul and the limits' store may be away without it: the last catalog stands, and other tools work."""
        if self._consul and not self._consul.ever_answered:
            return self._consul.problem or "Consul has not answered yet."
        return await self._forwarder.lack()

    def _still_discovering(self) -> bool:
        """A router that has just started may not yet know a tool that its predecessor offered to a run."""
        return time.monotonic() < self._discovering_until or bool(self._consul and self._consul.problem)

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
        self._discovering_until = time.monotonic() + (0 if self._embedded else SETTLING_IN_SECONDS)
