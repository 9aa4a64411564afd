"""Notices a model that goes round in circles, or keeps making a call that fails."""

import re
import string
from contextlib import suppress
from itertools import islice
from typing import Any

from hermes_agent.decision.loop.calls import Call
from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.steps import Ended, Feedback, Observed, ToolCall
from hermes_agent.decision.loop.words import UNSPACED
from hermes_wire import jsontext

CALLS_COMPARED = 40
TRIES = 3
EXTRA_WORDS = 2
COMPARED_CHARACTERS = 2000  # Longer arguments are alike only if their text is the same.

WARNING = (
    "You are repeating calls that gave the same result before. Do something else, or answer with what you have. "
    "One more such step ends the run."
)
_PUNCTUATION = string.punctuation + "，。！？、；：“”"
_WORD = re.compile(rf"[{UNSPACED}]|[^\s{UNSPACED}]+")


def review(state: RunState) -> Feedback | Ended | None:
    """Warns a model, and then ends its run, if its calls are stale: ones like them ended the same way before."""
    threshold = state.started.agent.no_progress_threshold
    if not threshold or not state.tried or (last := state.tried[-1]).feedback:
        return None
    stale, warned = 0, False
    for back, round_ in enumerate(reversed(state.tried)):
        if not _is_stale(round_, state, back + 1):
            break
        stale += len(round_.calls)
        if warned := any(each.kind == "no_progress" for each in round_.feedback):
            break
    if warned:
        tools = "`, `".join(dict.fromkeys(call.proposal.tool[:128] for call in last.calls))
        return Ended(state="failed", error=f"The run made no progress: after a warning, the model repeated `{tools}`.")
    return Feedback(kind="no_progress", text=WARNING) if stale and stale + 1 >= threshold else None


def refusal(state: RunState, call: ToolCall) -> str:
    """Why a call is not made, if the very same call has failed too often. Any change to it may be the fix.

    An unknown outcome is no such failure, since only a person lets that be tried again. Nor is another rule's refusal.
    """
    failures = 0
    for earlier in _before(state, 0) if state.problems else ():
        status, proposal = earlier.observed and earlier.observed.status, earlier.proposal
        if status == "ok" and proposal.has_effect:
            break  # That call may have removed the cause.
        if status != "outcome_unknown" and not proposal.refusal and _same(proposal, call):
            if status == "ok":
                break
            if (failures := failures + 1) == TRIES:
                return f"This call has failed {TRIES} times, so it was not made again. Change it, or say what failed."
    return ""


def _is_stale(round_: Round, state: RunState, skipped: int) -> bool:
    results, before = round_.results, _before(state, skipped)
    return bool(results) and all(
        any(
            earlier.proposal.tool == call.proposal.tool
            and _same_ending(earlier.observed, observed)
            and _alike(earlier.proposal, call.proposal)
            for earlier in before
        )
        for call, observed in results
    )


def _before(state: RunState, skipped: int) -> list[Call]:
    """The last calls that have ended, newest first, without those of the last `skipped` rounds."""
    rounds = islice(reversed(state.tried), skipped, None)
    ended = (call for round_ in rounds for call in reversed(round_.calls) if call.done_seq)
    return list(islice(ended, CALLS_COMPARED))


def _same_ending(one: Observed | None, other: Observed) -> bool:
    """Errors' texts differ by a time or a request id, and still tell nothing new."""
    return one is not None and (one.status == "ok") == (other.status == "ok") and one.result_json == other.result_json


def _same(one: ToolCall, other: ToolCall) -> bool:
    return one.tool == other.tool and _arguments(one) == _arguments(other)


def _alike(one: ToolCall, other: ToolCall) -> bool:
    return _near(_arguments(one), _arguments(other), 0 if one.has_effect else EXTRA_WORDS)


def _arguments(call: ToolCall) -> object:
    """The parsed arguments. If they are long or malformed, their text in a tuple, which is compared whole."""
    with suppress(ValueError):
        if len(call.arguments) <= COMPARED_CHARACTERS:
            return jsontext.parse_object(call.arguments)
    return (call.arguments,)


def _near(one: Any, other: Any, extra_words: int) -> bool:
    """Whether two values ask the same thing. A changed word or number asks something else; an added word does not."""
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_near(one.get(key), other.get(key), extra_words) for key in one.keys() | other.keys())
    if not (isinstance(one, str) and isinstance(other, str)):
        return bool(one == other)
    fewer, more = sorted((_words(one), _words(other)), key=len)
    rest = iter(more)
    added = set(more) - set(fewer)
    within = all(word in rest for word in fewer) and len(more) - len(fewer) <= extra_words * bool(fewer)
    return within and not any(character.isnumeric() for word in added for character in word)


def _words(text: str) -> list[str]:
    """In a script without spaces, each character counts as a word."""
    written = _WORD.findall(text.casefold())
    bare = (word if any(map(str.isdigit, word)) else word.strip(_PUNCTUATION) for word in written)
    return [word for word in bare if word] or text.split()
