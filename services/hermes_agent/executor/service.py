"""The executor's gRPC server."""

import asyncio
import time
from typing import Self

from opentelemetry.trace import Span, SpanKind

from hermes_agent.executor import results
from hermes_agent.executor.replicas import Replicas
from hermes_tools._proto.internal.v1 import executor_pb2, executor_pb2_grpc
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import conventions, limits, tasks, tracing
from hermes_tools._wire.links import LinkError
from hermes_tools._wire.servers import Rpc, Server


class Executor(executor_pb2_grpc.ExecutorServiceServicer):
    def __init__(self, listen: str, *, insecure: bool = False) -> None:
        self.address = listen
        self._insecure = insecure
        self._tracer = tracing.Tracer("executor")
        self._replicas = Replicas()

    async def __aenter__(self) -> Self:
        self._server = Server(self.address, insecure=self._insecure)
        self._server.add(executor_pb2_grpc.add_ExecutorServiceServicer_to_server, self, executor_pb2.DESCRIPTOR)
        self.address = await self._server.start()
        self._sweeper = asyncio.create_task(self._replicas.close_idle())
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._server.stop(limits.DRAIN_SECONDS)
        await tasks.cancel(self._sweeper)
        await self._replicas.close()

    async def Execute(self, request: executor_pb2.ExecuteRequest, context: Rpc) -> tool_pb2.Outcome:
        invoke = request.invoke
        attributes = conventions.call_attributes(invoke.tool, invoke.context) | {conventions.SERVER: request.server}
        with self._tracer.span(
            f"execute {invoke.tool}", attributes, parent=request.trace, kind=SpanKind.SERVER
        ) as span:
            outcome = await self._send(request, span)
            conventions.record_outcome(span, outcome)
            return outcome

    async def _send(self, request: executor_pb2.ExecuteRequest, span: Span) -> tool_pb2.Outcome:
        deadline = time.monotonic() + request.seconds_left
        process_ids = {replica.address: replica.process_id for replica in request.replicas}
        connection = await self._replicas.choose(list(process_ids), request.seconds_left)
        if connection is None:
            return results.unreachable(request.server)
        span.set_attribute(conventions.ADDRESS, connection.link.address)
        request.invoke.process_id = process_ids[connection.link.address]
        try:
            with self._replicas.using(connection):
                reply = await connection.link.call(
                    connection.stub.Invoke,
                    request.invoke,
                    timeout=deadline - time.monotonic(),
                    patience=0,
                    metadata=list(tracing.carrier().items()),
                )
        except LinkError as error:
            return results.from_error(error, request.effect, request.server, request.seconds_left)
        return results.from_reply(reply, request.effect, request.server)
