"""The runs that a run delegates to. A child's id is in its parent's log before it exists, so it is started once."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import Protocol

from hermes_agent.decision.loop import scripts, summaries
from hermes_agent.decision.loop.builtins import Delegate
from hermes_agent.decision.loop.decide import Signal
from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.steps import (
    ChildReturned,
    Delegated,
    Observed,
    Paused,
    Resumed,
    Retried,
    RolesChanged,
    Started,
    Step,
)
from hermes_agent.decision.runs import approvals
from hermes_agent.decision.runs.appending import RequestKey
from hermes_agent.decision.runs.definitions import Definitions, Identity, NotAllowed, Undefined
from hermes_agent.decision.runs.journal import Journal, LeaseLost
from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.store import Conflict, Statement
from hermes_agent.store.ids import new_id
from hermes_wire import jsontext, limits, tracing

POLL_SECONDS = 0.05
LEDGER_TOKENS = 300
STEP_INPUT_BYTES = limits.MIB


class Runs(Protocol):
    """What a parent asks of the runner."""

    async def start(
        self,
        started: Started,
        request: RequestKey,
        parent: tracing.Carrier,
        *,
        run_id: str,
        alongside: Sequence[Statement],
    ) -> RunState: ...
    async def continue_with(
        self, state: RunState, steps: Sequence[Step], *, alongside: Sequence[Statement]
    ) -> RunState | None: ...
    async def signal(self, run_id: str, signal: Signal) -> None: ...
    async def claim_if_due(self, run_id: str) -> None: ...
    def follow(self, state: RunState) -> AsyncIterator[object]: ...


class StepFailed(Exception):
    """A team's step has failed. Its call stays open, so that a retry of the team goes on with that very run."""


class Children:
    """`observe` appends a call's outcome, given when the call began."""

    def __init__(
        self,
        journal: Journal,
        runs: Runs,
        definitions: Definitions,
        step_log: StepLog,
        observe: Callable[[Observed, float], Awaitable[None]],
    ) -> None:
        self._journal, self._state, self._observe = journal, journal.state, observe
        self._runs, self._definitions, self._step_log = runs, definitions, step_log

    async def start(self, round_: Round, positions: list[int]) -> None:
        """Or let them go on, if this run had paused them or has been retried. Raises StepFailed, and starts none."""
        known = await self._states(round_)
        new = {at: self._define(round_, at, share=len(positions)) for at in positions if at not in known}
        for at, child in known.items():
            if at in round_.to_retry or round_.returned.get(at) == "paused":
                await self._revive(child, retry=at in round_.to_retry)
                self._journal.append(Delegated(reply_seq=round_.seq, position=at, run_id=child.run_id))
        for at, started in new.items():
            if isinstance(started, Observed):
                self._journal.append(started)
            else:
                await self._start(round_, at, started)
        await self._journal.commit()

    async def wait(self, round_: Round) -> None:
        """Until each has ended or paused. This run then pauses with those that have. Raises StepFailed."""
        children = await self._at_rest(round_, ended=False)
        for at, child in children.items():
            if set(child.started.roles) < set(self._state.started.roles):  # The user has shown it a newer token.
                self._journal.append(RolesChanged(roles=child.started.roles))
            if child.ended:
                self._journal.append(_returned(round_, at, child))
            if child.name == "succeeded" or (child.ended and not self._state.started.team):
                await self._observe(_observed(round_, at, child), time.monotonic() - child.worked)
        if paused := [child for child in children.values() if child.paused]:
            self._journal.append(Paused(on_children=tuple(a for child in paused for a in approvals.of_run(child))))
            return
        for child in (children[at] for at in round_.open_children if at in children):
            assert child.ended
            step = f"The step of `{child.started.agent.name}` (run {child.run_id})"
            raise StepFailed(f"{step} ended as {child.name}. {child.ended.error}")

    async def stop(self, round_: Round, signal: Signal) -> None:
        """Passes a pause or a cancel on, and waits, so that their writes under way have their outcomes."""
        for at in round_.open_children:
            await self._runs.signal(round_.children[at], signal)
        children = await self._at_rest(round_, ended=signal.kind != "pause")
        for at in round_.open_children:
            never = ChildReturned(reply_seq=round_.seq, position=at, state="cancelled")
            self._journal.append(_returned(round_, at, children[at]) if at in children else never)
            if (child := children.get(at)) and child.name == "succeeded":
                await self._observe(_observed(round_, at, child), time.monotonic() - child.worked)

    async def _start(self, round_: Round, at: int, started: Started) -> None:
        run_id = round_.children.get(at) or new_id()
        self._journal.append(Delegated(reply_seq=round_.seq, position=at, run_id=run_id))
        await self._journal.commit()
        try:
            await self._runs.start(started, RequestKey(), tracing.carrier(), run_id=run_id, alongside=[self._fence()])
        except Conflict:
            if await self._step_log.state(run_id) is None:
                raise LeaseLost from None

    def _fence(self) -> Statement:
        """A process that has lost this run sets no child going."""
        held, lease = "UPDATE runs SET epoch = epoch WHERE run_id = ? AND epoch = ? RETURNING 1", self._journal.lease
        return Statement(held, (lease.run_id, lease.epoch), required=True)

    def _define(self, round_: Round, at: int, share: int) -> Started | Observed:
        """The child's first step, or why there is no child."""
        try:
            return self._child(*self._assignment(round_, at), share)
        except (ValueError, Undefined, NotAllowed) as error:
            if self._state.started.team:
                raise StepFailed(str(error)) from None
            status = "denied" if isinstance(error, NotAllowed) else "invalid_arguments"
            return Observed(reply_seq=round_.seq, position=at, status=status, error=str(error))

    def _assignment(self, round_: Round, at: int) -> tuple[str, str]:
        own = self._state.started
        if own.team:
            agent, task = scripts.assignment(self._state, at)
            if (size := jsontext.size(task)) > STEP_INPUT_BYTES:
                raise ValueError(f"`{agent}` would get {size:,} bytes of input. The limit is {STEP_INPUT_BYTES:,}.")
            return agent, task
        if (asked := Delegate.parse(round_.reply.calls[at].arguments)).agent not in own.agent.delegates:
            raise ValueError(f"`agent` must be one of {', '.join(own.agent.delegates)}.")
        if self._state.descendants >= own.runs_left:
            raise NotAllowed("This task has been delegated as often as it may be. Do the rest yourself, or answer.")
        return asked.agent, asked.task

    def _child(self, agent: str, task: str, share: int) -> Started:
        """It has the same user, and no more budget than is left."""
        state, own = self._state, self._state.started
        child = self._definitions.agent_run(agent, Identity(own.user, own.roles, own.actor, own.address), task)
        left = own.agent.token_budget and max(1, (own.agent.token_budget - state.spent) // share)
        return replace(
            child,
            agent=replace(child.agent, token_budget=min(filter(None, [left, child.agent.token_budget]), default=None)),
            context_json=own.context_json,
            timezone=own.timezone,
            due=own.due,
            parent=state.run_id,
            depth=own.depth + (not own.team),
            runs_left=own.runs_left if own.team else own.runs_left - state.descendants - 1,
            crashed=deepcopy(state.crashed),
            restored=state.restored,
            by_oidc=own.by_oidc,
        )

    async def _revive(self, child: RunState, *, retry: bool) -> None:
        retried, roles = Retried(crashed=deepcopy(self._state.crashed)), self._state.started.roles
        changed: list[Step] = [RolesChanged(roles=roles)] if roles != child.started.roles else []
        while (retry and child.ended and child.name != "succeeded") or (child.paused and child.paused.requested):
            if await self._runs.continue_with(
                child, [*changed, retried if child.ended else Resumed()], alongside=[self._fence()]
            ):
                return
            await asyncio.sleep(POLL_SECONDS)
            child = await self._step_log.state(child.run_id) or child

    async def _states(self, round_: Round) -> dict[int, RunState]:
        """Of the open calls' children, if they have been started."""
        return {at: child for at in round_.open_children if (child := await self._step_log.state(round_.children[at]))}

    async def _at_rest(self, round_: Round, *, ended: bool) -> dict[int, RunState]:
        """Looks again until nothing has moved, since one may go on while another is awaited."""
        children = await self._states(round_)
        while True:
            seen = [child.seq for child in children.values()]
            following = [asyncio.create_task(self._follow(child)) for child in children.values()]
            try:
                await asyncio.gather(*following)
            finally:
                for task in following:
                    task.cancel()
            unmoved = len(children) == 1 or seen == [child.seq for child in children.values()]
            if all(child.ended for child in children.values()) or (unmoved and not ended):
                return children
            await asyncio.sleep(POLL_SECONDS)

    async def _follow(self, child: RunState) -> None:
        await self._runs.claim_if_due(child.run_id)
        async for _ in self._runs.follow(child):
            pass


def _returned(round_: Round, at: int, child: RunState) -> ChildReturned:
    return ChildReturned(
        reply_seq=round_.seq,
        position=at,
        state=child.name,
        problems=child.problems,
        crashed=child.own_crashes,
        runs=child.descendants + 1,
        spent=child.spent,
        input_tokens=child.input_tokens,
        output_tokens=child.output_tokens,
        cost=child.cost,
    )


def _observed(round_: Round, at: int, child: RunState) -> Observed:
    ended = child.ended
    assert ended
    if ended.state == "succeeded":
        result = ended.output_json or jsontext.dump(ended.answer)
        return Observed(reply_seq=round_.seq, position=at, status="ok", result_json=result)
    done = summaries.call_list([(child, child.rounds)], LEDGER_TOKENS, refs=False)
    error = f"The agent's run ended as {ended.state}. {ended.error[:600]}\n{done}".strip()
    return Observed(reply_seq=round_.seq, position=at, status="error", error=error)
