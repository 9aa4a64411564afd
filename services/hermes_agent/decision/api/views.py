"""Runs and steps as callers see them."""

from collections.abc import Sequence

from hermes_agent.decision.api import notices
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.loop.builtins import Plan
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Observed, OpenApproval, Replied
from hermes_agent.decision.runs import approvals
from hermes_agent.decision.runs.calls import LOST_HISTORY
from hermes_agent.decision.runs.steplog import Change, Summary
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import ids
from hermes_wire import limits, outcomes

RUN_BYTES = 3 * limits.MIB
NAME_CHARACTERS = 128  # no tool's is longer, but one that the model made up may be


def run(state: RunState, caller: Caller) -> pb.Run:
    """Who only decides its approvals learns no more than the approvals show, and where the run stands."""
    started, ended = state.started, state.ended
    waiting = [each for each in approvals.of_run(state) if caller.sees(state) or caller.may_decide(each)]
    if not caller.sees(state):
        message = pb.Run(run_id=state.run_id, state=_state(state.name), user=started.user, seq=state.seq)
        message.start_time.FromMicroseconds(int(state.start_time * 1e6))
        _add_approvals(message, waiting, caller)
        return message
    message = summary(
        Summary(
            run_id=state.run_id,
            user=started.user,
            actor=started.actor,
            session=started.session,
            agent=started.agent.name,
            input=started.input,
            trace_id=started.trace_id,
            start_time=state.start_time,
            state=state.name,
            answer=ended.answer if ended else None,
            error=ended.error if ended else "",
            end_time=state.end_time,
            input_tokens=state.input_tokens,
            output_tokens=state.output_tokens,
            cost=state.cost,
            parent=started.parent,
            trigger=started.trigger,
            problems=" ".join(state.problems),
        )
    )
    message.seq, message.output_json = state.seq, ended.output_json if ended and not started.tool else ""
    message.child_run_ids.extend(child for each in state.rounds for child in each.children.values())
    message.token_budget = started.agent.token_budget or 0
    if state.plans:
        message.plan_json = Plan.parse(state.plans[-1]).model_dump_json()
    _add_approvals(message, waiting, caller)
    room = RUN_BYTES - message.ByteSize()
    for observed in state.observations():
        call = _call(state, observed)
        if call.ByteSize() > room:
            error, rule = (call.error, call.rule) if room > 0 else ("", "")
            call = pb.Call(tool=call.tool[:NAME_CHARACTERS], status=call.status, error=error, rule=rule, omitted=True)
        room -= call.ByteSize()
        message.calls.append(call)
    return message


def page(found: Sequence[Summary], size: int) -> pb.ListRunsResponse:
    """`found` has one more than `size`, if there is another page."""
    message, room = pb.ListRunsResponse(), RUN_BYTES
    for listed in map(summary, found):
        room -= listed.ByteSize()
        if len(message.runs) == size or room < 0:
            message.next_page_token = message.runs[-1].run_id
            break
        message.runs.append(listed)
    return message


def summary(run: Summary) -> pb.Run:
    message = pb.Run(
        run_id=run.run_id,
        state=_state(run.state),
        answer=run.answer,
        error=run.error,
        trace_id=run.trace_id,
        usage=_usage(run.input_tokens, run.output_tokens),
        cost=run.cost,
        parent_run_id=run.parent,
        trigger=run.trigger,
        input=run.input,
        agent=run.agent,
        user=run.user,
        actor=run.actor,
        session=run.session,
        problems=[outcomes.STATUS_NUMBERS[status] for status in run.problems.split()],
    )
    message.start_time.FromMicroseconds(int(run.start_time * 1e6))
    if run.end_time is not None:
        message.end_time.FromMicroseconds(int(run.end_time * 1e6))
    return message


def approval(found: OpenApproval, caller: Caller) -> pb.Approval:
    asked = found.asked
    message = pb.Approval(
        approval_id=asked.approval_id,
        run_id=found.run_id,
        user=found.user,
        task=found.task,
        tool=found.tool,
        arguments_json=asked.arguments_json,
        reason=asked.reason,
        roles=asked.roles,
        decidable=caller.may_decide(found),
        outcome_ids=[each for each in asked.outcome_ids if each != LOST_HISTORY],
    )
    message.ask_time.FromMicroseconds(ids.microseconds(asked.approval_id))
    if asked.expires_at is not None:
        message.expire_time.FromMicroseconds(int(asked.expires_at * 1e6))
    return message


def change(found: Change) -> pb.RunChange:
    message = pb.RunChange(run_id=found.run_id, seq=found.seq, state=_state(found.state))
    message.time.FromMicroseconds(int(found.time * 1e6))
    return message


def step(state: RunState, entry: Entry) -> pb.Step | None:
    """None for the steps that are only bookkeeping."""
    match entry.step:
        case Replied() as reply:
            calls = [pb.ProposedCall(tool=c.tool, arguments_json=c.arguments, cut=c.cut) for c in reply.calls]
            usage = _usage(reply.input_tokens, reply.output_tokens)
            said = pb.Reply(
                model=reply.model, text=reply.text, reasoning=reply.reasoning, calls=calls, usage=usage, cost=reply.cost
            )
            message = pb.Step(reply=said)
        case Observed() as seen:
            call = _call(state, seen)
            message = pb.Step(observation=pb.Observation(reply_seq=seen.reply_seq, position=seen.position, call=call))
        case other:
            if (notice := notices.of(state, other)) is None:
                return None
            message = pb.Step(notice=notice)
    message.seq, message.state = entry.seq, _state(state.name)
    message.time.FromMicroseconds(int(entry.time * 1e6))
    message.latency.FromMicroseconds(int(entry.latency * 1e6))
    return message


def _call(state: RunState, observed: Observed) -> pb.Call:
    proposed = state.proposed(observed)
    return pb.Call(
        tool=proposed.tool,
        arguments_json=state.arguments(observed),
        status=outcomes.STATUS_NUMBERS[observed.status],
        result_json=observed.result_json,
        error=observed.error,
        rule=observed.rule,
    )


def _add_approvals(message: pb.Run, waiting: Sequence[OpenApproval], caller: Caller) -> None:
    for each in waiting:
        message.approvals.append(approval(each, caller))
        if message.ByteSize() > RUN_BYTES:
            message.approvals[-1].arguments_json = ""


def _state(name: str) -> "pb.RunState.ValueType":
    return pb.RunState.Value(f"RUN_STATE_{name.upper()}")


def _usage(input_tokens: int, output_tokens: int) -> pb.Usage:
    return pb.Usage(input_tokens=min(input_tokens, 2**32 - 1), output_tokens=min(output_tokens, 2**32 - 1))
