"""Each approval that was ever asked for, so that a closed one can be found. Its run's log has the rest."""

from collections.abc import Collection, Sequence

from hermes_agent.config.policy import may_approve
from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.calls import Call, WaitResponse
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.waits import ApprovalAsked, Decided, Paused
from hermes_agent.decision.runs.store.steplog import Visibility
from hermes_agent.store import Database, Statement
from hermes_wire import jsontext

SCANNED = 5000

TABLES = [
    # `roles` and `users` say who is asked. `changed_at` is when the approval, or the state of its call, last changed.
    """CREATE TABLE approval_runs (
        approval_id TEXT PRIMARY KEY, run_id TEXT NOT NULL, roles TEXT NOT NULL, users TEXT NOT NULL,
        changed_at DOUBLE PRECISION NOT NULL
    )""",
    "CREATE INDEX approval_runs_by_run ON approval_runs (run_id)",
    "CREATE INDEX approval_runs_by_change ON approval_runs (changed_at)",
    "INSERT INTO approval_runs SELECT wait_id, run_id, roles, users, 0 FROM waits",
]


def adding(asked: ApprovalAsked, run_id: str) -> Statement:
    who = jsontext.dump(asked.roles), jsontext.dump(asked.users)
    return Statement("INSERT INTO approval_runs VALUES (?, ?, ?, ?, {now})", (asked.id, run_id, *who))


def stamping(state: RunState, applied: Sequence[steps.Entry]) -> list[Statement]:
    """Notes the time on each approval that these steps open or close, or whose call they move on."""
    changed: set[str] = set()
    for entry in applied:
        if isinstance(step := entry.step, Decided):
            changed.add(step.approval_id)
        elif isinstance(step, steps.Observed):
            changed.update(_ids(state.call(step)))
        elif isinstance(step, (Paused, WaitResponse, steps.Resumed, steps.Restored, steps.Retried)):
            changed.update(each for call in state.open_calls for each in _ids(call))
    sql = "UPDATE approval_runs SET changed_at = {now} WHERE "
    made = [Statement(f"{sql} approval_id = ?", [each]) for each in sorted(changed)]
    if state.ended and state.open_calls:  # The run was stopped, and its calls no longer name what they waited for.
        made.append(Statement(f"{sql} run_id = ?", [state.run_id]))
    return made


def _ids(call: Call) -> list[str]:
    decided = [each.approval_id for each in (*call.approvals, call.verdict) if each]
    return [*decided, call.wait.id] if isinstance(call.wait, ApprovalAsked) else decided


def forgetting(run_ids: Sequence[str], is_gone: str) -> list[Statement]:
    """Statements to end a transaction that deletes runs. `is_gone` is SQL that says of a run's id whether it went."""
    return [Statement(f"DELETE FROM approval_runs WHERE run_id = ? AND {is_gone}", [each] * 2) for each in run_ids]


async def run_of(database: Database, approval_id: str) -> str | None:
    rows = await database.read("SELECT run_id FROM approval_runs WHERE approval_id = ?", approval_id)
    return rows[0][0] if rows else None


def asks(name: str, roles: Collection[str], wanted_json: str, named_json: str) -> bool:
    """Whether a row's `roles` and `users` take in this user."""
    who = jsontext.parse(wanted_json), jsontext.parse(named_json)
    return any(who) and may_approve(name, roles, *who, own=(), allow_self=True)


async def closed(database: Database, visibility: Visibility, name: str, roles: Collection[str]) -> list[str]:
    """Of the latest approvals that do not wait, the ids of those that asked this user or are in a visible run."""
    whose, values = visibility.as_sql()
    sql = f"""SELECT approval_id, owner, actor, roles, users FROM approval_runs CROSS JOIN runs
        WHERE runs.run_id = approval_runs.run_id AND ({whose} OR roles <> '[]' OR users <> '[]')
        AND NOT EXISTS (SELECT 1 FROM waits WHERE wait_id = approval_id) ORDER BY changed_at DESC LIMIT ?"""
    rows = await database.read(sql, *values, SCANNED)
    return [found for found, user, actor, *who in rows if visibility.includes(user, actor) or asks(name, roles, *who)]
