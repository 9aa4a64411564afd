"""The notice that a count has reached 80% of its budget. A row of `marks` holds the time at which it was last made."""

import contextlib
import time
from collections.abc import Sequence
from decimal import Decimal

from hermes_agent.decision.loop.steps import Started
from hermes_agent.decision.runs.budgets.counts import Count
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.triggers import notices, run_specs
from hermes_agent.store import Conflict, Database, Statement, StoreError
from hermes_agent.store.totals import Totals

NOTICE_SHARE = Decimal("0.8")
# A moving window's sum may hover about that share. Within one window, it is news again only after falling to this.
LOW_SHARE = Decimal("0.5")


class BudgetNotices:
    def __init__(self, database: Database, definitions: Definitions) -> None:
        self._database, self._definitions, self._totals = database, definitions, Totals(database)

    async def observe(self, counts: Sequence[Count], topmost: Started) -> None:
        """Makes the notices that are due. One that a crash or the store prevents is made at the count's next use."""
        is_wanted = notices.has_subscriber(self._definitions.config, notices.BUDGET_LOW)
        for count in counts if is_wanted and not topmost.trigger.startswith(run_specs.NOTICE) else ():
            with contextlib.suppress(Conflict, StoreError):  # After a Conflict, another process has made it.
                await self._observe(count, topmost)

    async def _observe(self, count: Count, topmost: Started) -> None:
        """The mark is read before the sum, so a low sum shows that there has been room since that notice."""
        name, least, now = f"budget {count.counter}", count.least_charge(), time.time()
        marks = await self._database.read("SELECT value FROM marks WHERE name = ?", name)
        used, most, window = (await self._totals.usage(least)).used, count.budget.most, least.window
        if used and used >= most * NOTICE_SHARE:
            if not marks or marks[0][0] < window.since:
                mark = """INSERT INTO marks VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value
                    WHERE marks.value < ? RETURNING 1"""
                notice = notices.of_budget(self._definitions.config, count, used, topmost.user)
                await self._database.write([Statement(mark, (name, now, window.since), required=True), *notice])
        elif marks and (used <= most * LOW_SHARE or marks[0][0] < now - window.seconds):
            await self._database.write([Statement("DELETE FROM marks WHERE name = ? AND value = ?", (name, *marks[0]))])
