"""Adds to the audit the calls of the runs that a store of format 1 holds, newest run first, while the mesh works."""

import contextlib
from collections.abc import Iterator, Sequence

from hermes_agent.decision.loop.calls import Call
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Attempted, Entry
from hermes_agent.decision.loop.waits import ApprovalAsked
from hermes_agent.decision.runs.store.audit import record_of
from hermes_agent.decision.runs.store.steplog import StepLog
from hermes_agent.store import Conflict, Database, Statement, ids
from hermes_agent.store.audit import records
from hermes_agent.store.audit.records import Record
from hermes_agent.store.audit.redaction import Redaction

AT_ONCE = 100

_REFUSALS = ("invalid_arguments", "not_found", "denied", "rate_limited", "approval_required")


async def is_done(database: Database) -> bool:
    return not await database.read("SELECT 1 FROM audit_backlog")


async def backfill(database: Database, redact: Sequence[str]) -> None:
    """Returns once all are added. Any number of processes may do this at once. Raises StoreError."""
    step_log, redaction = StepLog(database), Redaction(redact)
    while marks := await database.read("SELECT below FROM audit_backlog"):
        [(below,)] = marks
        rows = await database.read(
            "SELECT run_id FROM runs WHERE run_id < ? ORDER BY run_id DESC LIMIT ?", below, AT_ONCE
        )
        if not rows:
            await database.write([Statement("DELETE FROM audit_backlog")])
            return
        taking = "UPDATE audit_backlog SET below = ? WHERE below = ? RETURNING 1"
        statements, found = [Statement(taking, (rows[-1][0], below), required=True)], list[Record]()
        for (run_id,) in rows:
            if (entries := await step_log.entries(run_id)) and (made := list(_of_run(run_id, entries, redaction))):
                # This locks the run, so that it neither moves on nor is erased before its records are there.
                unchanged = "UPDATE runs SET seq = seq WHERE run_id = ? AND seq = ? RETURNING 1"
                statements.append(Statement(unchanged, (run_id, entries[-1].seq), required=True))
                found += made
        with contextlib.suppress(Conflict):
            statements += records.adding(found, replace=False)
            await database.write([*statements, *(_resolution(each) for each in found if _is_in_doubt(each))])


def _of_run(run_id: str, entries: Sequence[Entry], redaction: Redaction) -> Iterator[Record]:
    state, attempts, asked = RunState(run_id, entries[0]), dict[Call, str](), set[Call]()
    for entry in entries[1:]:
        state.apply(entry)
        if isinstance(entry.step, Attempted):
            attempts[state.call(entry.step)] = entry.step.attempt
            asked.discard(state.call(entry.step))
        elif isinstance(entry.step, ApprovalAsked):
            asked.add(state.call(entry.step))
    for call, attempt in attempts.items():
        checked = call.observed.arguments_json if call.observed else ""
        kept = redaction.apply(checked or call.arguments, is_valid=bool(checked))
        record = record_of(state, call, attempt)._replace(arguments_sha256=kept.sha256)
        if call.proposal.has_effect:
            record = record._replace(arguments=kept.text, omitted=kept.omitted)
        yield _with_ending(record, state, call, was_asked=call in asked)


def _with_ending(record: Record, state: RunState, call: Call, *, was_asked: bool) -> Record:
    if call.observed and not was_asked:
        outcome = record.status if record.status in _REFUSALS else "allowed"
        return record._replace(outcome=outcome, rule=call.observed.rule)
    if call.observed and (last := call.verdict):
        rejected_by, expired = last.by if last.verdict == "rejected" else "", last.verdict == "expired"
        return record._replace(outcome="approval_required", rejected_by=rejected_by, approval_expired=expired)
    if was_asked:
        return record._replace(outcome="approval_required", status="cancelled" if state.ended else "approval_required")
    if call.attempt and call.proposal.has_effect:
        return record._replace(deadline=ids.microseconds(call.attempt.attempt) / 1e6 + state.started.agent.timeout)
    return record._replace(status="cancelled" if call.attempt else "unavailable")


def _is_in_doubt(record: Record) -> bool:
    return record.status == "outcome_unknown" and bool(record.attempt)


def _resolution(record: Record) -> Statement:
    """Copies what a person has found since the upgrade, before the record was there."""
    sql = """UPDATE audit SET (resolution, resolved_by, resolve_time) = (SELECT resolution, resolved_by, resolve_time
        FROM unknown_outcomes WHERE outcome_id = ? AND resolution <> '') WHERE call_id = ?"""
    return Statement(sql, (record.attempt, record.call_id))
