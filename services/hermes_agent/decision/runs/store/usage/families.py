"""Adds to a run's totals what its children have used since they last returned to it."""

from collections.abc import Sequence

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.store.steplog import StepLog, Summary
from hermes_agent.store import Database
from hermes_agent.store.database import read_by_key


async def summary(step_log: StepLog, state: RunState) -> Summary:
    """The run's summary, with its descendants that are at work or waiting."""
    total = Summary.of(state)
    for call, wait in () if state.ended else state.children.items():
        if child_state := await step_log.state(wait.run_id):
            child, known = await summary(step_log, child_state), state.returned(call)
            total = total._replace(
                input_tokens=total.input_tokens + child.input_tokens - known.input_tokens,
                cached_input_tokens=total.cached_input_tokens + child.cached_input_tokens - known.cached_input_tokens,
                output_tokens=total.output_tokens + child.output_tokens - known.output_tokens,
                cost=total.cost if child.cost is None else (total.cost or 0) + child.cost - (known.cost or 0),
                unpriced=total.unpriced or child.unpriced,
            )
    return total


async def summaries(database: Database, listed: Sequence[Summary]) -> list[Summary]:
    """The same for a list. Only the logs of parents that have not ended are read."""
    sql = "SELECT parent, 1 FROM runs WHERE parent IN ({keys}) AND parent <> ''"
    parents = await read_by_key(database, sql, [run.run_id for run in listed if run.end_time is None])
    step_log, found = StepLog(database), []
    for run in listed:
        if run.run_id in parents and (state := await step_log.state(run.run_id)):
            total = await summary(step_log, state)
            names = ("input_tokens", "cached_input_tokens", "output_tokens", "cost", "unpriced")
            run = run._replace(**{name: getattr(total, name) for name in names})
        found.append(run)
    return found
