"""A TLS channel that follows its certificates. gRPC fixes a channel's own for good, so this one is replaced."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import grpc

from hermes_wire import limits, tasks
from hermes_wire.tls import Certificates


class RenewingChannel:
    """As much of a grpc.aio.Channel as stubs and Link use.

    A working connection is kept until the authorities change. gRPC reconnects by itself, trusting the old ones.
    """

    def __init__(self, target: str, options: Sequence[tuple[str, Any]], certificates: Certificates) -> None:
        self._target, self._options, self._certificates = target, options, certificates
        self._retiring: set[asyncio.Task[None]] = set()
        self._open()

    def get_state(self, try_to_connect: bool = False) -> grpc.ChannelConnectivity:
        state, current = self._channel.get_state(try_to_connect), self._certificates.current()
        works = state is grpc.ChannelConnectivity.READY and current.ca == self._files.ca
        if current is not self._files and not works and state is not grpc.ChannelConnectivity.SHUTDOWN:
            self._retiring.add(task := asyncio.create_task(self._channel.close(limits.MAX_TIMEOUT_SECONDS)))
            task.add_done_callback(self._retiring.discard)
            self._open()
            return self._channel.get_state(try_to_connect)
        return state

    def unary_unary(self, *method: Any, **options: Any) -> Callable[..., Any]:
        return lambda *request, **how: self._channel.unary_unary(*method, **options)(*request, **how)

    def unary_stream(self, *method: Any, **options: Any) -> Callable[..., Any]:
        return lambda *request, **how: self._channel.unary_stream(*method, **options)(*request, **how)

    def stream_unary(self, *method: Any, **options: Any) -> Callable[..., Any]:
        return lambda *requests, **how: self._channel.stream_unary(*method, **options)(*requests, **how)

    def stream_stream(self, *method: Any, **options: Any) -> Callable[..., Any]:
        return lambda **how: self._channel.stream_stream(*method, **options)(**how)

    async def close(self) -> None:
        await tasks.cancel(*self._retiring)
        await self._channel.close()

    def _open(self) -> None:
        self._files = self._certificates.current()
        self._channel = grpc.aio.secure_channel(self._target, self._files.for_channel(), self._options)
