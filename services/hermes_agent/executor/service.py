"""The executor's gRPC server."""

import asyncio
from typing import Self

from opentelemetry.trace import SpanKind

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.config.watching import Watcher
from hermes_agent.executor.lanes import Lanes, Overloaded
from hermes_agent.executor.replicas import Replicas
from hermes_agent.executor.sending import Sender
from hermes_tools._proto.internal.v1 import executor_pb2, executor_pb2_grpc
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import conventions, limits, outcomes, tasks, tracing
from hermes_tools._wire.servers import Rpc


class Executor(executor_pb2_grpc.ExecutorServiceServicer):
    def __init__(self, config: Config, listen: str, *, insecure: bool = False, embedded: bool = False) -> None:
        self._trust = Trust(config, embedded=embedded)
        self._watcher = Watcher(config, self._trust.prepare)
        self.address = listen
        self._insecure = insecure
        self._tracer = tracing.Tracer("executor")
        self._replicas = Replicas(self._trust)
        self._lanes = Lanes(self._tracer)
        self._sender = Sender(self._replicas, self._tracer)

    async def __aenter__(self) -> Self:
        self._server = self._trust.inner_server(self.address, "executor", insecure=self._insecure)
        self._server.add(executor_pb2_grpc.add_ExecutorServiceServicer_to_server, self, executor_pb2.DESCRIPTOR)
        self.address = await self._server.start()
        self._upkeep = [asyncio.create_task(each) for each in (self._replicas.close_idle(), self._watcher.follow())]
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.stop(limits.DRAIN_SECONDS)
        await tasks.cancel(*self._upkeep)
        await self._replicas.close()

    async def Execute(self, request: executor_pb2.ExecuteRequest, context: Rpc) -> tool_pb2.Outcome:
        invoke = request.invoke
        attributes = conventions.call_attributes(invoke.tool, invoke.context) | {conventions.SERVER: request.server}
        with self._tracer.span(
            f"execute {invoke.tool}", attributes, parent=request.trace, kind=SpanKind.SERVER
        ) as span:
            try:
                async with self._lanes.slot(request):
                    sending = self._sender.send(request, span)
                    # A tool server may take a cancelled RPC as a reason to stop halfway through an effect.
                    outcome = await (sending if request.effect == tool_pb2.EFFECT_READ else asyncio.shield(sending))
            except Overloaded as error:
                outcome = outcomes.failure("unavailable", str(error))
            conventions.record_outcome(span, outcome)
            return outcome
