"""Puts the decision service together, and takes it apart in the right order."""

import asyncio
from contextlib import AsyncExitStack
from typing import Self

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.config.watching import Watcher
from hermes_agent.decision.api.callers import Callers
from hermes_agent.decision.api.handlers import Handlers
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.store import Sqlite
from hermes_tools._proto.v1 import decision_pb2, decision_pb2_grpc
from hermes_tools._wire import limits, tasks, tracing
from hermes_tools._wire.servers import Server

FINISH_SECONDS = 15
EMBEDDED_DRAIN_SECONDS = 5


class Decision:
    """An embedded one ends with its caller, so it gives its runs no time to finish, and reads its config lazily."""

    def __init__(
        self, config: Config, listen: str, router: str, *, insecure: bool = False, embedded: bool = False
    ) -> None:
        self.address = listen
        self._config, self._router, self._insecure, self._embedded = config, router, insecure, embedded

    async def __aenter__(self) -> Self:
        config, tracer = self._config, tracing.Tracer("decision")
        async with AsyncExitStack() as stack:
            trust, callers = Trust(config, embedded=self._embedded), Callers(config)
            lacking = None if callers.authenticates or self._insecure else "set `auth.tokens` or `auth.oidc`"
            server = Server(self.address, lacking=lacking, certificates=trust.certificates)
            database = await asyncio.to_thread(Sqlite, config.state_folder() / "hermes.db")
            stack.push_async_callback(database.close)
            step_log = StepLog(database)
            await step_log.open()
            models = Models(config, tracer)
            stack.push_async_callback(models.close)
            if not self._embedded:
                await self._check_config(models)
            tools = Tools(trust.link_to_service(self._router, "the router"), tracer)
            runner = Runner(step_log, tools, tracer)
            handlers = Handlers(config, callers, runner, step_log, models, tools)
            server.add(decision_pb2_grpc.add_DecisionServiceServicer_to_server, handlers, decision_pb2.DESCRIPTOR)
            parts = [trust.prepare, callers.prepare, *(() if self._embedded else (handlers.prepare, models.prepare))]
            stack.push_async_callback(tasks.cancel, asyncio.create_task(Watcher(config, *parts).follow()))
            self.address = await server.start()
            stack.push_async_callback(self._drain, server, runner, tools)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def _check_config(self, models: Models) -> None:
        """A service should fail as it starts, not at its first run."""
        _ = self._config.agents, self._config.timezone
        for name in self._config.usable_models:
            await models.get(name)

    async def _drain(self, server: Server, runner: Runner, tools: Tools) -> None:
        finish, drain = (0, EMBEDDED_DRAIN_SECONDS) if self._embedded else (FINISH_SECONDS, limits.DRAIN_SECONDS - 2)
        closing = asyncio.gather(server.stop(drain + 2), runner.close(finish))
        await asyncio.wait([closing], timeout=drain)
        await tools.close()  # which ends the calls that are still under way, so that their runs can record the doubt
        await closing
