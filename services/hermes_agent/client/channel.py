"""The connection to the decision service: credentials, trace context, and failures as HermesError."""

import asyncio
import copy
import getpass
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, TypeAlias, TypeVar

import grpc
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hermes_agent.client.errors import HermesError
from hermes_agent.client.retry import Patience
from hermes_agent.mesh.links import Link, LinkError, Metadata
from hermes_agent.mesh.proto.v1 import decision_pb2_grpc
from hermes_wire import addresses
from hermes_wire.errors import SetupError
from hermes_wire.tls import Certificates, Tls, from_environment

Response = TypeVar("Response")
Stub: TypeAlias = "decision_pb2_grpc.DecisionServiceAsyncStub"

CONNECT_SECONDS = 3


class Channel:
    """Connects on first use, once for each event loop that uses it: a gRPC channel is bound to its loop."""

    def __init__(self, address: str, token: str | None, tls: Tls | None) -> None:
        self._certificates = None
        try:
            if not addresses.is_unix(address):
                addresses.split(address)
                if tls := tls or from_environment():
                    self._certificates = Certificates(tls)
        except SetupError as error:
            raise HermesError(str(error), "INVALID_ARGUMENT") from None
        self._address = address
        self._connections: dict[asyncio.AbstractEventLoop, tuple[Link, Stub]] = {}
        self._login = ("hermes-login-bin", _login().encode(errors="replace"))
        self._fixed: Metadata = (self._login, *_authorization(token))

    def as_caller(self, token: str | None, metadata: Metadata) -> "Channel":
        """The same connections, with another's credentials in place of these."""
        other = copy.copy(self)
        other._fixed = (self._login, *_authorization(token), *metadata)
        return other

    async def readiness_problem(self) -> str:
        return await self._link.readiness_problem()

    @property
    def stub(self) -> Stub:
        return self._connection()[1]

    async def call(self, method: Callable[..., Awaitable[Response]], request: Any) -> Response:
        try:
            return await self._link.call(method, request, connect_timeout=CONNECT_SECONDS, metadata=self._metadata())
        except LinkError as error:
            raise self._public(error) from None

    async def insist(self, method: Callable[..., Awaitable[Response]], request: Any) -> Response:
        """For a request that is safe to repeat."""
        patience = self.patience()
        while True:
            try:
                return await self.call(method, request)
            except HermesError as error:
                await patience.bear(error)

    def patience(self) -> Patience:
        """An embedded service does not come back, and nor does a client that has been closed."""
        return Patience(
            lambda: not addresses.is_unix(self._address) and asyncio.get_running_loop() in self._connections
        )

    async def stream(
        self, method: Callable[..., Any], request: Any, on_open: Callable[[], None] | None = None
    ) -> AsyncGenerator[Any]:
        link = self._link
        try:
            await link.connect(CONNECT_SECONDS)
            call = method(request, metadata=self._metadata())
            try:
                if on_open:
                    await call.initial_metadata()
                    on_open()
                while (message := await call.read()) is not grpc.aio.EOF:
                    yield message
            except (grpc.aio.AioRpcError, asyncio.CancelledError) as error:
                raise link.explain(error) from None
            finally:
                call.cancel()
        except LinkError as error:
            raise self._public(error) from None

    async def close(self) -> None:
        if connection := self._connections.pop(asyncio.get_running_loop(), None):
            await connection[0].close()

    @property
    def _link(self) -> Link:
        return self._connection()[0]

    def _connection(self) -> tuple[Link, Stub]:
        if (loop := asyncio.get_running_loop()) not in self._connections:
            for ended in [each for each in list(self._connections) if each.is_closed()]:
                self._connections.pop(ended, None)
            link = Link(self._address, "the decision service", certificates=self._certificates)
            self._connections[loop] = link, decision_pb2_grpc.DecisionServiceStub(link.channel)
        return self._connections[loop]

    def _metadata(self) -> Metadata:
        trace: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(trace)
        return (*self._fixed, *trace.items())

    def _public(self, error: LinkError) -> HermesError:
        if error.code is grpc.StatusCode.UNIMPLEMENTED:
            return HermesError(
                f"What listens at {self._address} is not a decision service of this version.", "UNIMPLEMENTED"
            )
        advice = "" if error.sent or error.cause else " Check the address, and that it runs."
        public = HermesError(f"{error}{advice}", error.code.name)
        public._sent = error.sent
        return public


def _authorization(token: str | None) -> Metadata:
    if not (token := (token or "").strip()):
        return ()
    if not re.fullmatch("[!-~]+", token):
        raise HermesError("The token must be ASCII text with no spaces.", "INVALID_ARGUMENT")
    return (("authorization", f"Bearer {token}"),)


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return ""
