"""Drives the pure loop with replies from a list, and writes down what it does."""

import json
from dataclasses import replace

from hermes_agent.decision.loop import decide, proposed_calls
from hermes_agent.decision.loop.builtins import Plan
from hermes_agent.decision.loop.prompt import Prompt
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import AgentSpec, Ended, Entry, Observed, Prepared, Replied, Started, ToolCall
from hermes_agent.decision.loop.toolset import OfferedTool, Toolset
from hermes_agent.decision.models.apis.chat.encoder import encoding

START = 1_767_200_400  # 2025-12-31 17:00 UTC
EFFECTS = {"look": "read", "find": "read", "send": "write", "save": "idempotent", "crm.get": "read"}
TOOLS = Toolset("digest", [OfferedTool(name, "", "{}", effect) for name, effect in EFFECTS.items()])


def calls(*tools, **fields):
    """A reply that proposes these calls, each a tool's name or a ToolCall."""
    return Replied(calls=tuple(ToolCall(tool=each) if isinstance(each, str) else each for each in tools), **fields)


def begin(input="Go.", run_id="run", started=None, **agent):
    first = Started(input=input, user="ana", agent=AgentSpec(name="default", **agent), **started or {})
    return RunState(run_id, Entry(1, START, 0, first))


def prompt_of(state, history=(), provider=""):
    return Prompt(state, history, TOOLS, provider, encoding())


def append(state, *steps):
    for step in steps:
        state.apply(Entry(state.seq + 1, START + state.seq, 0, step))
    return state


def propose(state, reply, final=False):
    """Append a reply, as the driver admits it."""
    if state.prepared is None:
        append(state, Prepared(tools_digest=TOOLS.digest))
    reply = Replied(text=reply) if isinstance(reply, str) else reply
    offered = TOOLS.offer(None, (Plan.offered(),) if state.started.agent.plan else ())
    return append(state, proposed_calls.admit(replace(reply, final=final), offered, state))


def use(tool, **arguments):
    """A reply with one call."""
    return calls(ToolCall(tool=tool, arguments=json.dumps(arguments, ensure_ascii=False)))


def play(state, *replies, outcome=None):
    """One line for each action, until the run ends or the replies run out.

    `outcome` gives, for a call, the fields of its observation. By default its result is its tool's name.
    """
    lines, replies = [], list(replies)
    while not state.ended:
        match decide.next_action(state, seconds_left=1):
            case decide.Prepare():
                append(state, Prepared(tools_digest=TOOLS.digest))
            case decide.Ask() if not replies:
                break
            case decide.Ask(final):
                propose(state, replies.pop(0), final)
                cut = [call.tool for call in state.rounds[-1].reply.calls if call.cut]
                lines.append(("ask for the answer" if final else "ask") + (f", cut {' '.join(cut)}" if cut else ""))
            case decide.MakeCalls(made):
                lines.append("call " + " ".join(call.proposal.tool for call in made))
                for call in reversed(made):
                    fields = outcome(call.proposal) if outcome else {"result_json": json.dumps(call.proposal.tool)}
                    append(state, Observed(**call.place, **{"status": "ok"} | fields))
            case decide.AnswerBuiltin(call):
                lines.append(f"serve {call.proposal.tool}")
                append(state, Observed(**call.place, status="ok", result_json='"served"'))
            case decide.Record(steps):
                append(state, *steps)
                lines += map(_line, steps)
    return lines


def _line(step):
    if isinstance(step, Observed):
        return f"record {step.status}"
    return step.state if isinstance(step, Ended) else f"{step.stored_as} {step.kind}"
