"""The loop: think, act, observe."""

from dataclasses import dataclass
from itertools import takewhile

from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.steps import Ended, Ending, Observed, Step

READS_AT_ONCE = 32


@dataclass(frozen=True)
class Prepare:
    """Fetch the tools and the session's history."""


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


Action = Prepare | Ask | MakeCalls | Record


def next_action(state: RunState, seconds_left: float) -> Action:
    """For a run that has not ended."""
    last = state.rounds[-1] if state.rounds else None
    if last and not last.kept:
        return Record([_conclude(state, last)])
    if seconds_left <= 0:
        return Record(stop(state, "timeout", f"The run passed its timeout of {state.started.agent.timeout:g} s."))
    if state.prepared is None:
        return Prepare()
    if last and last.open:
        return _next_calls(last)
    return Ask(final=len(state.rounds) >= state.started.agent.max_steps)


def stop(state: RunState, ending: Ending, error: str) -> list[Step]:
    """End a run early. A write that was sent and has no outcome is recorded as just that."""
    doubt = "The run ended while this call was under way. It may or may not have happened."
    in_doubt: list[Step] = [
        Observed(reply_seq=round_.seq, position=position, status="outcome_unknown", error=doubt)
        for round_ in state.rounds[-1:]
        for position in round_.open
        if position in round_.attempts
    ]
    return [*in_doubt, Ended(state=ending, error=error)]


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
