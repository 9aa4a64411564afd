"""The parts of the upgrade to format 2 that read old runs' logs. A start waits for `at_start`, and not for the rest."""

from collections.abc import Sequence

from hermes_agent.decision.runs.store.backfills import audit, search_and_usage
from hermes_agent.store import Database


async def are_done(database: Database) -> bool:
    """Until they are, deleting an old run would take its calls and its usage off record. Raises StoreError."""
    return await audit.is_done(database) and await search_and_usage.is_done(database)


async def finish(database: Database, redact: Sequence[str]) -> None:
    """Returns once they are done. Raises StoreError."""
    await audit.backfill(database, redact)
    await search_and_usage.backfill(database)
