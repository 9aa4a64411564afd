"""Puts the decision service together, and takes it apart in the right order."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Self

from hermes_agent.config import Config
from hermes_agent.config.trust import Trust
from hermes_agent.config.watcher import Watcher
from hermes_agent.decision import first_series, restoring
from hermes_agent.decision.api.authentication import Callers
from hermes_agent.decision.api.handlers import AllHandlers
from hermes_agent.decision.api.reassignment import Reassignment
from hermes_agent.decision.api.rejudging import Rejudging
from hermes_agent.decision.api.roles import CurrentRoles
from hermes_agent.decision.api.servicer import BRING_WORK, servicer
from hermes_agent.decision.gauges import StoreGauges
from hermes_agent.decision.models.registry import WINDOW_FORMATS, Models
from hermes_agent.decision.recall import authors, tool_vectors
from hermes_agent.decision.recall.service import Recall
from hermes_agent.decision.runs.abandoned_calls import AbandonedCalls
from hermes_agent.decision.runs.budgets.account import Budgets
from hermes_agent.decision.runs.connections import Connections
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.runs.direct_calls import DirectCalls
from hermes_agent.decision.runs.driver import Driver
from hermes_agent.decision.runs.router_client import RouterClient
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.store import RunStore, retention, tables
from hermes_agent.decision.runs.store.backfills import at_start, search_and_usage
from hermes_agent.decision.runs.store.usage.entries import keep_folding
from hermes_agent.decision.triggers import tables as trigger_tables
from hermes_agent.decision.triggers.kafka.sources import KafkaSources
from hermes_agent.decision.triggers.service import Triggers
from hermes_agent.decision.triggers.sinks.service import Sinks
from hermes_agent.mesh import metrics
from hermes_agent.mesh.extras import install_hint
from hermes_agent.mesh.proto.v1 import decision_pb2, decision_pb2_grpc
from hermes_agent.mesh.tracer import Tracer
from hermes_agent.store import StoreError, concealed, files, open_store, seals, totals
from hermes_wire import limits, tasks
from hermes_wire.errors import SetupError
from hermes_wire.servers import Server

EMBEDDED_DRAIN_SECONDS = 5

_FORMATS = {
    "runs": tables.FORMATS,
    "ledger": seals.FORMATS,
    "totals": totals.FORMATS,
    "concealed": concealed.FORMATS,
    "files": files.FORMATS,
    "tool_vectors": tool_vectors.FORMATS,
    "fact_authors": authors.FORMATS,
    "triggers": trigger_tables.FORMATS,
    "windows": WINDOW_FORMATS,
}


class Decision:
    """The decision service. An embedded one drives only the runs that it is given, and reads its config lazily.

    `program` names the Python Agent that it is embedded in, if any. Unless it `has_router`, it can settle no write.
    """

    def __init__(
        self,
        config: Config,
        listen: str,
        router: str,
        *,
        insecure: bool = False,
        embedded: bool = False,
        program: str = "",
        has_router: bool = True,
    ) -> None:
        self.address = listen
        self._config, self._router, self._insecure = config, router, insecure
        self._embedded, self._program, self._has_router = embedded, program, has_router

    async def __aenter__(self) -> Self:
        config, embedded, tracer = self._config, self._embedded, Tracer("decision")
        async with AsyncExitStack() as stack:
            trust, callers = Trust(config, embedded=embedded), Callers(config)
            how_to_secure = None if callers.authenticates or self._insecure else "set `auth.tokens` or `auth.oidc`"
            server = Server(self.address, how_to_secure=how_to_secure, certificates=trust.certificates)
            store = await stack.enter_async_context(open_store(config, _FORMATS))
            database = store.database
            router = RouterClient(trust.link_to_service(self._router, "the router"), tracer, store.id)
            models = Models(config, tracer, database)
            self._needs = (store.readiness_problem, router.readiness_problem)
            stack.push_async_callback(router.close)
            stack.push_async_callback(models.close)
            stack.push_async_callback((recall := Recall(config, database)).close)
            if not embedded:
                await self._check_config(models)
            definitions, audit_settings = Definitions(config, self._program, models.in_use), config.audit
            runs = RunStore(database, config.runs, partial(restoring.contain, database), embedded=embedded)
            try:
                await at_start.backfill(database)
                await runs.tickets.load_key()
                await runs.restore_detector.check()
            except StoreError as error:
                raise SetupError(str(error)) from None
            stack.push_async_callback((connections := Connections(config, database)).close)
            if not embedded:
                connections.prepare(config)()
            await connections.sweep()
            new_driver = partial(
                Driver,
                store=runs,
                models=models,
                router=router,
                recall=recall,
                definitions=definitions,
                connections=connections,
                tracer=tracer,
                identity_changes=CurrentRoles(callers, definitions).changes,
            )
            budgets = Budgets(runs, definitions)
            runner = Runner(runs, tracer, new_driver, config.runs, budgets, embedded=embedded, program=self._program)
            triggers = Triggers(runs, runner, definitions, recall, tracer)
            self.handlers = handlers = AllHandlers(
                callers=callers,
                definitions=definitions,
                runner=runner,
                store=runs,
                router=router,
                models=models,
                recall=recall,
                direct=DirectCalls(runs, router, definitions),
                triggers=triggers,
                connections=connections,
                tracer=tracer,
            )
            carriers = _use_broker(config, handlers, store.id) if not embedded and config.events.broker else []
            served = [] if embedded else [definitions.prepare, models.prepare, triggers.prepare, connections.prepare]
            if not embedded:
                triggers.wake_sinks = (sinks := Sinks(database, definitions, store.id)).wake
                sources = KafkaSources(definitions, triggers.intake, triggers.bus.store, store.id)
                carriers += [sinks.run, sources.run]
                served += [sinks.prepare, sources.prepare]
            register = decision_pb2_grpc.add_DecisionServiceServicer_to_server
            server.add(register, servicer(handlers), decision_pb2.DESCRIPTOR, own_queues=BRING_WORK)
            self.address = await runner.admission.saturation.start(
                server, stack, has_tls=bool(trust.certificates), embedded=embedded
            )
            watcher = Watcher(config, trust.prepare, callers.prepare, *served)
            for problem in () if embedded else config.file_problems:
                logging.getLogger("hermes.config").error("%s", problem)
            handlers.reload_problem = lambda: watcher.problem
            if not embedded and metrics.are_on("decision"):
                metrics.config_stale("decision", lambda: bool(watcher.problem or definitions.config.file_problems))
                for measuring in (
                    StoreGauges(database).keep_reading(),
                    first_series.keep_starting(definitions, router),
                ):
                    stack.push_async_callback(tasks.cancel, asyncio.create_task(measuring))
            rejudging = Rejudging(database, router, CurrentRoles(callers, definitions))
            for upkeep in (
                watcher.follow(),
                runner.lease_keeper.run(),
                *([runner.lease_keeper.keep_ending_orphans()] if self._has_router else ()),
                search_and_usage.backfill(database),
                keep_folding(database),
                connections.keep_sweeping(),
                *(() if embedded else [triggers.run(), AbandonedCalls(runs, router, definitions).keep_adopting()]),
                *(() if embedded else [Reassignment(runs, runner, definitions, rejudging).follow_policy()]),
                *(work() for work in carriers),
                retention.keep_audit(database, audit_settings),
                retention.keep_deleting(database, config.runs.keep),
            ):
                stack.push_async_callback(tasks.cancel, asyncio.create_task(upkeep))
            stack.push_async_callback(handlers.direct.close, EMBEDDED_DRAIN_SECONDS)
            stack.push_async_callback(self._drain, server, runner)
            if embedded and self._has_router:  # Its first request may need the session that an orphan holds.
                await runner.lease_keeper.end_orphans()
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def readiness_problem(self) -> str:
        return " ".join(filter(None, [await check() for check in self._needs]))

    async def _check_config(self, models: Models) -> None:
        """A service should fail as it starts, not at its first run."""
        self._config.read_what_runs_need()
        for name in self._config.usable_models:
            models.chain(name)
            await models.get(name)

    async def _drain(self, server: Server, runner: Runner) -> None:
        """Direct calls have the drain's whole time, since nobody else can take them over."""
        grace = EMBEDDED_DRAIN_SECONDS + 1 if self._embedded else limits.DRAIN_SECONDS
        await asyncio.gather(server.stop(grace), runner.executions.shut_down(EMBEDDED_DRAIN_SECONDS))


def _use_broker(config: Config, handlers: AllHandlers, store_id: str) -> list[Callable[[], Coroutine[Any, Any, None]]]:
    """Carries events through RabbitMQ. Returns the tasks that must be kept running."""
    try:
        from hermes_agent.decision.api.inboxes import Inboxes
        from hermes_agent.decision.triggers.rabbitmq.broker import Broker
    except ImportError:
        hint = install_hint("rabbitmq")
        raise config.document.error(("events", "broker"), f"needs the extra `rabbitmq`. {hint}") from None
    broker = Broker(handlers.triggers.bus, handlers.definitions, store_id)
    handlers.triggers.dispatch = broker.dispatch
    return [broker.run, Inboxes(handlers).run]
