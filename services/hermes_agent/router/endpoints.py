"""One address of a tool server, and what it last said about itself."""

import asyncio
from collections.abc import Callable, Sequence

from hermes_agent.router.offers import Offer, compile_offers
from hermes_tools._proto.v1 import tool_pb2, tool_pb2_grpc
from hermes_tools._wire import specs, tasks
from hermes_tools._wire.links import Link, LinkError
from hermes_tools._wire.redact import printable, redact

POLL_SECONDS = 2
RETRY_SECONDS = 0.25
DESCRIBE_SECONDS = 10
PROBLEMS_KEPT = 50


class Endpoint:
    """Asks the server to describe itself, again and again. While it is away, its last description stands."""

    def __init__(self, address: str, registered_name: str | None, on_change: Callable[[], None]) -> None:
        self.address = address
        self.server = registered_name or ""
        self.process_id = ""
        self.offers: Sequence[Offer] = ()
        self.up = False
        self.asked = asyncio.Event()  # set after the first try, whatever came of it
        self._registered_name, self._on_change = registered_name, on_change
        self._digest = ""
        self._failure = ""
        self._own_problems: list[str] = []
        self._tool_problems: list[str] = []
        self._link = Link(address, "the tool server", keepalive=False)
        self._stub = tool_pb2_grpc.ToolServiceStub(self._link.channel)
        self._refreshing: asyncio.Task[None] | None = None
        self._poller = asyncio.create_task(self._poll())

    @property
    def problems(self) -> list[str]:
        found = [self._failure] if self._failure else self._own_problems + self._tool_problems
        who = f"Tool server `{self.server}`" if self.server else "The tool server"
        return [f"{who} at {self.address}: {problem}" for problem in found[:PROBLEMS_KEPT]]

    def refresh(self) -> asyncio.Task[None]:
        """Ask now, or join the question that is under way."""
        if self._refreshing is None or self._refreshing.done():
            self._refreshing = asyncio.create_task(self._refresh())
        return self._refreshing

    async def close(self) -> None:
        await tasks.cancel(self._poller, *filter(None, [self._refreshing]))
        await self._link.close()

    async def _poll(self) -> None:
        while True:
            await asyncio.wait([self.refresh()])
            await asyncio.sleep(POLL_SECONDS if self.up else RETRY_SECONDS)

    async def _refresh(self) -> None:
        before = self._facts()
        request = tool_pb2.DescribeRequest(known_digest=self._digest)
        try:
            reply = await self._link.call(self._stub.Describe, request, timeout=DESCRIBE_SECONDS, patience=1)
        except LinkError as error:
            cause = f"Describe failed with {error.code.name}: {_clean(str(error))}" if error.sent else "no connection"
            self.up, self._failure = False, f"it does not answer ({cause})."
        else:
            await self._take(reply)
        if self._facts() != before:
            self._on_change()
        self.asked.set()

    async def _take(self, reply: tool_pb2.DescribeResponse) -> None:
        name = self._registered_name or reply.server_name
        if not specs.SERVER_NAME.fullmatch(name):
            self.up, self.offers, self._digest = False, (), ""
            self._failure = "its name must be 1 to 63 letters, digits, `_` and `-`."
            return
        if not reply.digest or reply.digest != self._digest:
            self.offers, self._tool_problems = await asyncio.to_thread(compile_offers, reply.tools)
        self.server, self.process_id, self._digest = name, reply.process_id, reply.digest
        self._own_problems = [_clean(problem) for problem in reply.problems[:PROBLEMS_KEPT]]
        self.up, self._failure = True, ""

    def _facts(self) -> tuple[object, ...]:
        return self.up, self.server, self.offers, self.problems


def _clean(text: str) -> str:
    return printable(redact(text[:1000]))
