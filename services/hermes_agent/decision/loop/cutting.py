"""Which of a reply's calls are kept."""

from dataclasses import replace
from itertools import pairwise

from hermes_agent.decision.loop.steps import Proposed, Replied
from hermes_agent.decision.loop.toolset import Toolset

CALLS_PER_REPLY = 128


def admit(reply: Replied, toolset: Toolset, parallel_calls: str, *, final: bool) -> Replied:
    """The reply with each call under its tool's own name, and marked if it must not be made."""
    calls = [replace(call, tool=toolset.own_name(call.tool), effect=toolset.effect(call.tool)) for call in reply.calls]
    if calls and reply.finish_reason in ("length", "content_filter"):
        calls[-1] = replace(calls[-1], truncated=True)  # even if it parses: more arguments may have been coming
    kept = 0 if final else min(_kept(calls, parallel_calls), CALLS_PER_REPLY)
    return replace(reply, calls=(*calls[:kept], *(replace(call, cut=True) for call in calls[kept:])))


def _kept(calls: list[Proposed], parallel_calls: str) -> int:
    if parallel_calls == "none":
        return 1
    if parallel_calls == "safe":
        # A write that follows a read in one reply was written without the read's result, so it is a guess.
        # A tool that was not offered counts as a read: it may be one whose name is misspelt, or that policy hides.
        for position, (before, call) in enumerate(pairwise(calls), 1):
            if call.has_effect and not before.has_effect:
                return position
    return len(calls)
