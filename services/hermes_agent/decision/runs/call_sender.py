"""Sends a run's calls, and logs what becomes of them. No call is sent until its attempt is stored."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_agent.decision.loop import previews
from hermes_agent.decision.loop.calls import Call
from hermes_agent.decision.loop.steps import Attempted, NotRun, Observed, Step
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.decision.loop.waits import Deferred, TicketClosed
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs import call_requests, completions
from hermes_agent.decision.runs.asker import Asker
from hermes_agent.decision.runs.chats import record
from hermes_agent.decision.runs.connections import Connections
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.runs.interrupter import Interrupter
from hermes_agent.decision.runs.journal import Journal
from hermes_agent.decision.runs.outage import Outage
from hermes_agent.decision.runs.router_client import RouterClient, new_span_id
from hermes_agent.decision.runs.store import RunStore, history_locks, tickets
from hermes_agent.decision.runs.waiting_writes import WaitingWrites
from hermes_agent.mesh import workers
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.store import Statement, concealed, seals
from hermes_agent.store.ids import new_id
from hermes_wire import jsontext, tasks

if TYPE_CHECKING:
    from hermes_agent.decision.runs.runner import Runner

_STOPPED = "The run was stopped first."


class _Stopped(Exception):
    """The run was stopped while its call waited to be judged."""


class CallSender:
    """Makes one execution's tool calls. `toolset` gives the run's tools, or None if the run is stopped first."""

    def __init__(
        self,
        journal: Journal,
        runner: "Runner",
        interrupter: Interrupter,
        outage: Outage,
        *,
        store: RunStore,
        models: Models,
        router: RouterClient,
        definitions: Definitions,
        connections: Connections,
        toolset: Callable[[], Awaitable[Toolset | None]],
        asker: Callable[[], Awaitable[Asker]],
    ) -> None:
        self._journal, self._state, self._runner = journal, journal.state, runner
        self._interrupter, self._outage, self._toolset = interrupter, outage, toolset
        self._store, self._models, self._router, self._definitions = store, models, router, definitions
        self._asker, self._connections = asker, connections
        self._quota_held: dict[Call, str] = {}  # The attempt of each call that has waited for its rate limit.
        self._looked_at: dict[str, float] = {}  # When this execution last looked for each pending attempt's completion.

    async def make(self, calls: list[Call]) -> None:
        if (writes := WaitingWrites(self._journal, self._store.log)).could_repeat(calls[0]):
            toolset = await self._toolset()  # The tool's defaults count in the comparison.
            if refusal := await writes.refusal(calls[0], toolset):
                self._journal.append(calls[0].failure("denied", refusal))
                return
        for call in calls:
            self._journal.append(Attempted(**call.place, attempt=new_id(), span_id=new_span_id()))
        await self._journal.commit()
        self._outage.reason = ""
        if self._interrupter.is_stopped():  # That commit may have brought a signal from another process.
            for call in calls:
                self._journal.append(NotRun(**call.place, reason=_STOPPED))
        elif calls[0].proposal.has_effect:
            await self._call(calls[0])
        else:
            await self._interrupter.unless_stopped(lambda: self._read(calls))
        if self._outage.reason:
            await self._interrupter.unless_stopped(lambda: self._outage.back_off(self._outage.reason))

    async def settle(self, call: Call) -> None:
        """Asks what became of a call's attempt, and sends nothing again."""
        await self._journal.commit()
        began = time.monotonic()
        response = await self._router.settle(call_requests.request(self._state, call))
        await self.observe(call_requests.step(call, response), began, concealed.adding(response.concealed))

    def uncollected(self, now: float) -> Deferred | None:
        """A pending call whose completion has not been looked for, or not since its ticket expired.

        A completion that comes after a look makes the run due again, which is too late once the call has expired.
        """
        for call in self._state.open_calls:
            if isinstance(deferred := call.wait, Deferred):
                looked = self._looked_at.get(deferred.id)
                if looked is None or (deferred.has_expired(now) and not deferred.has_expired(looked)):
                    return deferred
        return None

    async def _read(self, calls: list[Call]) -> None:
        async def read(call: Call) -> None:
            await self._call(call)
            left.remove(call)
            if left:  # Watchers see it now, and not only when its siblings have ended.
                await self._journal.commit()

        left = set(calls)
        await tasks.all_of(map(read, calls))

    async def _call(self, call: Call) -> None:
        assert call.attempt
        request, began = await self._request(call), time.monotonic()
        request.ticket = self._store.tickets.issue(self._state.run_id, request.attempt)
        request.start_within = self._interrupter.seconds_left()
        if not call.proposal.has_effect:  # A call with an effect gets its whole timeout, so that its outcome is known.
            request.seconds_left = request.start_within + 1
        keep_history: Callable[[], Awaitable[str]] = self._journal.keep_history
        if call.proposal.has_effect and (await self._journal.root()).history_id:
            request.history_id, keep_history = "", self._lock_history  # The router says so if a rule reads it.
        try:
            response = await self._router.call(
                request, seal=self._seal, span_id=call.attempt.span_id, keep_history=keep_history
            )
        except _Stopped:
            if await self._seal(request.attempt):  # Otherwise the driver settles it.
                self._journal.append(NotRun(**call.place, reason=_STOPPED))
            return
        step: Step = call_requests.step(call, response, self._definitions.config.unknown_outcomes.roles, request.ticket)
        if response.HasField("connection") and isinstance(step, Observed):
            step = await self._connections.step(self._state, call, response.connection, step)
        if response.quota_held_by:
            self._quota_held[call] = response.quota_held_by
        elif isinstance(step, NotRun) and not step.renewed:
            self._outage.reason = step.reason
        await self.observe(step, began, concealed.adding(response.concealed))
        if response.tools_away:
            self._outage.announce(response.outcome.error)

    async def _seal(self, attempt: str) -> bool:
        return await self._journal.with_retries(lambda: seals.seal(self._store.database, attempt))

    async def _lock_history(self) -> str:
        """Waits for the session's other write that was judged by its history, so that this one's rules see it."""
        history_id, state = await self._journal.history_id(), self._state
        while holder := await history_locks.take(self._store.database, history_id, state.run_id, state.seq):
            if self._interrupter.is_stopped():
                raise _Stopped
            if self._runner.embedded:
                await self._runner.lease_keeper.claim_if_due(holder)
            await asyncio.sleep(history_locks.POLL_SECONDS)
        return history_id

    async def _request(self, call: Call) -> CallRequest:
        """The attempt's own commit has just said whether the user has unknown outcomes, so most calls read nothing."""
        state, root = self._state, await self._journal.root()
        request = call_requests.request(state, call, self._definitions.config.unknown_outcomes.roles)
        request.root_run_id = request.root_run_id or root.run_id
        request.quota_held_by = self._quota_held.pop(call, "")
        request.history_id = await self._journal.history_id()
        turns = (await self._asker()).history if state.started.session and not state.started.tool else ()
        request.nameable.CopyFrom(call_requests.nameable_files(state, turns, call.arguments))
        if call.proposal.effect == "write":
            outcomes, user = self._store.outcomes, state.started.user
            request.earlier_writes.extend(await outcomes.unsettled_writes(user, request.tool))
            if state.started.chat and not state.started.chat.is_deliberate:
                request.earlier_writes.extend(
                    await record.concurrent_writes(self._store.database, root.run_id, request.tool)
                )
            if state.unknown or self._journal.user_has_outcomes:
                request.earlier_writes.extend(await outcomes.earlier_writes(user, request.tool, root))
        return request

    async def collect(self, deferred: Deferred) -> None:
        """Ends a pending call with its completion, if any. Once its ticket has expired, no other can be stored.

        Until then, a stopped run does not wait for a store that fails.
        """
        now = time.time()
        if deferred.has_expired(now):
            outcome = await self._journal.with_retries(
                lambda: self._store.tickets.close(self._state.run_id, deferred.attempt)
            )
        else:
            if self._interrupter.is_stopped():
                self._looked_at[deferred.id] = now
            outcome = await self._store.tickets.untaken(deferred.attempt)
        if outcome:
            began, call = time.monotonic(), self._state.call(deferred)
            outcome = await completions.without_tokens(outcome, deferred)  # It may have come before the tool's answer.
            response = await self._router.receive(call_requests.completion(self._state, deferred, outcome))
            step = call_requests.step(call, response)
            assert isinstance(step, Observed)
            step = await self._with_preview(deferred.ending(step))
            self._journal.append(TicketClosed(attempt=deferred.attempt))
            alongside = [tickets.taking(deferred.attempt), *concealed.adding(response.concealed)]
            self._journal.append(step, time.monotonic() - began, alongside)
            await self._journal.commit()
        self._looked_at[deferred.id] = now

    async def observe(self, step: Step, began: float, alongside: Sequence[Statement] = ()) -> None:
        seconds = time.monotonic() - began
        self._journal.append(await self._with_preview(step) if isinstance(step, Observed) else step, seconds, alongside)

    async def _with_preview(self, step: Observed) -> Observed:
        """A large result gets its preview before it is stored, so that every later prompt shows it alike."""
        is_shown = not self._state.started.is_scripted
        if is_shown and (size := jsontext.size(step.result_json)) > previews.LEAST_WHOLE_BYTES:
            await self._models.find_window(self._state)
            whole = previews.whole_bytes(self._models.window(self._state))
            if size > whole:
                preview = await workers.by_size(size, previews.preview, step.result_json, whole)
                step = replace(step, preview_json=preview)
        return step
