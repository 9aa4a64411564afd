"""ToolServer and `serve`: checking the tools, listening, registering in Consul and draining."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import AsyncExitStack
from typing import Any, Self

from opentelemetry import trace

from hermes_tools._service import Dispatch, OnTokens, ToolService
from hermes_tools._tool import Tool
from hermes_wire import addresses, jsontext, keys, limits, output_schemas, process, servers, specs
from hermes_wire.errors import SetupError
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc
from hermes_wire.tls import Certificates, Tls, from_environment

LINGER_SECONDS = 2  # After leaving Consul it serves this much longer, until the routers have noticed.


class ToolServer:
    """Serves tools for the length of an `async with` block, inside a program that has an event loop of its own.

    A tool with an invalid schema, or with the name of another, is left out and named in `problems`. An invalid
    output schema is named there too, and its tool is served without it.

    Args:
        tools: What to serve.
        listen: HOST:PORT. With port 0, `address` holds the real one once the server runs.
        name: Shared by all replicas of this server.
        consul: The URL of a Consul agent to register with.
        advertise: The HOST:PORT that others should dial, if it is not `listen`.
        key: The only secret that callers may present, or several joined by commas. Default: HERMES_TOOL_KEY.
        tls: Its certificate, which must carry `name`. Default: from the HERMES_TLS variables.
        insecure: Listen beyond loopback even though callers are not authenticated.
        problems: Reasons why other tools are missing, to show in `hermes tools list` and `hermes doctor`.
        dispatch: Takes each call's context and coroutine, and gives what to await, such as its run in another loop.
        on_tokens: An async function that is given those of `offer`'s `wanted_tokens` that a router has sent, by
            connection. The router waits up to 10 s for it, and so sees at once what it offers.
    """

    def __init__(
        self,
        tools: Iterable[Tool[..., Any]],
        listen: str,
        *,
        name: str = "tools",
        consul: str | None = None,
        advertise: str | None = None,
        key: str | None = None,
        tls: Tls | None = None,
        insecure: bool = False,
        problems: Iterable[str] = (),
        dispatch: Dispatch = lambda _, call: call,
        on_tokens: OnTokens | None = None,
    ) -> None:
        specs.check_server_name(name)
        if consul and not addresses.is_dialable(advertise or listen):
            raise SetupError(f"Others cannot dial {advertise or listen}. Say which HOST:PORT to advertise in Consul.")
        self.problems: list[str] = []
        self._service = ToolService(name, self.problems, dispatch, on_tokens)
        self.offer(tools, problems)
        self.address = listen
        self._consul, self._advertise, self._insecure = consul, advertise, insecure
        private = addresses.is_unix(listen)  # The permissions of the socket's folder say who may call.
        key = os.environ.get("HERMES_TOOL_KEY", "") if key is None else key
        self.keyring = keys.Keyring(() if private else filter(None, map(str.strip, key.split(","))))
        tls = None if private else tls or from_environment()
        self._certificates = Certificates(tls) if tls else None
        self._stack = AsyncExitStack()

    def offer(
        self,
        tools: Iterable[Tool[..., Any]],
        problems: Iterable[str] = (),
        *,
        incomplete: bool = False,
        wanted_tokens: Mapping[str, str] | None = None,
    ) -> None:
        """Serve these tools, and report these problems, from now on. Calls under way go on.

        `incomplete` tells routers that more tools are to come, such as those of a source that cannot be reached yet.
        `wanted_tokens` names the connections whose tokens are needed to list them. Each has "", or the hex SHA-256 of
        its last token if that was refused. Tokens keep coming to `on_tokens` for as long as they are wanted.
        """
        if len(wanted := wanted_tokens or {}) > limits.WANTED_TOKENS:
            raise ValueError(f"A server may want at most {limits.WANTED_TOKENS} tokens to list its tools.")
        self._service.wanted_tokens = [
            tool_pb2.WantedToken(connection=name, rejected_digest=digest) for name, digest in wanted.items()
        ]
        self.tools, faults = _split_valid(tools)
        described, self.output_schema_problems = _described(self.tools)
        self.problems[:] = [*problems, *faults, *self.output_schema_problems]
        self._service.incomplete = incomplete
        self._service.offer(self.tools, described)

    def run(self, on_ready: Callable[[str], None] | None = None) -> None:
        """Serve from the main thread until SIGTERM or Ctrl-C, then drain. `on_ready` gets the address."""
        if isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider):
            trace.set_tracer_provider(self._service.tracer_provider)  # The tools' own spans then join the call's trace.
        process.run_until_signalled(self, f"tool server `{self._service.name}`", self.problems, on_ready)

    async def __aenter__(self) -> Self:
        service = self._service
        async with AsyncExitStack() as stack:
            server = servers.Server(
                self.address,
                guard=keys.tool_guard(self.keyring, service.name),
                how_to_secure=None if self.keyring.secrets or self._insecure else "set HERMES_TOOL_KEY",
                certificates=self._certificates,
                recycle_connections=False,
            )
            register = tool_pb2_grpc.add_ToolServiceServicer_to_server
            server.add(register, service, tool_pb2.DESCRIPTOR, own_queues=["Invoke"])
            self.address = await server.start()
            stack.push_async_callback(self._drain, server)
            if self._consul:
                from hermes_wire.consul import Registration  # It is slow to import, and often not needed.

                meta = {"digest": service.digest, "process_id": service.process_id}
                address = self._advertise or self.address
                stack.push_async_callback(asyncio.sleep, LINGER_SECONDS)
                self._registration = Registration(self._consul, service.name, address, meta)
                await stack.enter_async_context(self._registration)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        """Leave Consul, refuse new calls, and let those under way finish."""
        await self._stack.aclose()

    async def readiness_problem(self) -> str:
        """Why it is not ready, or "". It needs Consul only once: after that, routers know it even if Consul is down."""
        return "It is not yet registered in Consul." if self._consul and not self._registration.ever_registered else ""

    async def _drain(self, server: servers.Server) -> None:
        deadline = time.monotonic() + limits.DRAIN_SECONDS
        await server.stop(limits.DRAIN_SECONDS)
        await self._service.drain(deadline - time.monotonic())


def serve(
    tools: Iterable[Tool[..., Any]],
    listen: str,
    *,
    name: str = "tools",
    consul: str | None = None,
    advertise: str | None = None,
    key: str | None = None,
    tls: Tls | None = None,
    insecure: bool = False,
) -> None:
    """Serve tools until SIGTERM or Ctrl-C, then drain and return. The arguments are those of ToolServer."""
    try:
        ToolServer(
            tools, listen, name=name, consul=consul, advertise=advertise, key=key, tls=tls, insecure=insecure
        ).run()
    except SetupError as error:
        raise SystemExit(str(error)) from None


def _split_valid(tools: Iterable[Tool[..., Any]]) -> tuple[list[Tool[..., Any]], list[str]]:
    """The tools that can be served, and a message for each of the others."""
    by_name: defaultdict[str, list[Tool[..., Any]]] = defaultdict(list)
    for tool in tools:
        if not isinstance(tool, Tool):
            raise TypeError(f"{tool!r} is not a tool; decorate it with @tool")
        if tool not in by_name[tool.name]:
            by_name[tool.name].append(tool)
    if len(by_name) > limits.TOOLS_PER_SERVER:
        raise SetupError(
            f"{len(by_name):,} tools are too many for one server; the limit is {limits.TOOLS_PER_SERVER:,}."
        )
    valid, problems = [], []
    for name, (tool, *others) in by_name.items():
        if others:
            places = " and ".join(each.location for each in (tool, *others))
            problems.append(f"Duplicate tool name `{name}`, at {places}. Rename one.")
            continue
        try:
            specs.compile_schema(tool.spec.parameters_json)
        except ValueError as error:
            problems.append(f"{tool.location}: tool `{name}`: {error}")
        else:
            valid.append(tool)
    return valid, problems


def _described(tools: list[Tool[..., Any]]) -> tuple[list[tool_pb2.Tool], list[str]]:
    """The tools' messages with their output schemas, and why some of those are left out."""
    sizes = [jsontext.size(tool._output_schema[0]) for tool in tools]
    largest = output_schemas.largest_that_fits(sizes, sum(tool.spec.ByteSize() for tool in tools))
    described, problems = [], [output_schemas.crowded_out(largest)] if max(sizes, default=0) > largest else []
    for tool, size in zip(tools, sizes, strict=True):
        schema_json, fault = tool._output_schema
        described.append(spec := tool_pb2.Tool(output_schema_json=schema_json if size <= largest else ""))
        spec.MergeFrom(tool.spec)
        if fault:
            problems.append(f"{tool.location}: the output schema of `{tool.name}` is left out: {fault}")
    return described, problems
