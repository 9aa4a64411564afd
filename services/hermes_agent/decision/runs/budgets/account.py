"""One run's dealings with the budgets. It asks for room before it spends, and each commit charges what it has spent."""

import math
from collections.abc import Awaitable, Callable, Sequence
from decimal import Decimal

from hermes_agent.config import Config, budgets
from hermes_agent.decision.loop import estimates
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.steps import Replied, Started
from hermes_agent.decision.meters import meters
from hermes_agent.decision.models.model import Model
from hermes_agent.decision.runs.budgets import counts
from hermes_agent.decision.runs.budgets.counts import COST_STEP, Count
from hermes_agent.decision.runs.budgets.room import Standing
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.runs.store import RunStore
from hermes_agent.store import Statement
from hermes_agent.store.amounts import EXACT
from hermes_agent.store.ids import new_id
from hermes_agent.store.totals import Totals, charge_statements

Observer = Callable[[Sequence[Count], Started], Awaitable[None]]


class Budgets:
    """What all accounts share. `observer` is given a run's counts and its topmost run, before and after a charge."""

    def __init__(self, store: RunStore, definitions: Definitions) -> None:
        self.totals, self.step_log, self.definitions = Totals(store.database), store.log, definitions
        self.observer: Observer | None = None


class Account:
    """Each check raises OverBudget, ConfigError or StoreError. With no budgets, it reads and writes nothing."""

    def __init__(self, shared: Budgets, started: Started) -> None:
        self._shared, self._lineage = shared, [started]  # The topmost run comes first, once it has been read.
        self._config: Config | None = None
        self._starting: list[Count] = []
        self._spending: list[Count] = []
        self._owed = {"tokens": Decimal(0), "cost": Decimal(0)}
        self._charged: list[Count] = []

    @property
    def is_owing(self) -> bool:
        return any(self._owed.values())

    async def check_start(self) -> None:
        """Checks for room for a new run. The next `charges` count it, and raise Conflict if the room has gone."""
        await self._find_counts()
        await self._check([*self._starting, *self._spending], "start")
        self._owed["runs"] = Decimal(1)

    async def check_retry(self) -> None:
        await self._find_counts()
        await self._check(self._spending, "start")

    async def check_request(self, model: Model) -> None:
        await self._find_counts()
        for budget in (count.budget for count in self._spending if count.budget.unit == "cost"):
            if self._config and not model.settings.prices:
                raise budgets.unpriced(self._config.document, self._config.budgets.index(budget), model.name)
        await self._check(self._spending, "request")

    def note(self, model: Model, request: Request, reply: Replied) -> None:
        """Adds a reply to what the next commit charges. What the server has not counted is estimated."""
        if not self._spending:
            return
        sent = reply.input_tokens or request.estimate or estimates.tokens(request.messages_json(model.encoding))
        written = reply.output_tokens or _estimated_output(reply)
        self._owed["tokens"] += sent + written
        if prices := model.settings.prices:
            cost = prices.cost(sent, written, cached=reply.cached_input_tokens, written=reply.cache_write_tokens)
            self._owed["cost"] += EXACT.quantize(Decimal(cost), COST_STEP)

    def charges(self) -> list[Statement]:
        """Statements that charge what is owed. They lock counts, which comes before locking a history."""
        if not (self._starting or self._spending or self._charged or self.is_owing):
            return []
        owed, self._owed = self._owed, {"tokens": Decimal(0), "cost": Decimal(0)}
        self._charged = [count for count in (*self._starting, *self._spending) if owed.get(count.budget.unit)]
        made = [
            count.least_charge() if count.budget.unit == "runs" else count.charge(owed[count.budget.unit])
            for count in self._charged
        ]
        return charge_statements(new_id(), made) if made else []

    async def committed(self) -> None:
        """Says that the last `charges` are stored."""
        charged, self._charged = self._charged, []
        await self._show(charged)

    async def _find_counts(self) -> None:
        """A child spends from the counts of the runs above it too, but is no new run to those."""
        if (config := self._shared.definitions.config) is self._config:
            return
        found, above = [], []
        if config.budgets:
            while self._lineage[0].parent and (parent := await self._shared.step_log.started(self._lineage[0].parent)):
                self._lineage.insert(0, parent)
            agents = [each.agent.name for each in self._lineage]
            found, above = (counts.of_run(config, self._lineage[0], names) for names in (agents, agents[:-1]))
        self._starting = [count for count in found if count.budget.unit == "runs" and count not in above]
        self._spending = [count for count in found if count.budget.unit != "runs"]
        self._config = config

    async def _check(self, wanted: Sequence[Count], moment: str) -> None:
        """Of several counts that are full, the refusal names the one that is the last to have room."""
        await self._show(wanted)
        standings = [await Standing.read(self._shared.totals, count) for count in wanted]
        if full := [each for each in standings if each.is_full]:
            last = max(full, key=lambda each: each.room_time or math.inf)
            meters().budget_refusals.add(1, {"budget": last.count.budget.name, "at": moment})
            raise last.refusal()

    async def _show(self, shown: Sequence[Count]) -> None:
        if shown and self._shared.observer:
            await self._shared.observer(shown, self._lineage[0])


def _estimated_output(reply: Replied) -> int:
    text = "".join([reply.reasoning, reply.text, *(call.tool + call.arguments for call in reply.calls)])
    return estimates.tokens(text.encode(errors="replace")) if text else 0
