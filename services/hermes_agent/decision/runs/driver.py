"""Does what the loop decides. Nothing is sent to a model or a tool until every step before it is stored."""

import asyncio
import contextlib
import logging
import time
import weakref
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, assert_never

import grpc

from hermes_agent.config import ConfigError
from hermes_agent.decision.loop import decide, scripts
from hermes_agent.decision.loop.calls import Call
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.machine import IllegalTransition
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Ended, Prepared, Step, ToolsChanged
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.decision.loop.waits import Paused
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.recall.service import Recall
from hermes_agent.decision.runs import call_requests, completions
from hermes_agent.decision.runs.admission import Stopping
from hermes_agent.decision.runs.asker import Asker
from hermes_agent.decision.runs.budgets.room import OverBudget
from hermes_agent.decision.runs.builtin_calls import BuiltinCalls
from hermes_agent.decision.runs.call_sender import CallSender
from hermes_agent.decision.runs.children import Children, StepFailed
from hermes_agent.decision.runs.connections import Connections
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed
from hermes_agent.decision.runs.interrupter import Interrupter
from hermes_agent.decision.runs.journal import Journal, LeaseLost
from hermes_agent.decision.runs.outage import Outage
from hermes_agent.decision.runs.recaller import Recaller
from hermes_agent.decision.runs.router_client import RouterClient, ToolsAway
from hermes_agent.decision.runs.store import RunStore, SessionHeld, turns
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.tracer import Tracer
from hermes_agent.store import Conflict, StoreError
from hermes_wire.redact import describe_exception

if TYPE_CHECKING:
    from hermes_agent.decision.runs.runner import Runner

log = logging.getLogger("hermes.runs")

_FOR_AN_OPERATOR = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.RESOURCE_EXHAUSTED)
_IN_USERS_NAME = (decide.Prepare, decide.MakeCalls, decide.AnswerBuiltin, decide.AwaitChildren)
_WORK = (decide.Ask, decide.MakeCalls, decide.AnswerBuiltin, decide.AwaitChildren)


class RunFailed(Exception):
    """The message becomes the run's error."""


class Driver:
    """Drives one run for one execution.

    `identity_changes` takes a run's state and its root's trigger, and gives the steps for what has changed of its
    user's roles and claims. It raises NotAllowed if the user may no longer act at all.
    """

    def __init__(
        self,
        journal: Journal,
        runner: "Runner",
        *,
        store: RunStore,
        models: Models,
        router: RouterClient,
        recall: Recall,
        definitions: Definitions,
        connections: Connections,
        tracer: Tracer,
        identity_changes: Callable[[RunState, str], list[Step]],
    ) -> None:
        self.journal, self._state, self._agent = journal, journal.state, journal.state.started.agent
        self._store, self._models, self._router, self._tracer = store, models, router, tracer
        self._definitions, self._identity_changes = definitions, identity_changes
        self._runner, self._connections = runner, connections
        self._may_lack_turn = self._state.started.shares_turn and journal.lease.epoch > 1
        self._recaller = Recaller(journal, recall, store.log, tracer)
        self._interrupter, self._outage = Interrupter(journal), Outage(journal, router)
        driver = weakref.proxy(self)  # With no cycle, the run's memory is freed the moment that it is released.
        self._sender = CallSender(
            journal,
            runner,
            self._interrupter,
            self._outage,
            store=store,
            models=models,
            router=router,
            definitions=definitions,
            connections=connections,
            toolset=lambda: driver._tools_unless_stopped(),
            asker=lambda: driver._asker(),
        )
        self._children = Children(journal, runner, definitions, store.log, self._sender.observe)
        self._toolset: Toolset | None = None
        self._asking: Asker | None = None

    async def drive(self) -> None:
        """Drives the run until it ends or pauses, and releases it. Raises StoreError or LeaseLost."""
        self._append(await self._connections.granted(self._state))
        while not isinstance(action := self._next(), decide.Release):
            try:
                await self._do(action)
            except (LeaseLost, IllegalTransition):
                raise
            except StoreError as error:
                if self.journal.failure:
                    raise
                await self._interrupter.unless_stopped(partial(self._outage.back_off, str(error)))
            except Stopping:
                await asyncio.sleep(0.05)  # This run is about to be handed over.
            except OverBudget as error:
                self.journal.append(error.step)
                self._fail(str(error))
            except (RunFailed, StepFailed, ModelError, ConfigError, SessionHeld, NotAllowed) as error:
                self._fail(str(error))
            except Exception as error:
                log.exception("Run %s met a fault in Hermes", self._state.run_id)
                self._fail(f"A fault in Hermes: {describe_exception(error)}")
        await self.journal.commit(release=True)
        self._store.sessions.queue.wake(self._state)
        await self._connections.look_again(self._state)
        if self._state.unknown:
            with contextlib.suppress(StoreError):  # The outcomes then stay open for a person.
                await completions.resolve_missed(self._store, [each.attempt for each in self._state.unknown.values()])

    def interrupt(self, signal: Signal) -> None:
        self._interrupter.interrupt(signal)

    def _fail(self, error: str) -> None:
        """Fails the run. Its children are stopped first, unless it is stopping them that failed."""
        if self._state.awaited and (self._interrupter.signal is None or self._interrupter.signal.kind == "pause"):
            self.interrupt(Signal("fail", reason=error))
        else:
            self._append(decide.stop(self._state, "failed", error))

    def _next(self) -> decide.Action:
        if self.journal.signal:
            self.interrupt(self.journal.signal)
        if deferred := self._sender.uncollected(now := time.time()):
            return decide.Collect(deferred)
        return decide.next_action(
            self._state, self._interrupter.seconds_left(), now, self._interrupter.signal, self._outage_reason()
        )

    def _outage_reason(self) -> str:
        """What has been away, for the error of a run that times out."""
        if self._outage.reason:
            return self._outage.reason
        since = max(self._state.start_time, time.time() - self._state.started.agent.timeout)
        if self.journal.has_waited or self._store.failed_at > since:
            return f"For part of that time, {self._store.database.name} was away or took no writes."
        return ""

    async def _do(self, action: decide.Action) -> None:
        if isinstance(action, _IN_USERS_NAME):
            await self._update_identity()
        if self._may_lack_turn and isinstance(action, _WORK):
            if not await self._store.sessions.has_turn((await self.journal.root()).run_id):
                self.journal.append(Paused(for_turn=True))  # Its parent resumes it.
                return
            self._may_lack_turn = False
        match action:
            case decide.Record(steps):
                self._append(steps)
            case decide.Prepare():
                if self._state.is_aside:
                    await self._interrupter.unless_stopped(self._return_to_turn, timed=False)
                if not self._state.paused:
                    await self._interrupter.unless_stopped(self._prepare)
            case decide.Ask() if self._state.started.is_scripted:
                await self._interrupter.unless_stopped(self._follow_script)
            case decide.Ask(final):
                await self.journal.commit()
                await self._interrupter.unless_stopped(lambda: self._ask(final))
            case decide.MakeCalls(calls):
                await self._sender.make(calls)
            case decide.AnswerBuiltin(call):
                await self._interrupter.unless_stopped(lambda: self._answer_builtin(call))
            case decide.AwaitChildren(calls):
                await self._children.start(calls)
                await self._interrupter.unless_stopped(self._children.wait)
            case decide.StopChildren(signal):
                await self.journal.commit()
                await self._children.stop(signal)
            case decide.Settle(call):
                await self._sender.settle(call)
            case decide.Collect(deferred):
                await self._sender.collect(deferred)
            case decide.Release():
                pass
            case _:
                assert_never(action)

    async def _update_identity(self) -> None:
        self._append(self._identity_changes(self._state, (await self.journal.root()).trigger))

    async def _return_to_turn(self) -> None:
        """Waits for the turn, which takes none of the run's time. If its holder waits for a person, this run pauses."""
        await self.journal.commit()
        began = time.monotonic()
        try:
            await self._take_turn()
        except SessionHeld:
            self.journal.append(Paused(for_turn=True))
        finally:
            self._interrupter.extend(time.monotonic() - began)

    async def _take_turn(self) -> None:
        await self._store.sessions.take_turn(self._state, self._runner.program, self._runner.lease_keeper.claim_if_due)

    async def _prepare(self) -> None:
        state, store, place, history = self._state, self._store, turns.Place(), []
        if state.started.session and not state.is_aside:
            await self._take_turn()
        catalog = await self._offered_tools()
        policy = self._router.policy_version
        corrects_policy = not state.prepared_seq and policy != state.started.policy_version
        if state.started.session:
            try:
                place = await turns.place(store.database, state, self.journal.lease)
            except Conflict:
                raise LeaseLost from None
            history = await store.conversations.before(state, place)
        crashed = await store.sessions.crashes(state, history)
        goes_on = state.is_aside and place.after_seq == state.after_seq  # No other turn has come between.
        selected = state.selected if goes_on else await self._recaller.tools(catalog, history)
        if state.started.memory_scope:
            await self._recaller.memory(history, self._models.window(state))
        forgotten = await self._recaller.forgotten_turn(history)
        self._asking = self._new_asker(history)
        self.journal.append(
            Prepared(
                tools_digest=catalog.digest,
                policy_version=policy if corrects_policy else "",
                selected=selected,
                crashed=crashed,
                forgotten_turn=forgotten,
                **place._asdict(),
            )
        )

    async def _offered_tools(self) -> Toolset:
        while self._toolset is None:
            try:
                self._toolset = await self._router.toolset(
                    call_requests.caller(self._state), self._agent.tools, whole=True
                )
            except LinkError as error:
                if error.code in _FOR_AN_OPERATOR:
                    raise RunFailed(f"The tools cannot be listed. {error}") from None
                await self._outage.back_off(str(error))
            except ToolsAway as error:
                self._outage.announce(str(error))
                await self.journal.commit()
                await self._outage.back_off(str(error))
        return self._toolset

    async def _tools_unless_stopped(self) -> Toolset | None:
        await self._interrupter.unless_stopped(self._offered_tools)
        return self._toolset

    async def _asker(self) -> Asker:
        if self._asking is None:
            self._asking = self._new_asker(await self._store.conversations.of_prepared(self._state))
        return self._asking

    def _new_asker(self, history: list[RunState]) -> Asker:
        written = self._store.conversations.written(self._state)
        return Asker(self.journal, self._models, history, self._store.database, written)

    async def _ask(self, final: bool) -> None:
        asker, toolset = await self._asker(), await self._offered_tools()
        await self._store.toolsets.keep(toolset)
        self._outage.end()
        if toolset.digest != self._state.tools_digest:
            self.journal.append(ToolsChanged(tools_digest=toolset.digest))
            await self.journal.commit()
        await asker.ask(toolset, final=final)

    async def _follow_script(self) -> None:
        self.journal.append(scripts.reply(self._state, await self._offered_tools()))

    async def _answer_builtin(self, call: Call) -> None:
        asker, catalog = await self._asker(), await self._offered_tools()
        await BuiltinCalls(self.journal, asker, self._recaller, catalog, self._store, self._tracer).answer(call)

    def _append(self, steps: Iterable[Step]) -> None:
        unanswered = self._asking.unanswered if self._asking else None
        for step in steps:
            self.journal.append(replace(step, request=unanswered) if unanswered and isinstance(step, Ended) else step)
