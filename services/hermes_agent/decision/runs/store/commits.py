"""The one transaction that adds steps to a run, under its lease."""

import functools
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass

from hermes_agent.decision.loop import machine, steps
from hermes_agent.decision.loop.calls import WaitResponse
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.waits import ApprovalAsked, Paused
from hermes_agent.decision.runs.store import approvals, audit, codec, outcomes, submissions, turns, waits
from hermes_agent.decision.runs.store.codec import brief
from hermes_agent.decision.runs.store.leases import WAKING, Lease, Leases
from hermes_agent.decision.runs.store.search import index, terms
from hermes_agent.decision.runs.store.usage import entries as usage
from hermes_agent.mesh import reports
from hermes_agent.store import Database, Row, Statement, totals
from hermes_agent.store.database import Value

_RETURNED = f"signal, signal_by, {outcomes.USER_HAS_ANY}"  # What each commit tells the run's driver.
_MIDWAY = {steps.Prepared, steps.Replied, steps.Attempted, steps.Observed}  # Most commits have only these.
_SETTING_TO_WORK = {steps.Started, steps.Resumed, steps.Retried}
_ADDING_STEP, _ADDING_CHANGE = (f"INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, {at})" for at in ("NULL", "{now}"))

NewStep = tuple[steps.Entry, str | None]  # A step, and the run's new state if the step changed it.

_SCHEDULE = "schedule:"


@dataclass(frozen=True)
class RequestKey:
    """A caller's idempotency key, and a digest of the request that came with it."""

    key: str | None = None
    digest: str = ""


def extend(state: RunState, step: steps.Step, latency: float = 0) -> NewStep:
    """Applies a new step to the state, and returns what to store. Raises IllegalTransition."""
    entry, before = steps.Entry(state.seq + 1, time.time(), latency, step), state.name
    state.apply(entry)
    machine.check(before, after := state.name)
    return entry, after if after != before else None


def creation(state: RunState, leases: Leases, request: RequestKey) -> Statement:
    """Adds a new run's row, with its lease held by this process."""
    started = state.started
    who = (state.run_id, started.user, started.actor, started.session, started.agent.name, started.program)
    task = (brief(started.input), started.trace_id, state.start_time)
    origin = (started.memory_scope, started.parent, started.trigger, started.history_id)
    side = (started.agent_version, int(started.canary))
    return Statement(
        """INSERT INTO runs (run_id, owner, actor, session, agent, program, input, trace_id, start_time, request_key,
        request_digest, memory_scope, parent, trigger, history_id, agent_version, canary, holder, due)
        VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, {now} + ?)""",
        (*who, *task, request.key, request.digest, *origin, *side, leases.holder, leases.seconds),
    )


def statements(state: RunState, changes: Sequence[NewStep], lease: Lease, *, release: bool) -> list[Statement]:
    """Stores changes that `state` has had applied. With `release`, it also gives up the lease.

    The first statement fails unless the lease is held. It returns the run's signal, who sent that, and whether the
    user has unknown outcomes.
    """
    kinds = {type(entry.step) for entry, _ in changes}
    entries, at_rest = [entry for entry, _ in changes], state.at_rest
    has_response = any(issubclass(kind, WaitResponse) for kind in kinds)
    sets_to_work = not at_rest and (has_response or not kinds.isdisjoint(_SETTING_TO_WORK))
    made = [_fence(state, state.seq - len(changes), lease, kinds, sets_to_work)]
    for entry, new in changes:
        sql = _ADDING_CHANGE if new or isinstance(entry.step, WaitResponse) else _ADDING_STEP
        made.append(
            Statement(sql, (state.run_id, entry.seq, entry.time, entry.latency, *codec.encode(entry.step), new))
        )
        if isinstance(step := entry.step, steps.Observed) and state.call(step) in state.unknown:
            made.append(outcomes.of_run(state, step))
        elif isinstance(step, steps.Observed) and (deferred := state.call(step).deferred):
            counts = reports.counts_in_totals(step.status, is_read=not deferred.has_effect)
            made += [] if counts else totals.give_back_statements(deferred.attempt)
        elif isinstance(step, ApprovalAsked):
            made.append(approvals.adding(step, state.run_id))
    made += approvals.stamping(state, entries)
    made += usage.of_steps(state, entries)
    if at_rest and changes:
        made.append(index.entry(state))
    elif sets_to_work and steps.Started not in kinds:
        made.append(index.removal(state.run_id))
    made += audit.statements(state, entries)
    if state.started.session and changes:
        made += turns.statements(state, [entry.seq for entry in entries])
    if state.started.submitted and steps.Ended in kinds:
        made += submissions.ending(state)
    may_end_a_pause = state.ended and lease.epoch > 1
    if has_response or kinds & {Paused, steps.Restored} or may_end_a_pause:
        made += waits.replacement(state)
    if state.started.parent and lease.epoch > 1 and (has_response or kinds & {steps.Resumed, steps.Ended}):
        made.append(wake(state.started.parent))
    if state.started.handles_a_message and (state.paused or lease.epoch > 1) and any(new for _, new in changes):
        made.append(_mark_message(state))
    if steps.Ended in kinds and state.started.trigger.startswith(_SCHEDULE) and state.name in ("failed", "timeout"):
        made.append(_mark_schedule(state))
    return [*made, _release(state)] if release else made


async def last_commit(database: Database, lease: Lease) -> tuple[int, Row] | None:
    """The number of the run's last step, and what a commit's first statement returns. None if the lease is lost."""
    sql = f"SELECT seq, {_RETURNED} FROM runs WHERE run_id = ? AND epoch = ?"
    return next(((row[0], row[1:]) for row in await database.read(sql, lease.run_id, lease.epoch)), None)


def _fence(
    state: RunState, seq_before: int, lease: Lease, kinds: set[type[steps.Step]], sets_to_work: bool
) -> Statement:
    """It sets only the columns that these kinds of step can have changed, since most commits change few."""
    columns: dict[str, Value] = {"state": state.name, "seq": state.seq}
    is_midway = not (state.at_rest or sets_to_work) and kinds <= _MIDWAY
    if not is_midway:
        answer, error = (state.ended.answer, state.ended.error) if state.ended else (None, "")
        columns |= {"answer": answer and brief(answer), "error": brief(error), "end_time": state.end_time}
    if not is_midway or steps.Prepared in kinds:
        columns["policy_version"] = state.started.policy_version
    if not is_midway or steps.Replied in kinds:
        columns |= {"cost": state.cost, "unpriced": int(state.unpriced), "input_tokens": state.input_tokens}
        columns |= {"cached_input_tokens": state.cached_input_tokens, "output_tokens": state.output_tokens}
    if not is_midway or steps.Observed in kinds:
        tools = json.dumps(state.problem_tools) if (problems := state.problems) else "[]"
        columns |= {"problems": " ".join(problems), "problem_tools": tools}
    if not is_midway or steps.Replied in kinds or state.problems:
        columns["call_terms"] = "" if state.at_rest else terms.joined(terms.of_calls(state))
    if state.at_rest or sets_to_work:
        columns["start_terms"] = "" if state.at_rest else terms.joined(terms.of_start(state))
    if not kinds.isdisjoint((steps.Replied, steps.Observed)):
        columns["lapses"] = 0
    return Statement(_fencing(*columns), (*columns.values(), state.run_id, lease.epoch, seq_before), required=True)


@functools.cache
def _fencing(*columns: str) -> str:
    return f"""UPDATE runs SET {" = ?, ".join(columns)} = ?
        WHERE run_id = ? AND epoch = ? AND seq = ? RETURNING {_RETURNED}"""


def wake(run_id: str) -> Statement:
    """Makes a run due, since it may have paused for something that has now happened, or be about to."""
    return Statement(f"{WAKING} WHERE run_id = ? AND end_time IS NULL", [run_id])


def _mark_message(state: RunState) -> Statement:
    """Notes on a subscriber's message whether its run is paused. The bus polls only the messages whose run is not."""
    sql = "UPDATE messages SET paused = ? WHERE run_id = ? AND state = 'processing' AND paused <> ?"
    return Statement(sql, (paused := int(bool(state.paused)), state.run_id, paused))


def _mark_schedule(state: RunState) -> Statement:
    """Notes the run as its schedule's last failure. The error stays in the run, so that it is erased with that."""
    return Statement(
        """INSERT INTO schedules (name, rule, checked, failure_time, failure_run_id) VALUES (?, '', {now}, {now}, ?)
        ON CONFLICT (name) DO UPDATE SET failure_time = excluded.failure_time,
        failure_run_id = excluded.failure_run_id, failure = excluded.failure""",
        (state.started.trigger.removeprefix(_SCHEDULE), state.run_id),
    )


def _release(state: RunState) -> Statement:
    """Gives up the lease. A cancel that came just as the run paused makes it due again, or nobody would see it."""
    if state.ended:
        return Statement(
            "UPDATE runs SET holder = '', due = NULL, signal = '', has_turn = 0, lapses = 0 WHERE run_id = ?",
            [state.run_id],
        )
    if not state.paused:
        return Statement("UPDATE runs SET holder = '', due = 0 WHERE run_id = ?", [state.run_id])
    expiry = min((each.expires_at for each in state.wait_requests if each.expires_at is not None), default=None)
    return Statement(
        """UPDATE runs SET holder = '', lapses = 0, signal = CASE WHEN signal = 'cancel' THEN signal ELSE '' END,
        due = CASE WHEN signal = 'cancel' OR woken = 1 THEN 0 ELSE CAST(? AS DOUBLE PRECISION) END
        WHERE run_id = ?""",
        (expiry, state.run_id),
    )
