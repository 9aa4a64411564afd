"""The results of an evaluation. These classes' fields are those of its JSON."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from hermes_agent.client import Call
from hermes_agent.client.results import Usage
from hermes_agent.evals.cases import Cases

NAME_CHARACTERS = 80


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of a case. The defaults are those of a run that did not start."""

    passed: bool
    reasons: list[str]
    answer: str | None = None
    calls: list[Call] = field(default_factory=list)
    right_calls: int = 0
    wrong_calls: int
    usage: Usage = field(default_factory=lambda: usage([]))
    cost: float | None = None
    cost_partial: bool = False
    seconds: float = 0
    trace_id: str = ""


@dataclass(frozen=True, kw_only=True)
class CaseScore:
    name: str
    place: str
    passed: int
    failed: int
    runs: list[Trial]


@dataclass(frozen=True, kw_only=True)
class Latency:
    median: float
    p95: float


@dataclass(frozen=True, kw_only=True)
class Score:
    """The result of a whole evaluation. `passed` and `failed` count runs."""

    passed: int
    failed: int
    pass_rate: float
    tool_accuracy: float | None
    usage: Usage
    cost: float | None
    cost_partial: bool
    latency: Latency
    cases: list[CaseScore]


def summarize(cases: Cases, trials: Mapping[str, list[Trial]]) -> Score:
    scores = []
    for place, case in cases.items():
        runs, name = trials[place], case.name or case.input[:NAME_CHARACTERS]
        passed = sum(each.passed for each in runs)
        scores.append(CaseScore(name=name, place=place, passed=passed, failed=len(runs) - passed, runs=runs))
    runs = [each for score in scores for each in score.runs]
    passed, right = sum(each.passed for each in runs), sum(each.right_calls for each in runs)
    judged = right + sum(each.wrong_calls for each in runs)
    return Score(
        passed=passed,
        failed=len(runs) - passed,
        pass_rate=passed / len(runs),
        tool_accuracy=right / judged if judged else None,
        usage=usage(runs),
        cost=cost(runs),
        cost_partial=is_cost_partial(runs),
        latency=latency(runs),
        cases=scores,
    )


def usage(runs: Sequence[Trial]) -> Usage:
    return Usage(
        input_tokens=sum(each.usage.input_tokens for each in runs),
        cached_input_tokens=sum(each.usage.cached_input_tokens for each in runs),
        output_tokens=sum(each.usage.output_tokens for each in runs),
    )


def is_cost_partial(runs: Sequence[Trial]) -> bool:
    unpriced = any(each.cost_partial or (each.cost is None and each.usage.input_tokens) for each in runs)
    return unpriced and cost(runs) is not None


def cost(runs: Iterable[Trial]) -> float | None:
    known = [each.cost for each in runs if each.cost is not None]
    return sum(known) if known else None


def latency(runs: Iterable[Trial]) -> Latency:
    """The median and the 95th percentile of the runs' seconds, by nearest rank."""
    seconds = sorted(each.seconds for each in runs)
    median, p95 = (seconds[math.ceil(share * len(seconds)) - 1] for share in (0.5, 0.95))
    return Latency(median=median, p95=p95)
