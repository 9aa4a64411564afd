"""Does what the loop decides. Nothing is sent to a model or a tool until every step before it is stored."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Iterable
from typing import assert_never

from hermes_agent.decision.loop import cutting, decide
from hermes_agent.decision.loop.prompt import Prompt
from hermes_agent.decision.loop.state import Round
from hermes_agent.decision.loop.steps import Attempted, Ending, Observed, Prepared, Step
from hermes_agent.decision.loop.toolset import MOST_TOOLS
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.model import Model
from hermes_agent.decision.runs.ids import new_id
from hermes_agent.decision.runs.journal import Journal
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.decision.runs.tools import Tools
from hermes_agent.store import StoreError
from hermes_tools._proto.internal.v1 import router_pb2
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import conventions, outcomes, specs
from hermes_tools._wire.links import LinkError
from hermes_tools._wire.redact import describe_exception

log = logging.getLogger("hermes.runs")

SESSION_RUNS = 20
ATTEMPTS = 3


class RunFailed(Exception):
    """The message becomes the run's error."""


class Driver:
    def __init__(self, journal: Journal, model: Model, tools: Tools, step_log: StepLog) -> None:
        self.journal = journal
        self._model, self._tools, self._step_log = model, tools, step_log
        self._state, started = journal.state, journal.state.started
        self._agent = started.agent
        self._deadline = time.monotonic() + self._agent.timeout
        self._caller = tool_pb2.CallContext(
            user=started.user,
            roles=started.roles,
            actor=started.actor,
            address=started.address,
            run_id=self._state.run_id,
            agent=self._agent.name,
            context_json=started.context_json,
        )
        self._attributes = attributes(self._state.run_id, started.user, self._agent.name, started.session)
        self._stop: tuple[Ending, str] | None = None
        self._interruptible: asyncio.Timeout | None = None

    async def drive(self) -> None:
        """Until the run has ended and that is stored. Raises StoreError."""
        while not self._state.ended:
            try:
                await self._step()
            except StoreError:
                raise
            except (RunFailed, ModelError) as error:
                self._append(decide.stop(self._state, "failed", str(error)))
            except Exception as error:
                log.exception("Run %s met a fault in Hermes", self._state.run_id)
                self._append(decide.stop(self._state, "failed", f"A fault in Hermes: {describe_exception(error)}"))
        await self.journal.commit()

    def stop(self, ending: Ending, error: str) -> None:
        """End the run at once, or as soon as the call with an effect that is under way has its outcome."""
        self._stop = ending, error
        if self._interruptible and not self._interruptible.expired():
            self._interruptible.reschedule(0)

    async def _step(self) -> None:
        action = decide.next_action(self._state, self._deadline - time.monotonic())
        if self._stop and not isinstance(action, decide.Record):
            action = decide.Record(decide.stop(self._state, *self._stop))
        match action:
            case decide.Record(steps):
                self._append(steps)
            case decide.Prepare():
                await self._unless_stopped(self._prepare())
            case decide.Ask(final):
                await self.journal.commit()
                await self._unless_stopped(self._ask(final))
            case decide.MakeCalls(round_, positions):
                await self._make_calls(round_, positions)
            case _:
                assert_never(action)

    async def _unless_stopped(self, work: Awaitable[object]) -> None:
        """For work that is safe to abandon. The next step finds out why it ended."""
        try:
            async with asyncio.timeout(0 if self._stop else self._deadline - time.monotonic()) as limit:
                self._interruptible = limit
                await work
        except TimeoutError:
            if not limit.expired():
                raise
            if not self._stop:
                self._deadline = 0  # a timer may fire a moment early
        finally:
            self._interruptible = None

    async def _prepare(self) -> None:
        try:
            self._toolset = await self._tools.toolset(self._caller, self._agent.tools)
        except LinkError as error:
            raise RunFailed(f"The tools cannot be listed. {error}") from None
        if len(self._toolset) > MOST_TOOLS:
            raise RunFailed(
                f"Agent `{self._agent.name}` has {len(self._toolset):,} tools, and a model takes at most {MOST_TOOLS}. "
                "Choose some with the agent's `tools`."
            )
        earlier = (
            await self._step_log.earlier_in_session(self._state, SESSION_RUNS) if self._state.started.session else []
        )
        history = [state for run_id in earlier if (state := await self._step_log.state(run_id))]
        self._prompt = Prompt(self._state, history, self._toolset, self._model.provider)
        self.journal.append(Prepared(tools_digest=self._toolset.digest, history=tuple(earlier)))

    async def _ask(self, final: bool) -> None:
        began = time.monotonic()
        # The final request leaves the tools out, since many servers ignore `tool_choice: none`.
        tools = self._toolset.encoded if len(self._toolset) and not final else None
        reply = await self._model.ask(self._prompt.encoded(final=final), tools, self.journal, self._attributes)
        reply = cutting.admit(reply, self._toolset, self._agent.parallel_calls, final=final)
        self.journal.append(reply, time.monotonic() - began)

    async def _make_calls(self, round_: Round, positions: list[int]) -> None:
        if round_.reply.calls[positions[0]].has_effect:
            await self._call(round_, positions[0])
            return
        await self.journal.commit()
        await self._unless_stopped(asyncio.gather(*(self._call(round_, position) for position in positions)))

    async def _call(self, round_: Round, position: int) -> None:
        call = round_.reply.calls[position]
        effect = specs.EFFECTS[call.effect] if call.effect else tool_pb2.EFFECT_UNSPECIFIED
        scope = router_pb2.AgentScope(patterns=self._agent.tools, offered_effect=effect, view=self._agent.view)
        request = router_pb2.CallRequest(
            tool=call.tool, arguments_json=call.arguments, context=self._caller, agent=scope
        )
        request.context.call_key = self._state.call_key(round_, position)
        for _ in range(ATTEMPTS):
            request.start_within = self._deadline - time.monotonic()
            if not call.has_effect:  # one with an effect gets the tool's whole timeout, so that its outcome is known
                request.seconds_left = request.start_within + 1
            if call.has_effect:
                self.journal.append(Attempted(reply_seq=round_.seq, position=position, attempt=new_id()))
                await self.journal.commit()
            made = await self._tools.call(request)
            if not made.response.stale or self._stop or time.monotonic() >= self._deadline:
                break
        outcome = made.response.outcome
        observed = Observed(
            reply_seq=round_.seq,
            position=position,
            status=outcomes.STATUS_NAMES[outcome.status],
            arguments_json=made.response.arguments_json,
            result_json=outcome.result_json,
            error=outcome.error,
        )
        self.journal.append(observed, made.seconds)
        if round_.open and not call.has_effect:  # show it now, and not only when its siblings have ended
            await asyncio.shield(self.journal.commit())

    def _append(self, steps: Iterable[Step]) -> None:
        for step in steps:
            self.journal.append(step)


def attributes(run_id: str, user: str, agent: str, session: str) -> conventions.Attributes:
    known: conventions.Attributes = {conventions.RUN_ID: run_id, conventions.USER: user, conventions.AGENT: agent}
    return known | ({conventions.SESSION: session} if session else {})
