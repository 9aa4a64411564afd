"""What a run's commit adds to the audit: how its calls with an effect ended, and the verdicts on its approvals."""

from collections.abc import Iterable

from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.calls import Call
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.waits import Decided, Deferred
from hermes_agent.store import Statement
from hermes_agent.store.audit import records
from hermes_agent.store.audit.records import Record


def statements(state: RunState, entries: Iterable[steps.Entry]) -> list[Statement]:
    """For steps that the state has had applied. The router itself records reads, and the calls that it refuses."""
    made = []
    for entry in entries:
        match step := entry.step:
            case steps.Observed() if not step.rule and _is_followed(call := state.call(step)):
                if call in state.unknown:  # A restore may have lost the record that the ledger entered.
                    record = record_of(state, call, state.unknown[call].attempt)
                    made.append(records.doubting(record))
                else:
                    made.append(records.ending(state.call_key(call), step.status))
            case steps.NotRun() if state.proposed(step).has_effect:
                made.append(records.ending(state.call_key(state.call(step)), "unavailable"))
            case Deferred():  # From here the run answers for the call's ending, so the record needs no deadline.
                made.append(records.ending(state.call_key(state.call(step)), "pending"))
            case Decided():
                made += [_deciding(state, call, step) for call in state.rounds[-1].calls if call.verdict is step]
            case steps.Ended():
                made += [records.abandoning(state.call_key(call)) for call in state.open_calls]
                made += [records.ending(state.call_key(c), "cancelled") for c in state.open_calls if c.deferred]
    return made


def record_of(state: RunState, call: Call, attempt: str) -> Record:
    """The record of an allowed call, as far as its run's log tells, and without its arguments."""
    started = state.started
    return Record(
        call_id=state.call_key(call),
        time_ns=records.time_of(attempt),
        user=started.user,
        tool=call.proposal.tool[:128],
        outcome="allowed",
        status=call.observed.status if call.observed else "pending",
        actor=started.actor,
        address=started.address,
        agent=started.calling_agent,
        agent_version=started.agent_version,
        submitted=bool(started.submitted and started.tool),
        attempt=attempt if call.proposal.effect == "write" else "",
        roles=started.roles,
        approved_by=[approval.by for approval in call.approvals],
        trace_id=started.trace_id,
    )


def _is_followed(call: Call) -> bool:
    was_turned_down = call.verdict is not None and call.verdict.verdict != "approved"
    return was_turned_down or call.deferred is not None or (call.proposal.has_effect and not call.proposal.builtin)


def _deciding(state: RunState, call: Call, step: Decided) -> Statement:
    approved_by, rejected_by = [each.by for each in call.approvals], step.by if step.verdict == "rejected" else ""
    return records.deciding(state.call_key(call), approved_by, rejected_by, expired=step.verdict == "expired")
