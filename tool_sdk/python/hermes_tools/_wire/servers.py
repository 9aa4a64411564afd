"""The one place that makes gRPC servers. Each has health, reflection and the mesh's limits."""

import socket
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar

import grpc
from google.protobuf.descriptor import FileDescriptor
from grpc_health.v1 import health, health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection

from hermes_tools._wire import addresses, limits
from hermes_tools._wire.errors import SetupError
from hermes_tools._wire.links import KEEPALIVE_MS

Rpc: TypeAlias = "grpc.aio.ServicerContext[Any, Any]"
Servicer = TypeVar("Servicer")

_OPTIONS = [
    ("grpc.max_receive_message_length", limits.MESSAGE_BYTES),
    ("grpc.max_send_message_length", limits.MESSAGE_BYTES),
    ("grpc.so_reuseport", 0),  # or a second process on the port would silently take half of the calls
    # A server hangs up on a client that pings more often than this.
    ("grpc.http2.min_ping_interval_without_data_ms", KEEPALIVE_MS // 2),
    ("grpc.keepalive_permit_without_calls", 1),
]


class Server:
    def __init__(self, listen: str, *, insecure: bool = False) -> None:
        if not (insecure or addresses.is_unix(listen) or addresses.is_loopback(addresses.split(listen)[0])):
            raise SetupError(
                f"Refusing to listen on {listen}: anyone who can reach it could call it. "
                "Listen on 127.0.0.1, or pass --insecure."
            )
        self._listen = listen
        self._grpc = grpc.aio.server(options=_OPTIONS)
        self._health = health.aio.HealthServicer()
        self._names: list[str] = []

    def add(self, register: Callable[[Servicer, Any], None], servicer: Servicer, file: FileDescriptor) -> None:
        register(servicer, self._grpc)
        self._names += [service.full_name for service in file.services_by_name.values()]

    async def start(self) -> str:
        """Returns the address, with the real port in place of 0."""
        health_pb2_grpc.add_HealthServicer_to_server(self._health, self._grpc)
        reflection.enable_server_reflection([*self._names, health.SERVICE_NAME, reflection.SERVICE_NAME], self._grpc)
        for name in ("", *self._names):
            await self._health.set(name, health_pb2.HealthCheckResponse.SERVING)
        try:
            port = self._grpc.add_insecure_port(self._listen)
        except RuntimeError:
            raise SetupError(f"Cannot listen on {self._listen}: {_bind_failure(self._listen)}.") from None
        await self._grpc.start()
        return (
            self._listen if addresses.is_unix(self._listen) else addresses.join(addresses.split(self._listen)[0], port)
        )

    async def stop(self, grace: float) -> None:
        """Refuse new calls, and give those under way `grace` seconds."""
        await self._health.enter_graceful_shutdown()
        await self._grpc.stop(grace)


def _bind_failure(address: str) -> str:
    """gRPC does not say why it could not bind, so try it again with a plain socket."""
    if addresses.is_unix(address):
        return "its folder is missing, or its path is too long"
    host, port = addresses.split(address)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        return str(error.strerror).partition(" (")[0].lower()
    return "the address was in use"
