"""The keys of an entry of `budgets`, and the checks that need more than one entry or section."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hermes_agent.cel import run_expression
from hermes_agent.config import values
from hermes_agent.config.document import ConfigError
from hermes_agent.config.fragments import Merged
from hermes_agent.config.policy import Cel, CelValue, Over
from hermes_agent.config.section import Section

MAX_BUDGETS = 100
LARGEST = 10**18

Unit = Literal["tokens", "cost", "runs"]


class Budget(Section):
    name: Annotated[str, values.matching(r"\w[\w ./-]{0,127}", "must be up to 128 letters, digits, spaces and . / _ -")]
    key: CelValue | None = None
    when: Cel | None = None
    over: Over = None
    max_tokens: Annotated[int, Field(ge=0, le=LARGEST)] | None = None
    max_cost: Annotated[float, Field(ge=0, le=LARGEST)] | None = None
    max_runs: Annotated[int, Field(ge=0, le=LARGEST)] | None = None

    @model_validator(mode="after")
    def _has_one_maximum(self) -> Self:
        if len(self.model_fields_set & {"max_tokens", "max_cost", "max_runs"}) != 1:
            raise ValueError("needs exactly one of max_tokens, max_cost and max_runs")
        return self

    @property
    def unit(self) -> Unit:
        return "tokens" if self.max_tokens is not None else "runs" if self.max_cost is None else "cost"

    @property
    def most(self) -> Decimal:
        return Decimal(str(self.max_tokens or self.max_cost or self.max_runs or 0))


def check(budgets: Sequence[Budget], document: Merged) -> None:
    """Raises ConfigError for a name that is used twice, or for faulty CEL."""
    places: dict[str, int] = {}
    for at, budget in enumerate(budgets):
        if (first := places.setdefault(budget.name, at)) != at:
            where = document.locate(("budgets", first, "name"))
            raise document.error(("budgets", at, "name"), f"is used twice; the first is at {where}.")
        for key, source in (("key", budget.key), ("when", budget.when)):
            try:
                if source:
                    run_expression.compiled(source, is_condition=key == "when")
            except ValueError as error:
                raise document.error(("budgets", at, key), str(error)) from None


def unpriced(document: Merged, at: int, model: str) -> ConfigError:
    """The error for the budget at this index, which covers a model whose cost is not known."""
    advice = "Give it `prices` under `models`, with 0 if it is free, or leave its agents out with `when`."
    return document.error(("budgets", at, "max_cost"), f"covers the model `{model}`, which has no prices. {advice}")
