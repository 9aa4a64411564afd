"""Does what the loop decides. Nothing is sent to a model or a tool until every step before it is stored."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import assert_never

import grpc

from hermes_agent.config import ConfigError
from hermes_agent.decision.loop import decide, previews, scripts
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.machine import IllegalMove
from hermes_agent.decision.loop.state import Round, last_crashes
from hermes_agent.decision.loop.steps import Attempted, Noted, NotRun, Observed, Prepared, RolesChanged, Started, Step
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.recall.service import Recall
from hermes_agent.decision.runs import calls, lineage
from hermes_agent.decision.runs.asker import Asker
from hermes_agent.decision.runs.builtin_calls import BuiltinCalls
from hermes_agent.decision.runs.children import Children, Runs, StepFailed
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed
from hermes_agent.decision.runs.journal import Journal, LeaseLost
from hermes_agent.decision.runs.outcomes import Outcomes
from hermes_agent.decision.runs.recalling import Recaller
from hermes_agent.decision.runs.refusals import Stopping
from hermes_agent.decision.runs.sessions import SessionHeld, Sessions
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools, ToolsAway, new_span_id
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.store import Database, StoreError
from hermes_agent.store.ids import new_id
from hermes_wire import jsontext, tracing
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.runs")

_FOR_AN_OPERATOR = (grpc.StatusCode.UNAUTHENTICATED, grpc.StatusCode.UNIMPLEMENTED, grpc.StatusCode.RESOURCE_EXHAUSTED)


class RunFailed(Exception):
    """The message becomes the run's error."""


@dataclass(frozen=True)
class Means:
    """What every driver works with.

    `configured_roles` takes a run's first step and its topmost run's trigger, and gives the most roles that its user
    has now, or None if that is not known. It raises NotAllowed if the user may no longer act at all.
    """

    models: Models
    tools: Tools
    step_log: StepLog
    sessions: Sessions
    recall: Recall
    definitions: Definitions
    tracer: tracing.Tracer
    database: Database
    outcomes: Outcomes
    configured_roles: Callable[[Started, str], Collection[str] | None]


class Driver:
    def __init__(self, journal: Journal, means: Means, runs: Runs) -> None:
        self.journal = journal
        self._means, self._tools = means, means.tools
        self._state, self._agent = journal.state, journal.state.started.agent
        self._deadline = time.monotonic() + self._agent.timeout - self._state.worked
        self._signal: Signal | None = None
        self._interruptible: asyncio.Timeout | None = None
        self._toolset: Toolset | None = None
        self._asking: Asker | None = None
        self._quota_held: dict[tuple[int, int], str] = {}  # by call: an attempt that waited for its rate limit
        self._root: lineage.Root | None = None
        self._recaller = Recaller(journal, means.recall, means.step_log, means.tracer)
        self._children = Children(journal, runs, means.definitions, means.step_log, self._observe)
        self._setbacks = 0  # in a row, that the model is not told of
        self._trouble = ""
        self._waited_for: set[str] = set()  # the reasons that watchers have been told

    async def drive(self) -> None:
        """Until the run is at rest and let go. Raises StoreError or LeaseLost."""
        while not isinstance(action := self._next(), decide.Rest):
            try:
                await self._do(action)
            except (LeaseLost, IllegalMove):
                raise
            except StoreError as error:
                if self.journal.failure:
                    raise
                await self._unless_stopped(partial(self._set_back, str(error)))
            except Stopping:
                await asyncio.sleep(0.05)  # until this run is handed over
            except (RunFailed, StepFailed, ModelError, ConfigError, SessionHeld, NotAllowed) as error:
                self._fail(str(error))
            except Exception as error:
                log.exception("Run %s met a fault in Hermes", self._state.run_id)
                self._fail(f"A fault in Hermes: {describe_exception(error)}")
        await self.journal.commit(let_go=True)

    def interrupt(self, signal: Signal) -> None:
        """Takes effect at once, or as soon as the call with an effect that is under way has its outcome."""
        if self._signal is None or self._signal.kind == "pause":
            self._signal = signal
        if self._interruptible and not self._interruptible.expired():
            self._interruptible.reschedule(0)

    def _fail(self, error: str) -> None:
        """Its children are stopped first, unless it is stopping them that failed."""
        if self._state.awaited and (self._signal is None or self._signal.kind == "pause"):
            self.interrupt(Signal("fail", reason=error))
        else:
            self._append(decide.stop(self._state, "failed", error))

    def _next(self) -> decide.Action:
        if self.journal.signal:
            self.interrupt(self.journal.signal)
        return decide.next_action(self._state, self._seconds_left(), time.time(), self._signal, self._trouble)

    async def _do(self, action: decide.Action) -> None:
        if isinstance(action, decide.Prepare | decide.MakeCalls | decide.Serve | decide.AwaitChildren):
            await self._drop_lost_roles()
        match action:
            case decide.Record(steps):
                self._append(steps)
            case decide.Prepare():
                await self._unless_stopped(self._prepare)
            case decide.Ask() if self._state.started.is_scripted:
                await self._unless_stopped(self._follow_script)
            case decide.Ask(final):
                await self.journal.commit()
                await self._unless_stopped(lambda: self._ask(final))
            case decide.MakeCalls(round_, positions):
                await self._make_calls(round_, positions)
            case decide.Serve(round_, position):
                await self._unless_stopped(lambda: self._serve(round_, position))
            case decide.AwaitChildren(round_, positions):
                await self._children.start(round_, positions)
                await self._unless_stopped(lambda: self._children.wait(round_))
            case decide.StopChildren(round_, signal):
                await self.journal.commit()
                await self._children.stop(round_, signal)
            case decide.Settle(round_, position):
                await self.journal.commit()
                began = time.monotonic()
                response = await self._tools.settle(calls.request(self._state, round_, position))
                await self._observe(calls.step(round_, position, response), began)
            case decide.Rest():
                pass
            case _:
                assert_never(action)

    async def _drop_lost_roles(self) -> None:
        started = self._state.started
        held = self._means.configured_roles(started, (await self._topmost()).trigger)
        if held is not None and (kept := tuple(role for role in started.roles if role in held)) != started.roles:
            self.journal.append(RolesChanged(roles=kept))

    async def _unless_stopped(self, work: Callable[[], Awaitable[object]]) -> None:
        """For work that is safe to abandon. The next action finds out why it ended."""
        if self._is_stopped():
            return
        try:
            async with asyncio.timeout(self._seconds_left()) as limit:
                self._interruptible = limit
                await work()
        except TimeoutError:
            if not limit.expired():
                raise
            if not self._signal:
                self._deadline = 0  # a timer may fire a moment early
        finally:
            self._interruptible = None

    async def _prepare(self) -> None:
        earlier = await self._means.sessions.take_turn(self._state) if self._state.started.session else {}
        dialogue = tuple(run_id for run_id, is_reset in earlier.items() if is_reset)
        catalog, history = await self._offered_tools(), (await self._asker(tuple(earlier))).history
        selected = await self._recaller.tools(catalog, history)
        if self._state.started.memory_scope:
            await self._recaller.memory(history, self._means.models.window(self._state))
        self.journal.append(
            Prepared(
                tools_digest=catalog.digest,
                history=tuple(earlier),
                dialogue=dialogue,
                selected=selected,
                crashed=last_crashes(history),
            )
        )

    async def _offered_tools(self) -> Toolset:
        while self._toolset is None:
            try:
                self._toolset = await self._tools.toolset(calls.caller(self._state), self._agent.tools, whole=True)
            except LinkError as error:
                if error.code in _FOR_AN_OPERATOR:
                    raise RunFailed(f"The tools cannot be listed. {error}") from None
                await self._set_back(str(error))
            except ToolsAway as error:
                self._say_that_it_waits(str(error))
                await self.journal.commit()
                await self._set_back(str(error))
        return self._toolset

    async def _asker(self, earlier: tuple[str, ...] = ()) -> Asker:
        if self._asking is None or not self._state.prepared:
            earlier = self._state.prepared.history if self._state.prepared else earlier
            history = [state for run_id in earlier if (state := await self._means.step_log.state(run_id))]
            self._asking = Asker(self.journal, self._means.models, history)
        return self._asking

    async def _ask(self, final: bool) -> None:
        asker, toolset = await self._asker(), await self._offered_tools()
        self._setbacks, self._trouble, self._waited_for = 0, "", set()
        await asker.ask(toolset, final=final)

    async def _follow_script(self) -> None:
        self.journal.append(scripts.reply(self._state, await self._offered_tools()))

    async def _serve(self, round_: Round, position: int) -> None:
        asker, catalog = await self._asker(), await self._offered_tools()
        await BuiltinCalls(self.journal, asker, self._recaller, catalog, self._means.tracer).answer(round_, position)

    async def _make_calls(self, round_: Round, positions: list[int]) -> None:
        for position in positions:
            self.journal.append(
                Attempted(reply_seq=round_.seq, position=position, attempt=new_id(), span_id=new_span_id())
            )
        await self.journal.commit()
        self._trouble = ""
        if self._is_stopped():  # which that commit may have found out
            self._append(
                NotRun(reply_seq=round_.seq, position=at, reason="The run was stopped first.") for at in positions
            )
        elif round_.reply.calls[positions[0]].has_effect:
            await self._call(round_, positions[0])
        else:
            await self._unless_stopped(lambda: self._read(round_, positions))
        if self._trouble:
            await self._unless_stopped(lambda: self._set_back(self._trouble))

    async def _read(self, round_: Round, positions: list[int]) -> None:
        reads = [asyncio.create_task(self._call(round_, position)) for position in positions]
        try:
            for ended, read in enumerate(asyncio.as_completed(reads), 1):
                await read
                if ended < len(reads):  # show it now, and not only when its siblings have ended
                    await self.journal.commit()
        finally:
            for task in reads:
                task.cancel()

    async def _call(self, round_: Round, position: int) -> None:
        request, began = await self._request(round_, position), time.monotonic()
        request.start_within = self._seconds_left()
        if not round_.reply.calls[position].has_effect:  # an effect gets its whole timeout, so its outcome is known
            request.seconds_left = request.start_within + 1
        response = await self._tools.call(request, span_id=round_.attempts[position].span_id)
        step = calls.step(round_, position, response, self._means.definitions.config.unknown_outcomes.roles)
        if response.quota_held_by:
            self._quota_held[round_.seq, position] = response.quota_held_by
        elif isinstance(step, NotRun):
            self._trouble = step.reason
        await self._observe(step, began)
        if response.tools_away:
            self._say_that_it_waits(response.outcome.error)

    def _say_that_it_waits(self, reason: str) -> None:
        if reason not in self._waited_for:
            self._waited_for.add(reason)
            self.journal.append(Noted(kind="tools_away", text=f"{reason} The run waits."))

    async def _request(self, round_: Round, position: int) -> CallRequest:
        """The attempt's own commit has just said whether the user has unknown outcomes, so most calls read nothing."""
        state, root = self._state, await self._topmost()
        request = calls.request(state, round_, position, self._means.definitions.config.unknown_outcomes.roles)
        request.root_run_id, request.quota_held_by = root.run_id, self._quota_held.pop((round_.seq, position), "")
        if round_.reply.calls[position].effect == "write":
            outcomes, user = self._means.outcomes, state.started.user
            request.earlier_writes.extend(await outcomes.unsettled_writes(user, request.tool))
            if state.unknown or self.journal.user_has_outcomes:
                request.earlier_writes.extend(await outcomes.earlier_writes(user, request.tool, root))
        return request

    async def _topmost(self) -> lineage.Root:
        self._root = self._root or await lineage.root(self._means.database, self._state)
        return self._root

    async def _observe(self, step: Step, began: float) -> None:
        """A large result is shortened as it enters, so that every later prompt shows it alike."""
        seconds = time.monotonic() - began
        is_shown = not self._state.started.is_scripted
        if (
            is_shown
            and isinstance(step, Observed)
            and (size := jsontext.size(step.result_json)) > previews.LEAST_WHOLE_BYTES
        ):
            whole = previews.whole_bytes(self._means.models.window(self._state))
            if size > whole:
                step = replace(step, preview_json=await asyncio.to_thread(previews.preview, step.result_json, whole))
        self.journal.append(step, seconds)

    async def _set_back(self, trouble: str) -> None:
        """Part of the mesh is away. The run waits for it, for as long as its timeout allows."""
        if not self._setbacks:
            log.warning("Run %s will try again. %s", self._state.run_id, trouble)
        self._setbacks, self._trouble = self._setbacks + 1, trouble
        await self._tools.pause(self._setbacks, "the mesh")

    def _seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def _is_stopped(self) -> bool:
        return bool(self._signal or self.journal.signal) or self._seconds_left() <= 0

    def _append(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.journal.append(step)
