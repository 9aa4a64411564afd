"""With `check_relevance`, a call must share a word with what was asked. It catches strays; policy is what forbids."""

from collections.abc import Sequence

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import ToolCall
from hermes_agent.decision.loop.toolset import OfferedTool
from hermes_agent.decision.loop.words import terms

READ_CHARACTERS = 20_000

_SAY_NOTHING = frozenset(terms("get set list make use give return tool value data true false null"))


def refusal(state: RunState, history: Sequence[RunState], call: ToolCall, tool: OfferedTool | None) -> str:
    """Results and the plan do not count as asked for, since a page that a tool fetched could have put words there."""
    if not state.started.agent.check_relevance or tool is None or tool.builtin:
        return ""
    started = state.started
    asked = [started.input, *started.suggested_steps, started.agent.instructions, started.context_json]
    asked += [earlier.started.input for earlier in history[-3:]]
    if _telling(tool.name, tool.description, call.arguments) & _telling(*asked):
        return ""
    return "This call seems unrelated to the task, so it was not made. Keep to the task."


def _telling(*texts: str) -> set[str]:
    return {term for text in texts for term in terms(text[:READ_CHARACTERS]) if len(term) > 1} - _SAY_NOTHING
