"""The agent loop, as a pure function from a run's state to its next action."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from hermes_agent.decision.loop import answers, estimates, progress, scripts, waiting
from hermes_agent.decision.loop.builtins import Delegate, Plan
from hermes_agent.decision.loop.calls import Call, Proposed, Sent
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Ended, Ending, Noted, Prepared, Step, ToolCall
from hermes_agent.decision.loop.waits import Deferred, Paused

READS_AT_ONCE = 32

_ENDINGS: dict[str, Ending] = {"cancel": "cancelled", "fail": "failed"}


@dataclass(frozen=True)
class Signal:
    """A request to pause, cancel or fail a run."""

    kind: Literal["pause", "cancel", "fail"]
    by: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Prepare:
    """Wait for the session's turn, and fetch the tools and the history."""


@dataclass(frozen=True)
class Ask:
    """Ask the model. The final request allows no calls."""

    final: bool


@dataclass(frozen=True)
class MakeCalls:
    """Make these calls of the last reply, all at once."""

    calls: list[Call]


@dataclass(frozen=True)
class AnswerBuiltin:
    """Answer this call of a built-in tool."""

    call: Call


@dataclass(frozen=True)
class AwaitChildren:
    """Have a child run work on each of these calls, and wait for them."""

    calls: list[Call]


@dataclass(frozen=True)
class StopChildren:
    """Pass the signal on to the children, and wait until they have stopped."""

    signal: Signal


@dataclass(frozen=True)
class Record:
    """Append these steps, which need no I/O."""

    steps: list[Step]


@dataclass(frozen=True)
class Settle:
    """Find out what became of this write, which may have been sent."""

    call: Call


@dataclass(frozen=True)
class Collect:
    """Look for the completion of this pending call. The driver does so before all else, and before an expiry."""

    deferred: Deferred


@dataclass(frozen=True)
class Release:
    """Release the run's lease: it has ended, or is paused."""


Action = Prepare | Ask | MakeCalls | AnswerBuiltin | AwaitChildren | StopChildren | Settle | Collect | Record | Release


def next_action(
    state: RunState, seconds_left: float, now: float = 0, signal: Signal | None = None, outage: str = ""
) -> Action:
    """The first of these that applies. `outage` says what the run is waiting for, if part of the mesh is away."""
    if state.ended:
        return Release()
    return (
        _close_calls(state)
        or _stop_children(state, signal, seconds_left)
        or _cancel_or_fail(state, signal)
        or _wait(state, now)
        or _conclude(state)
        or _pause_or_time_out(state, signal, seconds_left, outage)
        or _work(state)
    )


def is_unchecked(state: RunState) -> bool:
    """Whether the reply under way may be rejected. A last one is, if it is a call written as text."""
    return answers.may_be_rejected(state) or bool(state.rounds and _work(state) == Ask(final=True))


def stop(state: RunState, ending: Ending, error: str) -> list[Step]:
    """The steps that end a run early."""
    return [*in_doubt(state, "The run ended"), Ended(state=ending, error=error)]


def in_doubt(state: RunState, event: str) -> list[Step]:
    """The steps that give up on learning what became of the calls with an effect that are under way or pending."""
    doubt = f"{event} while this call was under way. It may or may not have happened."
    sent = (each for each in state.open_calls if each.attempt or each.deferred)
    return [each.failure("outcome_unknown", doubt) for each in sent if each.proposal.has_effect]


def _close_calls(state: RunState) -> Action | None:
    """Nothing, not even a cancel, comes before learning what a write did, or recording an outcome that is known."""
    known: list[Step] = []
    for call in state.open_calls:
        match call.state:
            case Sent() if call.proposal.effect == "write":
                return Settle(call)
            case Proposed(outcome) if outcome:
                known.append(outcome)
    return Record(known) if known else None


def _stop_children(state: RunState, signal: Signal | None, seconds_left: float) -> Action | None:
    """A run neither ends nor pauses while a child of its own is running."""
    is_late = seconds_left <= 0 and not state.paused
    if (is_late or (signal and signal.kind != "pause")) and state.awaited:
        return StopChildren(Signal("cancel", signal.by if signal else ""))
    if signal and not state.paused and any(child.state == "running" for child in state.children.values()):
        return StopChildren(signal)
    return None


def _cancel_or_fail(state: RunState, signal: Signal | None) -> Action | None:
    if signal is None or signal.kind == "pause":
        return None
    by = f" by {signal.by}" if signal.by else ""
    return Record(stop(state, _ENDINGS[signal.kind], signal.reason or f"The run was cancelled{by}."))


def _wait(state: RunState, now: float) -> Action | None:
    """A run is paused for as long as any of its requests has neither a response nor expired."""
    requests = state.wait_requests
    if expired := [each for each in requests if each.has_expired(now)]:
        return Record([each.expiry() for each in expired])
    if state.paused:
        return Release()
    return Record([Paused()]) if requests else None


def _conclude(state: RunState) -> Action | None:
    """Ends a run that has its answer, or sends the answer back to the model."""
    if not state.rounds:
        return None
    if not (last := state.rounds[-1]).calls and not last.feedback:
        return Record([answers.conclude(state, last)])
    if state.started.is_scripted and not state.open_calls and (ending := scripts.conclusion(state)):
        return Record(ending if state.prepared else [Prepared(tools_digest=""), *ending])
    return None


def _pause_or_time_out(state: RunState, signal: Signal | None, seconds_left: float, outage: str) -> Action | None:
    if signal:
        return Record([Paused(requested=True, by=signal.by)])
    if seconds_left <= 0:
        error = f"The run passed its timeout of {state.started.agent.timeout:g} s. {outage}"
        return Record(stop(state, "timeout", error.rstrip()))
    return None


def _work(state: RunState) -> Action:
    if state.needs_turn:
        return Prepare()
    if overtaken := waiting.overtaken(state):
        return Record(overtaken)
    if calls := state.open_calls:
        return AwaitChildren(calls) if state.started.team else _next_calls(calls, state.rounds[-1].reply.finish_reason)
    if state.started.is_scripted:
        return Ask(final=False)
    if finding := progress.review(state) or _budget_spent(state):
        return Record([finding])
    return Ask(
        final=state.is_correcting_answer
        or "budget" in state.noted
        or (len(state.rounds) >= (most := state.started.agent.max_steps) and _steps_taken(state) >= most)
    )


def _next_calls(calls: list[Call], finish_reason: str) -> Action:
    """Reads next to each other run at once. Any other call runs alone, after those before it have ended."""
    first, proposal = calls[0], calls[0].proposal
    if proposal.truncated:
        error = "The reply reached max_tokens in the middle of this call, so it did not run. Send a shorter call."
        if finish_reason == "content_filter":
            error = "The provider's content filter stopped the reply in the middle of this call, so it did not run."
        return Record([first.failure("invalid_arguments", error)])
    if proposal.refusal:
        return Record([first.failure("denied", proposal.refusal)])
    if proposal.is_builtin(Delegate.name):
        return AwaitChildren([first])
    if proposal.builtin:
        return AnswerBuiltin(first)
    reads = takewhile(lambda call: _is_plain_read(call.proposal), calls)
    return MakeCalls(list(reads)[:READS_AT_ONCE] or [first])


def _is_plain_read(call: ToolCall) -> bool:
    return not (call.has_effect or call.truncated or call.refusal or call.builtin)


def _steps_taken(state: RunState) -> int:
    """The rounds that count towards `max_steps`: not a plan that was accepted, nor an answer that was sent back."""
    return sum(
        any(not (call.proposal.is_builtin(Plan.name) and seen.status == "ok") for call, seen in round_.results)
        for round_ in state.rounds
    )


def _budget_spent(state: RunState) -> Noted | None:
    """A notice, once one more step would leave too few tokens for the request that asks for the answer."""
    budget = state.started.agent.token_budget
    if budget is None or not state.rounds or "budget" in state.noted:
        return None
    last = state.rounds[-1]
    shown = (each.preview_json or each.result_json or each.error for _, each in last.results)
    results = estimates.tokens("".join(shown).encode())
    request = (last.reply.input_tokens or last.reply.estimate) + 2 * last.reply.output_tokens + results
    if state.spent + 2 * request <= budget:
        return None
    return Noted(kind="budget", text=f"{state.spent:,} of {budget:,} tokens are used, so the model must answer now.")
