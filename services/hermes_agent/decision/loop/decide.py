"""The loop: think, act, observe."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from hermes_agent.decision.loop import answers, estimates, progress, scripts
from hermes_agent.decision.loop.builtins import Delegate, Plan
from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.steps import Decided, Ended, Ending, Noted, Observed, Paused, Prepared, Step, ToolCall

READS_AT_ONCE = 32
REJECTED = "A person rejected this call, so it did not run."

_ENDINGS: dict[str, Ending] = {"cancel": "cancelled", "fail": "failed"}


@dataclass(frozen=True)
class Signal:
    """A wish from outside that the run stop."""

    kind: Literal["pause", "cancel", "fail"]
    by: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Prepare:
    """Wait for the session's turn, and fetch the tools and the history."""


@dataclass(frozen=True)
class Ask:
    """Ask the model. The final request offers no tools."""

    final: bool


@dataclass(frozen=True)
class MakeCalls:
    """Make these calls of the last reply, all at once."""

    round: Round
    positions: list[int]


@dataclass(frozen=True)
class Serve:
    """Answer this call of a built-in tool."""

    round: Round
    position: int


@dataclass(frozen=True)
class AwaitChildren:
    """Have a child at work on each of these calls, and wait for them."""

    round: Round
    positions: list[int]


@dataclass(frozen=True)
class StopChildren:
    round: Round
    signal: Signal


@dataclass(frozen=True)
class Record:
    """Append these steps, which need no I/O."""

    steps: list[Step]


@dataclass(frozen=True)
class Settle:
    """Find out what became of this write, which may have been sent."""

    round: Round
    position: int


@dataclass(frozen=True)
class Rest:
    """Let go of the run: it has ended, or waits for a person."""


Action = Prepare | Ask | MakeCalls | Serve | AwaitChildren | StopChildren | Settle | Record | Rest


def next_action(
    state: RunState, seconds_left: float, now: float = 0, signal: Signal | None = None, trouble: str = ""
) -> Action:
    """`trouble` is what the run has been waiting for, if part of the mesh is away."""
    if state.ended:
        return Rest()
    last = state.rounds[-1] if state.rounds else None
    # Nothing, not even a cancel, comes before learning what a write did.
    if last and (doubtful := [at for at in last.attempts if last.reply.calls[at].effect == "write"]):
        return Settle(last, doubtful[0])
    if last and (refused := [at for at in last.open if at in last.refusals]):
        return Record([_denial(last, position) for position in refused])
    if last and (stopping := _stop_children(state, last, signal, seconds_left)):
        return stopping
    if signal and signal.kind != "pause":
        by = f" by {signal.by}" if signal.by else ""
        return Record(stop(state, _ENDINGS[signal.kind], signal.reason or f"The run was cancelled{by}."))
    if expired := [each for each in state.asked if each.expires_at is not None and each.expires_at <= now]:
        return Record([Decided(approval_id=each.approval_id, verdict="expired") for each in expired])
    if state.paused:
        return Rest()
    if state.asked:
        return Record([Paused()])
    if last and not last.kept and not last.told:
        return Record([answers.conclude(state, last)])
    if last and state.started.is_scripted and not last.open and (ending := scripts.conclusion(state)):
        return Record(ending if state.prepared else [Prepared(tools_digest=""), *ending])
    if signal:
        return Record([Paused(requested=True, by=signal.by)])
    if seconds_left <= 0:
        error = f"The run passed its timeout of {state.started.agent.timeout:g} s. {trouble}"
        return Record(stop(state, "timeout", error.rstrip()))
    if state.prepared is None:
        return Prepare()
    if last and last.open:
        return AwaitChildren(last, last.open) if state.started.team else _next_calls(last)
    if state.started.is_scripted:
        return Ask(final=False)
    if finding := progress.review(state) or _budget_spent(state):
        return Record([finding])
    return Ask(
        final=state.is_mending_answer or "budget" in state.noted or _steps_taken(state) >= state.started.agent.max_steps
    )


def stop(state: RunState, ending: Ending, error: str) -> list[Step]:
    """End a run early."""
    return [*in_doubt(state, "The run ended"), Ended(state=ending, error=error)]


def in_doubt(state: RunState, event: str) -> list[Step]:
    """The steps that give up on learning what became of the effects that are under way."""
    doubt = f"{event} while this call was under way. It may or may not have happened."
    return [
        Observed(reply_seq=round_.seq, position=position, status="outcome_unknown", error=doubt)
        for round_ in state.rounds[-1:]
        for position in round_.attempts
        if round_.reply.calls[position].has_effect
    ]


def _stop_children(state: RunState, last: Round, signal: Signal | None, seconds_left: float) -> StopChildren | None:
    """A run neither ends nor pauses while a child of its own is at work."""
    is_late = seconds_left <= 0 and not state.paused
    if (is_late or (signal and signal.kind != "pause")) and state.awaited:
        return StopChildren(last, Signal("cancel", signal.by if signal else ""))
    at_work = any(position not in last.returned for position in last.open_children)
    return StopChildren(last, signal) if signal and at_work and not state.paused else None


def _denial(round_: Round, position: int) -> Observed:
    refusal = round_.refusals[position]
    if refusal.verdict == "expired":
        error = "Nobody approved this call in time, so it did not run."
    else:
        error = REJECTED + (f" Their reason: {refusal.reason}" if refusal.reason else "")
    return Observed(reply_seq=round_.seq, position=position, status="denied", error=error)


def _next_calls(round_: Round) -> Action:
    """Reads next to each other run at once. Any other call runs alone, after those before it have ended."""
    calls, (first, *_) = round_.reply.calls, round_.open
    if calls[first].truncated:
        error = "The reply reached max_tokens in the middle of this call, so it did not run. Send a shorter call."
        if round_.reply.finish_reason == "content_filter":
            error = "The provider's content filter stopped the reply in the middle of this call, so it did not run."
        return Record([Observed(reply_seq=round_.seq, position=first, status="invalid_arguments", error=error)])
    if refusal := calls[first].refusal:
        return Record([Observed(reply_seq=round_.seq, position=first, status="denied", error=refusal)])
    if calls[first].is_builtin(Delegate.name):
        return AwaitChildren(round_, [first])
    if calls[first].builtin:
        return Serve(round_, first)
    reads = takewhile(lambda at: _is_plain_read(calls[at]), round_.open)
    return MakeCalls(round_, list(reads)[:READS_AT_ONCE] or [first])


def _is_plain_read(call: ToolCall) -> bool:
    return not (call.has_effect or call.truncated or call.refusal or call.builtin)


def _steps_taken(state: RunState) -> int:
    """A plan that was accepted is no step, and nor is an answer that was sent back."""
    return sum(
        any(
            not (round_.reply.calls[at].is_builtin(Plan.name) and seen.status == "ok")
            for at, seen in round_.observations.items()
        )
        for round_ in state.rounds
    )


def _budget_spent(state: RunState) -> Noted | None:
    """When one more step would leave too little for the request that asks for the answer."""
    budget = state.started.agent.token_budget
    if budget is None or not state.rounds or "budget" in state.noted:
        return None
    last = state.rounds[-1]
    shown = (each.preview_json or each.result_json or each.error for each in last.observations.values())
    results = estimates.tokens("".join(shown).encode())
    request = (last.reply.input_tokens or last.reply.estimate) + 2 * last.reply.output_tokens + results
    if state.spent + 2 * request <= budget:
        return None
    return Noted(kind="budget", text=f"{state.spent:,} of {budget:,} tokens are used, so the model must answer now.")
