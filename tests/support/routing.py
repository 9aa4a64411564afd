"""A router, an executor and tool servers in the test's own event loop, talking real gRPC."""

import json
from contextlib import AsyncExitStack
from dataclasses import dataclass

import grpc

from hermes_agent.client import AsyncClient
from hermes_agent.config import Config
from hermes_agent.decision import Decision
from hermes_agent.executor import Executor
from hermes_agent.mesh.proto.internal.v1 import executor_pb2, router_pb2, router_pb2_grpc
from hermes_agent.router import Router
from hermes_agent.store.ids import new_id
from hermes_tools import ToolServer, tool
from hermes_wire import outcomes
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc
from hermes_wire.servers import Server

ANY_PORT = "127.0.0.1:0"


def echo(name="echo", parameters=None, **options):
    """A tool that returns its arguments."""
    options = {"effect": "read", "description": "", **options}
    return tool(name=name, parameters=parameters or {}, **options)(lambda **arguments: arguments)


@dataclass
class Answer:
    status: str
    result: object
    error: str
    try_again: bool


class RouterClient:
    def __init__(self, router, store_id):
        self.router, self.store_id = router, store_id
        self.link = router._trust.link_to_service(router.address, "the router")
        self.stub = router_pb2_grpc.RouterServiceStub(self.link.channel)

    async def call(
        self, name, arguments=None, *, user="ana", run_id="", context=None, scope=None, settle=True, **fields
    ):
        """One attempt. As the decision service would, this settles it if it is left in doubt."""
        text = arguments if isinstance(arguments, str) else json.dumps(arguments or {})
        caller = tool_pb2.CallContext(
            user=user, run_id=run_id, agent="helper" if scope else "", context_json=context and json.dumps(context)
        )
        fields = {"attempt": new_id(), "store_id": self.store_id, **fields}
        request = router_pb2.CallRequest(tool=name, arguments_json=text, context=caller, agent=scope, **fields)
        response = await self.link.call(self.stub.Call, request)
        while settle and response.next == executor_pb2.NEXT_SETTLE:
            response = await self.settle(request.attempt)
        outcome = response.outcome
        result = json.loads(outcome.result_json or "null")
        return Answer(
            outcomes.STATUS_NAMES[outcome.status], result, outcome.error, response.next == executor_pb2.NEXT_TRY_AGAIN
        )

    async def settle(self, attempt):
        return await self.link.call(
            self.stub.Settle, executor_pb2.SettleRequest(attempt=attempt, store_id=self.store_id)
        )

    async def explain(self, name, arguments=None, *, user="ana"):
        caller = tool_pb2.CallContext(user=user)
        request = router_pb2.CallRequest(tool=name, arguments_json=json.dumps(arguments or {}), context=caller)
        return await self.link.call(self.stub.Explain, request)

    async def status(self, *arguments, **options):
        return (await self.call(*arguments, **options)).status

    async def listing(self, user="ana", patterns=("*",), known_digest=""):
        caller = tool_pb2.CallContext(user=user)
        request = router_pb2.ListToolsRequest(context=caller, patterns=patterns, known_digest=known_digest)
        return await self.link.call(self.stub.ListTools, request)

    async def names(self, *arguments, **options):
        return [listed.tool.name for listed in (await self.listing(*arguments, **options)).tools]

    async def problems(self):
        return "\n".join((await self.listing()).problems)


class ForeignServer(tool_pb2_grpc.ToolServiceServicer):
    """A tool server that is not built on the SDK, and so can say anything. `invoke` is an async function."""

    def __init__(self, specs, invoke, name="foreign"):
        self.specs, self.invoke, self.name, self.requests = specs, invoke, name, []

    async def Describe(self, request, context):
        return tool_pb2.DescribeResponse(server_name=self.name, process_id="1", tools=self.specs)

    async def Settle(self, request, context):
        await context.abort(grpc.StatusCode.UNIMPLEMENTED, "")

    async def Invoke(self, request, context):
        self.requests.append(request)
        return await self.invoke(request, context)

    async def __aenter__(self):
        self._server = Server(ANY_PORT)
        self._server.add(tool_pb2_grpc.add_ToolServiceServicer_to_server, self, tool_pb2.DESCRIPTOR)
        self.address = await self._server.start()
        return self

    async def __aexit__(self, *_):
        await self._server.stop(0)


class Routing:
    def __init__(self, project):
        self.project = project
        self.stack = AsyncExitStack()
        self.addresses = []
        self.executor = None

    async def serve(self, *tools, listen=ANY_PORT, **options):
        """Start a tool server, which routers that start later know as a static one unless it is in Consul."""
        return await self.add(ToolServer(tools, listen, **options), static="consul" not in options)

    async def add(self, server, *, static=True):
        await self.stack.enter_async_context(server)
        if static and server.address not in self.addresses:
            self.addresses.append(server.address)
        return server

    async def start_all(self, *tools, **sections):
        """The same, with a decision service in front. Returns the router's client, with `front` the other's address."""
        client = await self.start(*tools, **sections)
        decision = Decision(Config(self.project.path), ANY_PORT, client.router.address)
        client.front = (await self.stack.enter_async_context(decision)).address
        return client

    def caller(self, router, token=None, **options):
        client = AsyncClient(router.front, token, **options)
        self.stack.push_async_callback(client.close)
        return client

    async def start(self, *tools, executor=None, **sections):
        """Start a router with these sections in its config, and a server for `tools` if there are any."""
        if tools:
            await self.serve(*tools)
        self.project.configure(**{"discovery": {"static": self.addresses}, **sections})
        self.executor = self.executor or await self.stack.enter_async_context(
            Executor(Config(self.project.path), ANY_PORT)
        )
        router = Router(Config(self.project.path), ANY_PORT, executor or self.executor.address)
        client = RouterClient(await self.stack.enter_async_context(router), self.executor._store.id)
        self.stack.push_async_callback(client.link.close)
        return client
