"""Stands in for gRPC's channels and servers, and carries unary calls between them with faults. It opens no socket."""

import asyncio
from functools import partial

import grpc

from tests.simulation import faults
from tests.simulation.loop import current_process

_POLLS = ("Describe", "Check")


def _error(code, details=""):
    return grpc.aio.AioRpcError(code, grpc.aio.Metadata(), grpc.aio.Metadata(), details)


class Network:
    """`on_error` is given each exception that a handler lets out."""

    def __init__(self, loop, plan, note, on_error):
        self.loop, self.faults, self.note, self.on_error = loop, plan, note, on_error
        self.servers = {}
        self.calls = {}  # These are under way, oldest first.

    def server(self, **_):
        return _Server(self)

    def channel(self, target, *_):
        return _Channel(self, target.removeprefix("dns:///"))

    def drop(self, process):
        """Ends the connections of a process that has crashed."""
        self.servers = {address: each for address, each in self.servers.items() if each.process is not process}
        for call in list(self.calls):
            if process in (call.caller, call.server.process):
                self.loop.after(self.faults.latency(), call.break_off)


class _Server:
    def __init__(self, network):
        self.process, self.handlers, self._network = current_process(), {}, network

    def add_generic_rpc_handlers(self, handlers):
        for each in handlers:
            methods = each._method_handlers.items()
            self.handlers[each.service_name()] = {path.rpartition("/")[2]: handler for path, handler in methods}

    def add_registered_method_handlers(self, service, handlers):
        """The generated code gives these as generic handlers too."""

    def add_insecure_port(self, address):
        self._address = address
        return int(address.rpartition(":")[2])

    async def start(self):
        self._network.servers[self._address] = self

    async def stop(self, grace):
        """Only the closing of the loop stops a server."""


class _Channel:
    def __init__(self, network, address):
        self._network, self._address, self._process = network, address, current_process()

    def get_state(self, try_to_connect=False):
        return grpc.ChannelConnectivity.READY if self._server() else grpc.ChannelConnectivity.TRANSIENT_FAILURE

    def unary_unary(self, path, request_serializer=bytes, response_deserializer=bytes, **_):
        return partial(self._call, path, request_serializer, response_deserializer)

    def unary_stream(self, path, **_):
        return partial(_no_streams, path)

    stream_unary = stream_stream = unary_stream

    async def close(self):
        """It holds nothing."""

    def _server(self):
        server, is_cut = self._network.servers.get(self._address), self._network.faults.is_cut
        return (
            server if server and not (is_cut(self._process, "network") or is_cut(server.process, "network")) else None
        )

    async def _call(self, path, serialize, parse, request, *, timeout=None, metadata=()):
        if not (server := self._server()):
            raise _error(grpc.StatusCode.UNAVAILABLE)
        call = _Call(self._network, server, self._address, path, serialize(request), timeout, metadata)
        try:
            return parse(await call.answer)
        except asyncio.CancelledError:
            self._network.loop.after(self._network.faults.latency(), call.break_off)
            raise


def _no_streams(path, *_, **__):
    raise NotImplementedError(f"The simulated network carries no streams, such as {path}.")


class _Aborted(Exception):
    pass


class _Call:
    """One RPC, which is also its handler's context."""

    def __init__(self, network, server, address, path, request, timeout, metadata):
        self._network, self._loop, self._faults = network, network.loop, network.faults
        self.caller, self.server, self.answer = current_process(), server, network.loop.create_future()
        _, self._service, self._method = path.split("/")
        self._address, self._request, self._timeout, self._metadata = address, request, timeout, metadata
        self._weight = faults.POLL if self._method in _POLLS else faults.WORK
        self._handling = self._deadline = self._timer = self._fault = None
        self._name = f"{self._method} to {server.process.name}"
        self._send()

    def break_off(self, code=grpc.StatusCode.UNAVAILABLE):
        """The caller gets an error, and the server sees its caller go."""
        self._end(_error(code))
        if self._handling:
            self._handling.cancel()

    def invocation_metadata(self):
        return self._metadata

    def time_remaining(self):
        return None if self._timeout is None else max(0, self._deadline - self._loop.now)

    def peer(self):
        return "ipv4:127.0.0.1:1"

    def set_trailing_metadata(self, metadata):
        """No caller here reads trailers."""

    async def abort(self, code, details="", trailers=()):
        raise _Aborted(_error(code, details))

    def _send(self):
        loop, plan = self._loop, self._faults
        self._network.calls[self] = None
        if self.caller:
            plan.threaten(self.caller, self._weight)
        self._fault = fault = plan.befalling("network", self._name, self._weight)
        if self._timeout is not None:
            self._timer = loop.after(self._timeout, self.break_off, grpc.StatusCode.DEADLINE_EXCEEDED)
        if fault == faults.LOST_REQUEST:
            loop.after(plan.delay(), self.break_off)
        elif fault == faults.LATE_REQUEST:
            loop.after(plan.latency(), self.break_off)
            loop.after(plan.delay(), self._deliver_unheard)
        else:
            loop.after(plan.delay() if fault == faults.SLOW_REQUEST else plan.latency(), self._deliver)

    def _deliver(self):
        if not self.server.process.is_alive:
            self.break_off()
            return
        self._handling = self._handle_at(self.server, self._reply)
        if self._fault == faults.LOST_ANSWER:  # The connection may drop while the handler is still at work.
            self._loop.after(self._faults.delay(), self.break_off)

    def _deliver_unheard(self):
        """Gives the request to whichever process has the address now, as a proxy would. Nobody hears the answer."""
        if server := self._network.servers.get(self._address):
            self._network.note(f"gets a stray {self._method}", server.process)
            self._handle_at(server, lambda _: None)

    def _handle_at(self, server, reply):
        self._deadline = self._loop.now + (self._timeout or 0)
        self._faults.threaten(server.process, self._weight)
        handler = server.handlers[self._service][self._method]
        return self._loop.create_task(self._handle(handler, reply), context=server.process.context.copy())

    async def _handle(self, handler, reply):
        try:
            response = await handler.unary_unary(handler.request_deserializer(self._request), self)
        except _Aborted as aborted:
            response = aborted.args[0]
        except Exception as error:
            self._network.on_error(error)
            response = _error(grpc.StatusCode.UNKNOWN)
        if self._weight != faults.POLL:
            self._network.note(f"answers {self._method}: {_summary(response)}")
        if self._fault == faults.DUPLICATE:
            self._fault = None
            self._loop.after(self._faults.delay(), self._deliver_unheard)
            self._faults.threaten(self.server.process, faults.AFTER_A_FAULT * self._weight, at_once=True)
        reply(response if isinstance(response, Exception) else handler.response_serializer(response))

    def _reply(self, response):
        if self._fault != faults.LOST_ANSWER:
            seconds = self._faults.delay() if self._fault == faults.SLOW_ANSWER else self._faults.latency()
            self._loop.after(seconds, self._end, response)

    def _end(self, response):
        self._network.calls.pop(self, None)
        if self._timer:
            self._timer.cancel()
        if not self.answer.done():
            self.answer.set_exception(response) if isinstance(response, Exception) else self.answer.set_result(response)


def _summary(response):
    if isinstance(response, grpc.aio.AioRpcError):
        return f"{response.code().name} {response.details()}"
    outcome = getattr(response, "outcome", response)
    return getattr(outcome, "error", "") or getattr(outcome, "result_json", "") or "done"
