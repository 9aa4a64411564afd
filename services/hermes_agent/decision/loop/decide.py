"""The loop: think, act, observe."""

from dataclasses import dataclass
from itertools import takewhile
from typing import Literal

from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.steps import Decided, Ended, Ending, Observed, Paused, Step

READS_AT_ONCE = 32

_ENDINGS: dict[str, Ending] = {"cancel": "cancelled", "fail": "failed", "timeout": "timeout"}


@dataclass(frozen=True)
class Signal:
    """A wish from outside that the run stop."""

    kind: Literal["pause", "cancel", "fail", "timeout"]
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


Action = Prepare | Ask | MakeCalls | Settle | Record | Rest


def next_action(state: RunState, seconds_left: float, now: float = 0, signal: Signal | None = None) -> Action:
    if state.ended:
        return Rest()
    last = state.rounds[-1] if state.rounds else None
    # Nothing, not even a cancel, comes before learning what a write did.
    if last and (doubtful := [at for at in last.attempts if last.reply.calls[at].effect == "write"]):
        return Settle(last, doubtful[0])
    if last and (refused := [at for at in last.open if at in last.refusals]):
        return Record([_denial(last, position) for position in refused])
    if signal and signal.kind != "pause":
        by = f" by {signal.by}" if signal.by else ""
        return Record(stop(state, _ENDINGS[signal.kind], signal.reason or f"The run was cancelled{by}."))
    if expired := [each for each in state.asked if each.expires_at is not None and each.expires_at <= now]:
        return Record([Decided(approval_id=each.approval_id, verdict="expired") for each in expired])
    if state.paused:
        return Rest()
    if state.asked:
        return Record([Paused()])
    if last and not last.kept:
        return Record([_conclude(state, last)])
    if signal:
        return Record([Paused(requested=True, by=signal.by)])
    if seconds_left <= 0:
        return Record(stop(state, "timeout", f"The run passed its timeout of {state.started.agent.timeout:g} s."))
    if state.prepared is None:
        return Prepare()
    if last and last.open:
        return _next_calls(last)
    return Ask(final=len(state.rounds) >= state.started.agent.max_steps)


def stop(state: RunState, ending: Ending, error: str) -> list[Step]:
    """End a run early. An effect that was sent and has no outcome is recorded as just that."""
    doubt = "The run ended while this call was under way. It may or may not have happened."
    in_doubt: list[Step] = [
        Observed(reply_seq=round_.seq, position=position, status="outcome_unknown", error=doubt)
        for round_ in state.rounds[-1:]
        for position in round_.attempts
        if round_.reply.calls[position].has_effect
    ]
    return [*in_doubt, Ended(state=ending, error=error)]


def _denial(round_: Round, position: int) -> Observed:
    refusal = round_.refusals[position]
    if refusal.verdict == "expired":
        error = "Nobody approved this call in time, so it did not run."
    else:
        error = "A person rejected this call, so it did not run." + (
            f" Their reason: {refusal.reason}" if refusal.reason else ""
        )
    return Observed(reply_seq=round_.seq, position=position, status="denied", error=error)


def _next_calls(round_: Round) -> Action:
    """Reads next to each other run at once. Any other call runs alone, after those before it have ended."""
    calls, (first, *_) = round_.reply.calls, round_.open
    if calls[first].truncated:
        error = "The reply reached max_tokens in the middle of this call, so it did not run. Send a shorter call."
        if round_.reply.finish_reason == "content_filter":
            error = "The provider's content filter stopped the reply in the middle of this call, so it did not run."
        return Record([Observed(reply_seq=round_.seq, position=first, status="invalid_arguments", error=error)])
    reads = takewhile(lambda at: not (calls[at].has_effect or calls[at].truncated), round_.open)
    return MakeCalls(round_, list(reads)[:READS_AT_ONCE] or [first])


def _conclude(state: RunState, last: Round) -> Ended:
    reply, agent = last.reply, state.started.agent
    if reply.finish_reason == "length":
        error = (
            f"The answer was cut off at max_tokens. Raise `max_tokens` of model `{agent.model}`, or its context size."
        )
        return Ended(state="failed", answer=reply.text or None, error=error)
    if reply.finish_reason == "content_filter":
        return Ended(
            state="failed", answer=reply.text or None, error="The provider's content filter stopped the reply."
        )
    if reply.calls and not reply.text.strip():
        return Ended(state="failed", error=f"The model gave no answer within max_steps ({agent.max_steps}).")
    return Ended(state="succeeded", answer=reply.text)
