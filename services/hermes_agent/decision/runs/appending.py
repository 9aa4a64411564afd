"""The one transaction that adds steps to a run, under its lease."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs import codec, outcomes
from hermes_agent.decision.runs.leases import Lease, Leases
from hermes_agent.store import Statement
from hermes_wire import jsontext, limits

SUMMARY_CHARACTERS = 1000
NEWS = f"signal, signal_by, {outcomes.USER_HAS_ANY}"  # what each commit tells the run's driver

Change = tuple[steps.Entry, str | None]  # a step, and the state that it led to if that is another


@dataclass(frozen=True)
class RequestKey:
    key: str | None = None
    digest: str = ""


def creation(state: RunState, leases: Leases, request: RequestKey) -> Statement:
    started = state.started
    who = (state.run_id, started.user, started.actor, started.session, started.agent.name, started.program)
    return Statement(
        """INSERT INTO runs (run_id, owner, actor, session, agent, program, input, trace_id, start_time, request_key,
        request_digest, memory_scope, parent, trigger, holder, due)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?)""",
        (
            *who,
            brief(started.input),
            started.trace_id,
            state.start_time,
            request.key,
            request.digest,
            started.memory_scope,
            started.parent,
            started.trigger,
            leases.holder,
            leases.seconds,
        ),
    )


def statements(state: RunState, changes: Sequence[Change], lease: Lease, *, let_go: bool) -> list[Statement]:
    """`state` has the changes applied. The first statement is the fence, and returns NEWS."""
    kinds = {type(entry.step) for entry, _ in changes}
    made = [_fence(state, state.seq - len(changes), lease, progress=bool(kinds & {steps.Replied, steps.Observed}))]
    for entry, new in changes:
        sql = f"INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, {'{now}' if new else 'NULL'})"
        made.append(
            Statement(sql, (state.run_id, entry.seq, entry.time, entry.latency, *codec.encode(entry.step), new))
        )
        if isinstance(step := entry.step, steps.Observed) and (step.reply_seq, step.position) in state.unknown:
            made.append(outcomes.of_run(state, step))
    may_end_a_pause = state.ended and lease.epoch > 1
    if kinds & {steps.Paused, steps.Decided, steps.Restored} or may_end_a_pause:
        made += _open_approvals(state)
    if state.started.parent and lease.epoch > 1 and kinds & {steps.Decided, steps.Resumed, steps.Ended}:
        made.append(_wake(state.started.parent))
    return [*made, _release(state)] if let_go else made


def brief(text: str) -> str:
    return outcomes.storable(limits.clipped(text, SUMMARY_CHARACTERS))


def _fence(state: RunState, seq_before: int, lease: Lease, *, progress: bool) -> Statement:
    answer, error = (state.ended.answer, state.ended.error) if state.ended else (None, "")
    outcome = (state.name, state.seq, answer and brief(answer), brief(error), state.end_time, state.cost)
    return Statement(
        f"""UPDATE runs SET state = ?, seq = ?, answer = ?, error = ?, end_time = ?, cost = ?,
        input_tokens = ?, output_tokens = ?, problems = ? {", lapses = 0" * progress}
        WHERE run_id = ? AND epoch = ? AND seq = ? RETURNING {NEWS}""",
        (
            *outcome,
            state.input_tokens,
            state.output_tokens,
            " ".join(state.problems),
            state.run_id,
            lease.epoch,
            seq_before,
        ),
        required=True,
    )


def _open_approvals(state: RunState) -> list[Statement]:
    adding = "INSERT INTO approvals VALUES (?, ?, ?, ?, ?)"
    return [
        Statement("DELETE FROM approvals WHERE run_id = ?", [state.run_id]),
        *(
            Statement(
                adding,
                (
                    each.approval_id,
                    state.run_id,
                    state.proposed(each).tool,
                    jsontext.dump(each.roles),
                    codec.encode(each)[1],
                ),
            )
            for each in state.asked
        ),
    ]


def _wake(parent: str) -> Statement:
    """It may have paused to wait for this run, or be about to."""
    sql = """UPDATE runs SET woken = 1, due = CASE WHEN holder = '' THEN 0 ELSE due END
        WHERE run_id = ? AND end_time IS NULL"""
    return Statement(sql, [parent])


def _release(state: RunState) -> Statement:
    """A cancel that came just as the run paused makes it due again, or nobody would see it."""
    if state.ended:
        return Statement(
            "UPDATE runs SET holder = '', due = NULL, signal = '', has_turn = 0, lapses = 0 WHERE run_id = ?",
            [state.run_id],
        )
    if not state.paused:
        return Statement("UPDATE runs SET holder = '', due = 0 WHERE run_id = ?", [state.run_id])
    expiry = min((each.expires_at for each in state.asked if each.expires_at is not None), default=None)
    return Statement(
        """UPDATE runs SET holder = '', lapses = 0, signal = CASE WHEN signal = 'cancel' THEN signal ELSE '' END,
        due = CASE WHEN signal = 'cancel' OR woken = 1 THEN 0 ELSE CAST(? AS DOUBLE PRECISION) END
        WHERE run_id = ?""",
        (expiry, state.run_id),
    )
