"""An agent with `plan: true` must make a plan before any other call, and may revise it a few times."""

from hermes_agent.decision.loop.builtins import Plan
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import ToolCall

REVISIONS = 3

INSTRUCTION = "Begin by making a plan with the plan tool. Revise it only if a result calls for that."
REMINDER = "There is no plan yet. Call the plan tool first."


def is_due(state: RunState) -> bool:
    return state.started.agent.plan and not state.plans


def refusal(state: RunState, call: ToolCall, before: list[ToolCall]) -> str:
    """Why the rules about plans refuse a call, if they do. `before` is the earlier calls of the same reply."""
    coming = sum(_is_sound_plan(each) for each in before) if state.started.agent.plan else 0
    if call.is_builtin(Plan.name):
        spent = len(state.plans) + coming > REVISIONS
        return f"The plan has been revised {REVISIONS} times. Carry it out, or answer." if spent else ""
    return f"This call was not made. {REMINDER}" if is_due(state) and not coming else ""


def _is_sound_plan(call: ToolCall) -> bool:
    try:
        return call.is_builtin(Plan.name) and bool(Plan.parse(call.arguments))
    except ValueError:
        return False
