"""A case file's lines, parsed and checked."""

import fnmatch
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BeforeValidator, Field, field_validator, model_validator

from hermes_agent.config import validation_errors
from hermes_agent.config.section import Name, Section
from hermes_agent.decision.api import requests
from hermes_wire import jsontext, limits, outcomes, specs
from hermes_wire.errors import SetupError

MOST_CASES = 100_000
MOST_CALLS = 500
FAULTS_SHOWN = 20

Phrases = Annotated[
    tuple[Annotated[str, Field(min_length=1)], ...],
    Field(fail_fast=True),  # a report on each of millions of wrong items would exhaust memory
    BeforeValidator(lambda given: given if isinstance(given, list) else [given]),
]


class Pattern(Section):
    """Some calls of a tool, or of the tools that a glob names."""

    tool: Name
    arguments: dict[str, Any] = Field(default_factory=dict)

    def covers(self, tool: str, arguments: Any) -> bool:
        return fnmatch.fnmatchcase(tool, self.tool) and (not self.arguments or includes(arguments, self.arguments))


class Expected(Pattern):
    result: Any = None
    error: Annotated[str, Field(min_length=1)] | None = None
    status: outcomes.Status | None = None
    approval: Literal["approved", "rejected"] | None = None

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_nothing(cls, value: Any) -> Any:
        """A result may be null."""
        return value

    @model_validator(mode="after")
    def _has_one_ending(self) -> Self:
        if self.error and self.result is not None:
            raise ValueError("has both `result` and `error`. Keep one")
        if jsontext.size(jsontext.dump(self.result)) > limits.JSON_BYTES:
            raise ValueError(f"has a `result` of over {limits.JSON_BYTES // limits.MIB} MiB")
        return self

    @property
    def is_answered(self) -> bool:
        return bool(self.error) or "result" in self.model_fields_set

    @property
    def ending(self) -> str:
        return self.status or ("denied" if self.approval == "rejected" else "error" if self.error else "ok")


class Case(Section):
    name: Name | None = None
    input: str
    agent: Name | None = None
    team: Name | None = None
    user: Name | None = None
    roles: Annotated[tuple[Name, ...], Field(max_length=256)] = ()
    context: dict[str, Any] = Field(default_factory=dict)
    calls: Annotated[tuple[Expected, ...], Field(max_length=MOST_CALLS)] = ()
    order: Literal["listed", "any"] = "listed"
    extra_calls: Literal["reads", "any", "none"] = "reads"
    forbidden: Annotated[
        tuple[Annotated[Pattern, BeforeValidator(lambda each: {"tool": each} if isinstance(each, str) else each)], ...],
        Field(max_length=MOST_CALLS),
    ] = ()
    answer_contains: Phrases = ()
    answer_lacks: Phrases = ()
    output_schema: dict[str, Any] | None = None

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        if self.agent and self.team:
            raise ValueError("has both `agent` and `team`. Keep one")
        try:
            requests.task(self.input)
            requests.context(jsontext.dump(self.context))
            for kind, name in [("user", self.user or ""), *(("role", role) for role in self.roles)]:
                requests.name(kind, name)
            if self.output_schema is not None:
                specs.compile_schema(jsontext.dump(self.output_schema))
        except requests.BadRequest as error:
            raise ValueError(f"cannot run. {str(error).rstrip('.')}") from None
        except ValueError as error:
            raise ValueError(f"has a faulty `output_schema` ({error})") from None
        return self


Cases = dict[str, Case]  # by FILE:LINE


def parse(lines: Iterable[tuple[str, Any]]) -> Cases:
    """From FILE:LINE and each line's value. Raises SetupError, which names every faulty line."""
    cases, problems = {}, []
    for count, (place, value) in enumerate(lines, 1):
        if count > MOST_CASES:
            raise SetupError(f"{place}: a file may hold {MOST_CASES:,} cases.")
        try:
            cases[place] = _case(value)
        except ValueError as error:
            problems.append(f"{place}: {error}")
    refuse(problems)
    return cases


def refuse(problems: list[str]) -> None:
    """Raises SetupError if there are any."""
    if problems:
        more = [f"And {len(problems) - FAULTS_SHOWN:,} more."] * (len(problems) > FAULTS_SHOWN)
        raise SetupError("\n".join(problems[:FAULTS_SHOWN] + more))


def includes(whole: Any, part: Any) -> bool:
    """An object may have more keys, at any depth. 5 is 5.0, and true is not 1."""
    if isinstance(part, dict):
        return isinstance(whole, dict) and all(key in whole and includes(whole[key], part[key]) for key in part)
    if isinstance(part, list):
        return isinstance(whole, list) and len(whole) == len(part) and all(map(includes, whole, part))
    return bool(whole == part) and isinstance(whole, bool) == isinstance(part, bool)


def _case(value: Any) -> Case:
    if not isinstance(value, dict):
        raise ValueError('each line must be one object, such as {"input": "What time is it?"}.')
    try:
        jsontext.parse(jsontext.dump(value))
    except (ValueError, RecursionError):
        raise ValueError(
            f"the case holds NaN, an infinite number or broken Unicode, or is over {limits.JSON_DEPTH} levels deep."
        ) from None
    try:
        return Case.model_validate({key: given for key, given in value.items() if given is not None})
    except pydantic.ValidationError as error:
        place, problem = validation_errors.explain(error.errors()[0])
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in place).removeprefix(".")
        raise ValueError(f"{f'`{key}`' if key else 'the case'} {problem}") from None
