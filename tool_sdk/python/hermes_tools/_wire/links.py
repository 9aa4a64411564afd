"""The one place that makes gRPC channels."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, TypeVar

import grpc

from hermes_tools._wire import addresses, limits

Response = TypeVar("Response")
Metadata = Sequence[tuple[str, str | bytes]]

KEEPALIVE_MS = 10_000

_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
    ("grpc.enable_retries", 0),  # gRPC must never send a write again by itself
    ("grpc.enable_http_proxy", 0),
    ("grpc.lb_policy_name", "round_robin"),
    ("grpc.service_config_disable_resolution", 1),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
    ("grpc.dns_min_time_between_resolutions_ms", 1000),
]
# Only towards our own services: other languages' servers hang up on a client that pings this often.
_KEEPALIVE = [
    ("grpc.keepalive_time_ms", KEEPALIVE_MS),
    ("grpc.keepalive_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.ping_timeout_ms", KEEPALIVE_MS),
    ("grpc.http2.max_pings_without_data", 0),
]
_POLL_SECONDS = 0.01


class LinkError(Exception):
    """An RPC failed. Unless `sent` is false, the other side may have acted on it."""

    def __init__(self, code: grpc.StatusCode, details: str, *, sent: bool = True) -> None:
        super().__init__(details)
        self.code = code
        self.sent = sent


class Link:
    """A channel to one address, which tells a call that never left from one that failed on its way."""

    def __init__(self, address: str, peer: str, *, keepalive: bool = True) -> None:
        self.address = address
        self.peer = f"{peer} at {address}"
        target = address if addresses.is_unix(address) else f"dns:///{addresses.join(*addresses.split(address))}"
        self.channel = grpc.aio.insecure_channel(target, _OPTIONS + _KEEPALIVE if keepalive else _OPTIONS)

    def connected(self) -> bool:
        """Whether a call would leave now. Asking starts a connection if there is none."""
        return self.channel.get_state(try_to_connect=True) is grpc.ChannelConnectivity.READY

    async def connect(self, patience: float) -> None:
        """Raises LinkError."""
        if not await first_connected([self], patience):
            raise LinkError(grpc.StatusCode.UNAVAILABLE, f"Cannot reach {self.peer}.", sent=False)

    async def call(
        self,
        method: Callable[..., Awaitable[Response]],
        request: Any,
        *,
        timeout: float | None = None,
        patience: float = 2,
        metadata: Metadata = (),
    ) -> Response:
        """Send a request once, after waiting up to `patience` seconds for a connection. Raises LinkError."""
        await self.connect(patience)
        try:
            return await method(request, timeout=timeout, metadata=tuple(metadata))
        except (grpc.aio.AioRpcError, asyncio.CancelledError) as error:
            raise self.explain(error) from None

    def explain(self, error: grpc.aio.AioRpcError | asyncio.CancelledError) -> BaseException:
        """What to raise for a failed RPC. grpc.aio raises CancelledError for a cancelled RPC too, not only a task."""
        if isinstance(error, asyncio.CancelledError):
            task = asyncio.current_task()
            if task and task.cancelling():
                return error
            return LinkError(grpc.StatusCode.CANCELLED, f"The connection to {self.peer} was closed.")
        if error.code() in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.CANCELLED) and not self.connected():
            return LinkError(grpc.StatusCode.UNAVAILABLE, f"The connection to {self.peer} was lost.")
        return LinkError(error.code(), error.details() or error.code().name)

    async def close(self) -> None:
        await self.channel.close()


async def first_connected(links: Sequence[Link], patience: float) -> list[Link]:
    """The links that are connected, as soon as any is; none if `patience` seconds pass first."""
    deadline = time.monotonic() + patience
    while not (ready := [link for link in links if link.connected()]) and time.monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return ready
