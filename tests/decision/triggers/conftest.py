import asyncio
from contextlib import AsyncExitStack

import pytest

from hermes_agent.client import AsyncClient
from hermes_agent.config import Config
from hermes_agent.decision import Decision
from hermes_agent.host.embedded import EmbeddedMesh
from hermes_tools import OutcomeUnknown, ToolContext, ToolError, ToolServer, decline, respond, tool
from tests.support.credentials import token_of
from tests.support.waiting import WAIT_SECONDS, eventually_async


class Desk:
    """Tools for subscribers. `seen` has a user and a number for each call. `hold` waits for `go`."""

    def __init__(self):
        self.seen, self.contexts, self.go, self.refusals = [], [], asyncio.Event(), 0

        @tool
        async def note(context: ToolContext, n: int = 0) -> dict:
            self.seen.append((context.user.removeprefix("subscriber:"), n))
            self.contexts.append(context)
            return {"n": n + 1}

        @tool
        async def hold(context: ToolContext, n: int = 0) -> None:
            await note(context, n)
            await self.go.wait()

        @tool
        async def refuse(context: ToolContext, n: int = 0) -> dict:
            await note(context, n)
            return decline("Not mine.")

        @tool
        async def answer(context: ToolContext, kind: str, size: int = 0) -> dict:
            await note(context)
            return respond(kind, {"text": "x" * size})

        @tool
        async def flaky(context: ToolContext, n: int = 0) -> dict:
            if self.refusals:
                self.refusals -= 1
                raise ToolError("Try later.")
            return await note(context, n)

        @tool
        async def doubt(context: ToolContext, n: int = 0) -> dict:
            await note(context, n)
            raise OutcomeUnknown("The line dropped.")

        self.tools = [note, hold, refuse, answer, flaky, doubt]


class Bus:
    """A served decision service in the test's own loop, with a router, an executor and the desk's tools."""

    def __init__(self, project, desk):
        self.project, self.desk, self.stack, self._replicas = project, desk, AsyncExitStack(), []

    def configure(self, **sections):
        """Adds to each section that is a mapping. A running service reloads it."""
        for name, given in sections.items():
            if isinstance(given, dict):
                sections[name] = self.project.config.get(name, {}) | given
        self.project.configure(**sections)

    async def start(self, *tools, **sections):
        self.configure(**sections)
        self._below = EmbeddedMesh(Config(self.project.path))
        self.stack.push_async_callback(self._below.stop)
        await self.stack.enter_async_context(ToolServer([*self.desk.tools, *tools], self._below.tools_address))
        self.stack.push_async_callback(self._below.stop)
        await self._below.start_router(local_tools=True)
        self.stack.push_async_callback(self.stop)
        self.stack.callback(self.desk.go.set)
        await self.add_replica()

    async def add_replica(self, *, embedded=False):
        """`client` then talks to it."""
        self._replicas.append(stack := AsyncExitStack())
        decision = Decision(Config(self.project.path), "127.0.0.1:0", self._below._socket("router"), embedded=embedded)
        self.address = (await stack.enter_async_context(decision)).address
        self.client = await stack.enter_async_context(AsyncClient(self.address))

    async def stop(self):
        """Every decision service."""
        while self._replicas:
            await self._replicas.pop().aclose()

    async def client_of(self, user):
        return await self._replicas[-1].enter_async_context(AsyncClient(self.address, token_of(user)))

    async def send(self, event_type, payload=None, **options):
        """The message and those that followed, once they are at rest."""
        return await self.settled(await self.client.publish(event_type, payload, **options))

    async def settled(self, message):
        return await asyncio.wait_for(self.client.get_events(message.message_id, wait=True), WAIT_SECONDS)

    async def replay(self, message):
        return await self.settled(await self.client.replay(message.message_id))

    async def until_seen(self, count):
        await eventually_async(lambda: len(self.desk.seen) >= count)


@pytest.fixture
def desk():
    return Desk()


@pytest.fixture
async def one_bus(project, model, desk, quick_reload, monkeypatch):
    """On the project's store, which is SQLite unless the test sets another."""
    for name in ("service.TICK_SECONDS", "service.IDLE_TICK_SECONDS", "results.MAX_BACKOFF_SECONDS"):
        monkeypatch.setattr(f"hermes_agent.decision.triggers.{name}", 0.02)
    project.use_model(model)
    async with (made := Bus(project, desk)).stack:
        yield made


@pytest.fixture(params=["sqlite", "postgresql", "rabbitmq"])
def bus(request, one_bus):
    """Once for each way that messages are carried."""
    if request.param == "rabbitmq":
        one_bus.configure(events={"broker": request.getfixturevalue("rabbitmq").url})
    if request.param != "sqlite":
        one_bus.configure(store=request.getfixturevalue("postgres").new_database())
    return one_bus
