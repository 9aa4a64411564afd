"""The connection to the decision service: credentials, trace context, and failures as HermesError."""

import asyncio
import getpass
import re
from collections.abc import AsyncGenerator, Awaitable, Callable
from functools import cached_property
from typing import Any, TypeVar

import grpc
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from hermes_agent.client.errors import HermesError
from hermes_tools._proto.v1 import decision_pb2_grpc
from hermes_tools._wire import addresses
from hermes_tools._wire.errors import SetupError
from hermes_tools._wire.links import Link, LinkError, Metadata

Response = TypeVar("Response")

CONNECT_SECONDS = 3


class Channel:
    """Connects on first use, in the event loop that uses it."""

    def __init__(self, address: str, token: str | None) -> None:
        try:
            if not addresses.is_unix(address):
                addresses.split(address)
        except SetupError as error:
            raise HermesError(str(error), "INVALID_ARGUMENT") from None
        self._address = address
        self._fixed: list[tuple[str, str | bytes]] = [("hermes-login-bin", _login().encode(errors="replace"))]
        if token := (token or "").strip():
            if not re.fullmatch("[!-~]+", token):
                raise HermesError("The token must be ASCII text with no spaces.", "INVALID_ARGUMENT")
            self._fixed.append(("authorization", f"Bearer {token}"))

    @cached_property
    def stub(self) -> "decision_pb2_grpc.DecisionServiceAsyncStub":
        return decision_pb2_grpc.DecisionServiceStub(self._link.channel)

    async def call(self, method: Callable[..., Awaitable[Response]], request: Any) -> Response:
        try:
            return await self._link.call(method, request, patience=CONNECT_SECONDS, metadata=self._metadata())
        except LinkError as error:
            raise self._public(error) from None

    async def stream(self, method: Callable[..., Any], request: Any) -> AsyncGenerator[Any]:
        try:
            await self._link.connect(CONNECT_SECONDS)
            call = method(request, metadata=self._metadata())
            try:
                while (message := await call.read()) is not grpc.aio.EOF:
                    yield message
            except (grpc.aio.AioRpcError, asyncio.CancelledError) as error:
                raise self._link.explain(error) from None
            finally:
                call.cancel()
        except LinkError as error:
            raise self._public(error) from None

    async def close(self) -> None:
        vars(self).pop("stub", None)
        if link := vars(self).pop("_link", None):
            await link.close()

    @cached_property
    def _link(self) -> Link:
        return Link(self._address, "the decision service")

    def _metadata(self) -> Metadata:
        trace: dict[str, str] = {}
        TraceContextTextMapPropagator().inject(trace)
        return (*self._fixed, *trace.items())

    def _public(self, error: LinkError) -> HermesError:
        if error.code is grpc.StatusCode.UNIMPLEMENTED:
            return HermesError(
                f"What listens at {self._address} is not a decision service of this version.", "UNIMPLEMENTED"
            )
        return HermesError(
            str(error) if error.sent else f"{error} Check the address, and that it runs.", error.code.name
        )


def _login() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user often has no name
        return ""
