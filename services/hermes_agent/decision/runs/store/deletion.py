"""Deletes runs with all that hangs on them, whether they are old, or a person has asked for it."""

from collections.abc import Mapping

from hermes_agent.decision.runs.store import histories
from hermes_agent.store import Statement


def statements(deletes: Mapping[str, Statement]) -> list[Statement]:
    """The end of a transaction that deletes runs. `deletes` has, by run id, the statement that deletes its own row.

    Such a statement may have a condition, so the rows of every other table go only where the run's has gone.
    """
    run_ids = list(deletes)
    orphaned = "DELETE FROM steps WHERE run_id = ? AND NOT EXISTS (SELECT 1 FROM runs WHERE run_id = ?)"
    return [
        *deletes.values(),
        *(Statement(orphaned, (run_id, run_id)) for run_id in run_ids),
        *histories.forgetting(run_ids),  # These come last, as in every transaction that locks a history.
    ]
