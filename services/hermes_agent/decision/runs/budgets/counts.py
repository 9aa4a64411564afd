"""A budget has a count for each key. This finds the counts that a run spends from."""

import contextlib
import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from hermes_agent.cel.run_expression import compiled
from hermes_agent.config import Config
from hermes_agent.config.budgets import Budget
from hermes_agent.decision.loop.steps import Started
from hermes_agent.store.amounts import Charge, Window, key_text
from hermes_wire import jsontext

COST_STEP = Decimal("1e-12")  # A cost is rounded to this.


@dataclass(frozen=True)
class Count:
    """One budget's sum for one key. `key` is None if the budget has none, or if it could not be judged."""

    counter: str  # This digest is all that the store has of the key.
    budget: Budget = field(compare=False)
    key: Any = field(compare=False)
    timezone: str = field(compare=False)

    @classmethod
    def of(cls, budget: Budget, key: Any, timezone: str) -> "Count":
        text = None
        with contextlib.suppress(ValueError):
            text = key_text(key)
        counter = hashlib.sha256(json.dumps(["budget", budget.name, budget.unit, text]).encode()).hexdigest()[:32]
        return cls(counter, budget, None if text is None else key, timezone)

    def charge(self, amount: Decimal) -> Charge:
        """A charge that is made whether or not there is room."""
        return Charge(self.counter, amount, self._window())

    def least_charge(self) -> Charge:
        """The smallest charge there is, which fits as long as the count has any room."""
        amount = COST_STEP if self.budget.unit == "cost" else Decimal(1)
        return Charge(self.counter, amount, self._window(), self.budget.most)

    def _window(self) -> Window:
        return Window.at(time.time(), self.budget.over, self.timezone)


def of_run(config: Config, topmost: Started, agents: Sequence[str]) -> list[Count]:
    """The counts of a topmost run, were it given to any of these agents. One whose `when` is in doubt is among them."""
    if topmost.tool:  # A tool subscriber asks no model, and must be able to deliver a budget's own notice.
        return []
    variables, found = _variables(topmost), []
    for agent in agents:
        given = {**variables, "agent": agent}
        for budget in config.budgets:
            if not budget.when or compiled(budget.when, is_condition=True).value(given) is not False:
                key = compiled(budget.key, is_condition=False).value(given) if budget.key else None
                found.append(Count.of(budget, key, config.timezone))
    return list(dict.fromkeys(found))


def _variables(started: Started) -> Mapping[str, Any]:
    return {
        "user": started.user,
        "actor": started.actor,
        "session": started.session,
        "trigger": started.trigger,
        "roles": list(started.roles),
        "claims": jsontext.parse(started.claims_json or "{}"),
        "context": jsontext.parse(started.context_json or "{}"),
    }
