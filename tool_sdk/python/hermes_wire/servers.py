"""The one place that makes gRPC servers. Each has health, reflection and the mesh's limits."""

import socket
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from types import SimpleNamespace
from typing import Any, TypeVar

import grpc
from google.protobuf.descriptor import FileDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from hermes_wire import addresses, limits
from hermes_wire.errors import SetupError
from hermes_wire.keys import Guard, Rpc
from hermes_wire.tls import Certificates

__all__ = ["Rpc", "Server", "refuse_exposure"]

Servicer = TypeVar("Servicer")

STREAM_TRUST_SECONDS = 1  # Our own services put new calls on a stream for less time than this.

_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
    ("grpc.enable_channelz", 0),
    ("grpc.max_metadata_size", 32 * 1024),  # A JWT with many groups is over the default of 8 KiB.
    # By default, gRPC cancels requests at random once 1,000 have arrived that the event loop has not yet taken, and
    # any that has waited for 30 s. A busy loop takes one in each of its turns.
    ("grpc.server_max_unrequested_time_in_server", limits.UNREAD_SECONDS),
    ("grpc.server.max_pending_requests", limits.UNREAD_REQUESTS),
    ("grpc.server.max_pending_requests_hard_limit", limits.UNREAD_REQUESTS),
    ("grpc.so_reuseport", 0),  # With reuse, a second process on the port would silently take half of the calls.
    # A server hangs up on a client that pings more often than this.
    ("grpc.http2.min_ping_interval_without_data_ms", limits.KEEPALIVE_MS // 2),
    ("grpc.keepalive_permit_without_calls", 1),
]
# A client looks a name up again only when a connection ends, so without this a new replica would get no calls. Calls
# under way have as long as they need. It also ends connections whose certificates are no longer trusted.
_MAX_AGE = [("grpc.max_connection_age_ms", 60_000)]


class Server:
    """A gRPC server. Its health and reflection services are open to all, for probes.

    Args:
        guard: Runs before every other RPC, and aborts those that it refuses.
        how_to_secure: What would authenticate callers, if nothing does. Then only loopback may be listened on.
        recycle_connections: Whether to end connections after a minute, so that clients find new replicas.
    """

    def __init__(
        self,
        listen: str,
        *,
        guard: Guard | None = None,
        how_to_secure: str | None = "authenticate its callers",
        certificates: Certificates | None = None,
        recycle_connections: bool = True,
    ) -> None:
        local = addresses.is_unix(listen)
        if how_to_secure and not local:
            refuse_exposure(listen, how_to_secure)
        self._listen, self._guard = listen, guard
        self._credentials = certificates.for_server() if certificates and not local else None
        self._grpc = grpc.aio.server(options=_OPTIONS + _MAX_AGE if recycle_connections and not local else _OPTIONS)
        self._health = health.aio.HealthServicer()
        self._names: list[str] = []

    def add(
        self,
        register: Callable[[Servicer, Any], None],
        servicer: Servicer,
        file: FileDescriptor,
        *,
        own_queues: Collection[str] = (),
    ) -> None:
        """Serves a servicer. Requests wait in one queue, but for the methods that are named in `own_queues`.

        A flood of those holds up no others. gRPC looks at every queue for each request, so there should be few.
        """
        methods = [method for service in file.services_by_name.values() for method in service.methods]
        guarded: Any = self._guard and SimpleNamespace(
            **{m.name: _with_guard(self._guard, getattr(servicer, m.name), m.client_streaming) for m in methods}
        )
        register(guarded or servicer, _registrar(self._grpc, own_queues))
        self._names += [service.full_name for service in file.services_by_name.values()]

    def listen_privately(self, socket_address: str) -> None:
        """Also listen on a Unix socket, without TLS. Call it before `start`."""
        self._grpc.add_insecure_port(socket_address)

    async def start(self) -> str:
        """Start to listen. Returns the address, with the real port in place of 0."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, _registrar(self._grpc, ["Check"]))
        names = [*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME]
        reflection.enable_server_reflection(names, _registrar(self._grpc))
        for name in ("", *self._names):
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        try:
            if self._credentials:
                port = self._grpc.add_secure_port(self._listen, self._credentials)
            else:
                port = self._grpc.add_insecure_port(self._listen)
        except RuntimeError:
            raise SetupError(f"Cannot listen on {self._listen}: {_bind_failure(self._listen)}.") from None
        await self._grpc.start()
        return (
            self._listen if addresses.is_unix(self._listen) else addresses.join(addresses.split(self._listen)[0], port)
        )

    async def report(self, service: str, *, serving: bool) -> None:
        statuses = health_pb2.HealthCheckResponse
        await self._health.set(service, statuses.SERVING if serving else statuses.NOT_SERVING)

    async def stop(self, grace: float) -> None:
        """Refuse new calls, and give those under way `grace` seconds."""
        await self._health.enter_graceful_shutdown()
        await self._grpc.stop(grace)


def refuse_exposure(listen: str, how_to_secure: str) -> None:
    """Raise SetupError unless the address is loopback. Call it for a server whose callers are not authenticated."""
    if not addresses.is_loopback(addresses.split(listen)[0]):
        raise SetupError(
            f"Refusing to listen on {listen}: anyone who can reach it could call it. "
            f"Listen on 127.0.0.1, {how_to_secure}, or pass --insecure."
        )


def _registrar(server: Any, own_queues: Collection[str] = ()) -> Any:
    """Stands for the server in generated code, which would give each method a queue of its own."""

    def add_queues(service: str, handlers: Mapping[str, object]) -> None:
        server.add_registered_method_handlers(service, {name: handlers[name] for name in own_queues})

    return SimpleNamespace(
        add_generic_rpc_handlers=server.add_generic_rpc_handlers, add_registered_method_handlers=add_queues
    )


class _GuardedStream:
    """A stream's context that checks the caller again for each late message, since a secret may be retired."""

    def __init__(self, rpc: Rpc, guard: Guard) -> None:
        self._rpc, self._guard = rpc, guard
        self._trusted_until = time.monotonic() + STREAM_TRUST_SECONDS

    def __getattr__(self, name: str) -> Any:
        return getattr(self._rpc, name)

    async def read(self) -> Any:
        message = await self._rpc.read()
        if message is not grpc.aio.EOF and time.monotonic() > self._trusted_until:
            await self._guard(self._rpc)
        return message


def _with_guard(
    guard: Guard, handler: Callable[[Any, Any], Awaitable[Any]], streams: bool
) -> Callable[[Any, Rpc], Awaitable[Any]]:
    async def guarded(request: Any, rpc: Rpc) -> Any:
        await guard(rpc)
        return await handler(request, _GuardedStream(rpc, guard) if streams else rpc)

    return guarded


def _bind_failure(address: str) -> str:
    """Why the address cannot be bound. gRPC does not say, so this tries it with a plain socket."""
    if addresses.is_unix(address):
        return "its folder is missing, or its path is too long"
    host, port = addresses.split(address)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return str(error.strerror).partition(" (")[0].lower()
    return "the address was in use"
