"""Unary RPCs between the services, many to a stream. Their callers and handlers still see unary RPCs.

A stream takes new calls only briefly. So calls spread over replicas, a new token is soon used, and a server that
drains is soon let go.
"""

import asyncio
import functools
import logging
from collections.abc import Awaitable, Callable, Mapping, Sized
from typing import Any, NoReturn, TypeVar

import grpc
from google.protobuf.message import Message

from hermes_agent.mesh.links import Link, LinkError
from hermes_agent.mesh.proto.internal.v1 import tunnel_pb2, tunnel_pb2_grpc
from hermes_agent.mesh.proto.internal.v1.tunnel_pb2 import Frame, Frames
from hermes_wire import limits
from hermes_wire.servers import Rpc, Server

log = logging.getLogger("hermes")

Response = TypeVar("Response", bound=Message)
Handlers = Mapping[str, tuple[type[Message], Callable[[Any, Any], Awaitable[Message]]]]

OPEN_SECONDS = 0.9
CALLS_PER_STREAM = 200
REQUEST_BYTES = 64 * 1024  # A larger request gets an RPC of its own, so that it holds up no other.
BATCH_BYTES = 256 * 1024
REPLY_BYTES = limits.MESSAGE_BYTES - limits.MIB  # If gRPC refused a reply, the stream's other calls would fail too.
GATHER_SECONDS = 0.0015  # A write waits this long for each other call under way, whose frame may then join it.
LONGEST_GATHER_SECONDS = 0.005

_ACCEPTED = ("hermes-tunnel", "open")  # The caller writes nothing until the server has sent this header.
_CODES = {code.value[0]: code for code in grpc.StatusCode}


class _Outbox:
    """Writes frames in batches, since a write costs far more than a frame. `calls` holds those under way."""

    def __init__(self, write: Callable[[Frames], Awaitable[None]], calls: Sized) -> None:
        self._write, self._calls = write, calls
        self._waiting: list[Frame] = []
        self._wake, self._closed = asyncio.Event(), False

    def put(self, frame: Frame) -> None:
        self._waiting.append(frame)
        self._wake.set()

    def close(self) -> None:
        self._closed = True
        self._wake.set()

    async def flush_until_closed(self) -> None:
        """Write frames as they come, until it is closed and all are written."""
        count = 1
        while self._waiting or not self._closed:
            await self._wake.wait()
            if (others := max(len(self._calls), count) - 1) > 0:
                await asyncio.sleep(min(GATHER_SECONDS * others, LONGEST_GATHER_SECONDS))
            count, size = 0, 0
            for frame in self._waiting:
                if (size := size + len(frame.message)) > BATCH_BYTES and count:
                    break
                count += 1
            batch, self._waiting = self._waiting[:count], self._waiting[count:]
            if not (self._waiting or self._closed):
                self._wake.clear()
            if batch:
                await self._write(Frames(frames=batch))


class Tunnel:
    """The client's end of the shared streams. `stub` makes the same RPCs one by one, for large requests."""

    def __init__(self, link: Link, stub: object) -> None:
        self._link, self._stub = link, stub
        self._carry = tunnel_pb2_grpc.TunnelServiceStub(link.channel).Carry
        self._stream: _Stream | None = None
        self._streams: set[asyncio.Task[None]] = set()

    async def call(self, method: str, request: Message, kind: type[Response], *, timeout: float | None) -> Response:
        """Send a request once, and return its response of type `kind`. Raises LinkError."""
        if request.ByteSize() > REQUEST_BYTES:
            response: Response = await self._link.call(getattr(self._stub, method), request, timeout=timeout)
            return response
        await self._link.connect(2)
        if self._stream is None or not self._stream.is_open:
            self._stream = _Stream(self._link, self._carry(metadata=self._link.credentials()))
            self._streams.add(task := asyncio.create_task(self._stream.run()))
            task.add_done_callback(self._streams.discard)
        answer = await self._stream.request(method, request.SerializeToString(), timeout)
        if answer.code:
            raise LinkError(_CODES.get(answer.code, grpc.StatusCode.UNKNOWN), answer.details)
        return kind.FromString(answer.message)


class _Stream:
    def __init__(self, link: Link, call: Any) -> None:
        self.is_open = True
        self._pending: dict[int, asyncio.Future[Frame | LinkError]] = {}
        self._link, self._call, self._outbox = link, call, _Outbox(call.write, self._pending)
        self._count, self._accepted = 0, False

    async def request(self, method: str, message: bytes, timeout: float | None) -> Frame:
        """Send one request on this stream, and wait for its answer. Raises LinkError."""
        self._count = number = self._count + 1
        self._pending[number] = answered = asyncio.get_running_loop().create_future()
        self._outbox.put(Frame(id=number, method=method, message=message))
        if number == CALLS_PER_STREAM:
            self._retire()
        try:
            async with asyncio.timeout(timeout):
                answer: Frame | LinkError = await answered
        except TimeoutError:
            raise LinkError(grpc.StatusCode.DEADLINE_EXCEEDED, "Deadline Exceeded") from None
        finally:
            del self._pending[number]
            if answered.cancelled():
                self._outbox.put(Frame(id=number))
            if not (self.is_open or self._pending):
                self._outbox.close()
        if isinstance(answer, LinkError):
            # The calls share this one, and their tracebacks would keep each other's memory.
            raise LinkError(answer.code, str(answer), sent=answer.sent, cause=answer.cause, trailers=answer.trailers)
        return answer

    async def run(self) -> None:
        retiring = asyncio.get_running_loop().call_later(OPEN_SECONDS, self._retire)
        writing = asyncio.create_task(self._write())
        failure: BaseException = self._link.lost()
        try:
            while (batch := await self._call.read()) is not grpc.aio.EOF:
                for frame in batch.frames:
                    if (answered := self._pending.get(frame.id)) and not answered.done():
                        answered.set_result(frame)
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.INTERNAL:  # It hides the real status during a write.
                failure = self._link.explain(error)
        finally:
            self.is_open = False
            for each in (retiring, writing, self._call):
                each.cancel()
            assert isinstance(failure, LinkError)
            failure.sent = self._accepted
            for answered in self._pending.values():
                if not answered.done():
                    answered.set_result(failure)

    async def _write(self) -> None:
        try:
            if _ACCEPTED in tuple(await self._call.initial_metadata()):
                self._accepted = True
                await self._outbox.flush_until_closed()
                await self._call.done_writing()
        except (grpc.aio.AioRpcError, asyncio.InvalidStateError):
            pass  # The stream has ended, and its reader says why.

    def _retire(self) -> None:
        self.is_open = False
        if not self._pending:
            self._outbox.close()


class _Aborted(Exception):
    def __init__(self, code: grpc.StatusCode, details: str) -> None:
        self.frame = Frame(code=code.value[0], details=details)


class _Context:
    """As much of a handler's context as a tunnelled RPC may use."""

    async def abort(self, code: grpc.StatusCode, details: str) -> NoReturn:
        raise _Aborted(code, details)


class TunnelServer(tunnel_pb2_grpc.TunnelServiceServicer):
    """The server's end of the shared streams. `handlers` gives each RPC's request type and handler."""

    def __init__(self, handlers: Handlers) -> None:
        self._handlers = handlers

    async def Carry(self, _: object, context: Rpc) -> None:  # type: ignore[override]
        await context.send_initial_metadata([_ACCEPTED])
        working: dict[int, asyncio.Task[None]] = {}
        outbox = _Outbox(context.write, working)
        writing = asyncio.create_task(outbox.flush_until_closed())
        writing.add_done_callback(lambda done: done.cancelled() or done.exception())  # The read will fail too.
        try:
            while (batch := await context.read()) is not grpc.aio.EOF:
                for frame in batch.frames:
                    if frame.method:
                        working[frame.id] = task = asyncio.create_task(self._answer(frame, outbox))
                        task.add_done_callback(functools.partial(working.pop, frame.id))
                    elif frame.id in working:
                        working[frame.id].cancel()
        finally:  # A caller stops writing only when it waits for nothing more, or is gone.
            for task in (writing, *working.values()):
                task.cancel()

    async def _answer(self, request: Frame, outbox: _Outbox) -> None:
        try:
            kind, handler = self._handlers[request.method]
            reply = (await handler(kind.FromString(request.message), _Context())).SerializeToString()
            if len(reply) > REPLY_BYTES:
                excess = limits.excess(len(reply), REPLY_BYTES)
                raise _Aborted(grpc.StatusCode.RESOURCE_EXHAUSTED, f"The reply is too large: {excess}.")
            answer = Frame(message=reply)
        except _Aborted as error:
            answer = error.frame
        except asyncio.CancelledError:  # If it was the caller that cancelled, it ignores this answer.
            answer = _Aborted(grpc.StatusCode.CANCELLED, "The call was cancelled.").frame
        except Exception as error:
            log.exception("%s failed", request.method[:64])
            answer = _Aborted(grpc.StatusCode.UNKNOWN, f"Unexpected {type(error).__name__}").frame
        answer.id = request.id
        outbox.put(answer)


def serve(server: Server, handlers: Handlers) -> None:
    server.add(tunnel_pb2_grpc.add_TunnelServiceServicer_to_server, TunnelServer(handlers), tunnel_pb2.DESCRIPTOR)
