"""The approvals that are open."""

from collections.abc import Collection

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import ApprovalAsked, OpenApproval
from hermes_agent.decision.runs import appending, codec
from hermes_agent.decision.runs.steplog import Sight
from hermes_agent.store import Database
from hermes_wire import jsontext, limits

SCANNED_AT_ONCE = 500
PAGE_BYTES = 3 * limits.MIB


def of_run(state: RunState) -> list[OpenApproval]:
    """An approval opens when its run pauses. A parent waits for those of its children."""
    if state.paused and state.paused.on_children:
        return list(state.paused.on_children)
    who = (state.run_id, state.started.user, state.started.actor, appending.brief(state.started.input))
    return [OpenApproval(*who, state.proposed(each).tool, each) for each in state.asked if state.paused]


class Approvals:
    """Every method raises StoreError."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def run_of(self, approval_id: str) -> str | None:
        rows = await self._database.read("SELECT run_id FROM approvals WHERE approval_id = ?", approval_id)
        return rows[0][0] if rows else None

    async def page(self, sight: Sight, roles: Collection[str], after: str) -> tuple[list[OpenApproval], str]:
        """Those of the runs in sight, and those for one of the roles; and where the next page begins."""
        whose, values = sight.as_sql()
        scan = f"""SELECT approval_id, runs.run_id, owner, actor, input, tool, roles
            FROM approvals JOIN runs ON runs.run_id = approvals.run_id
            WHERE approval_id > ? AND signal <> 'cancel' AND ({whose} OR roles <> '[]') ORDER BY approval_id LIMIT ?"""
        rows = await self._database.read(scan, after, *values, SCANNED_AT_ONCE)
        found: list[OpenApproval] = []
        room = PAGE_BYTES
        for approval_id, run_id, user, actor, task, tool, wanted in rows:
            if sight.includes(user, actor) or not set(jsontext.parse(wanted)).isdisjoint(roles):
                for (body,) in await self._database.read(
                    "SELECT body FROM approvals WHERE approval_id = ?", approval_id
                ):
                    room -= jsontext.size(body) + jsontext.size(task)
                    if found and room < 0:
                        return found, found[-1].asked.approval_id
                    asked = codec.decode("approval_asked", body)
                    assert isinstance(asked, ApprovalAsked)
                    found.append(OpenApproval(run_id, user, actor, task, tool, asked))
        return found, rows[-1][0] if len(rows) == SCANNED_AT_ONCE else ""
