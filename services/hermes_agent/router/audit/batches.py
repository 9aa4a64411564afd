"""Stores audit records many to a commit, and holds them while the store is away."""

import asyncio
import contextlib
import itertools
import logging

from hermes_agent.store import Database, StoreError
from hermes_agent.store.audit import records
from hermes_agent.store.audit.records import Record

log = logging.getLogger("hermes.router")

GATHER_SECONDS = 0.25
CLOSE_SECONDS = 5
AT_ONCE = 512
MOST_BYTES = 64 * 2**20
RECORD_BYTES = 1024  # A record counts as this much, besides its arguments.


class Batches:
    """Holds the latest record of each call until it is stored. When it is full, it drops those of further calls."""

    def __init__(self, database: Database) -> None:
        self.problem = ""
        self._database = database
        self._waiting: dict[str, Record] = {}
        self._bytes = self._dropped = 0
        self._has_any, self._flushing = asyncio.Event(), asyncio.Lock()

    def add(self, record: Record) -> bool:
        """Returns whether there was room."""
        if earlier := self._waiting.get(record.call_id):
            if earlier.time_ns > record.time_ns:
                return True
            self._bytes -= _size(earlier)
        elif self._bytes >= MOST_BYTES:
            self._dropped += 1
            return False
        self._waiting[record.call_id] = record
        self._bytes += _size(record)
        self._has_any.set()
        return True

    async def flush(self) -> bool:
        """Stores the records that have been added so far, and returns whether it could."""
        due = list(self._waiting)
        async with self._flushing:
            # Every router takes its rows in the same order, so that none deadlocks with another.
            left = (record for call_id in sorted(due) if (record := self._waiting.get(call_id)))
            while batch := list(itertools.islice(left, AT_ONCE)):
                try:
                    await self._database.write(records.adding(batch))
                except StoreError as error:
                    self._report(f"Audit records cannot be stored, so they wait, and only reads run. {error}")
                    return False
                self._forget(batch)
            return True

    async def keep_flushing(self) -> None:
        while True:
            await self._has_any.wait()
            await asyncio.sleep(GATHER_SECONDS)
            await self.flush()

    async def close(self) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.flush(), CLOSE_SECONDS)
        self._report_lost(self._dropped + len(self._waiting))

    def _forget(self, stored: list[Record]) -> None:
        for record in stored:
            if self._waiting[record.call_id] is record:
                self._bytes -= _size(self._waiting.pop(record.call_id))
        if not self._waiting:
            self._has_any.clear()
        self._report_lost(self._dropped)
        self.problem, self._dropped = "", 0

    def _report(self, problem: str) -> None:
        if not self.problem:
            log.error("%s", problem)
        self.problem = problem

    def _report_lost(self, count: int) -> None:
        if count:
            log.error("%d audit record(s) could not be stored. Only their log lines are left.", count)


def _size(record: Record) -> int:
    return RECORD_BYTES + len(record.arguments)
