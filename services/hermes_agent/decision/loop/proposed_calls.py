"""Decides which of the calls that a reply proposes are kept, and which of those are refused."""

from collections.abc import Sequence
from itertools import pairwise

from hermes_agent.decision.loop import planning, progress, questions, relevance
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Replied, ToolCall
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.mesh.copies import replace

CALLS_PER_REPLY = 128


def admit(reply: Replied, toolset: Toolset, state: RunState, history: Sequence[RunState] = ()) -> Replied:
    """Returns the reply with each call under its tool's own name, and marked if it must not be made."""
    tools = [toolset.find(call.tool) for call in reply.calls]
    calls = [
        replace(call, tool=tool.name, effect=tool.effect, tags=tool.tags, builtin=tool.builtin) if tool else call
        for call, tool in zip(reply.calls, tools, strict=True)
    ]
    if calls and reply.finish_reason in ("length", "content_filter"):
        calls[-1] = replace(calls[-1], truncated=True)  # Even if it parses, more arguments may have been coming.
    kept = 0 if reply.final else min(_number_to_keep(calls, state.started.agent.parallel_calls), CALLS_PER_REPLY)
    if state.started.agent.ask_user:
        calls, kept = questions.without_guesses(calls, kept)
    for at, call in enumerate(calls[:kept]):
        if refusal := (
            planning.refusal(state, call, calls[:at])
            or progress.refusal(state, call)
            or relevance.refusal(state, history, call, tools[at])
        ):
            calls[at] = replace(call, refusal=refusal)
    return replace(reply, calls=(*calls[:kept], *(replace(call, cut=True) for call in calls[kept:])))


def _number_to_keep(calls: list[ToolCall], parallel_calls: str) -> int:
    if parallel_calls == "none":
        return 1
    if parallel_calls == "safe":
        # A write that follows a read in one reply was written without the read's result, so it is a guess.
        # A tool that was not offered counts as a read: it may be one whose name is misspelt, or that policy hides.
        for position, (before, call) in enumerate(pairwise(calls), 1):
            if call.has_effect and not before.has_effect:
                return position
    return len(calls)
