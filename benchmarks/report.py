"""The figures, as Markdown tables."""

import os
import platform
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median


@dataclass(frozen=True)
class Round:
    at_once: int
    cpu_ms: Mapping[str, float]  # per run, by process
    latency_ms: float  # the median run

    @property
    def total_cpu_ms(self) -> float:
        return sum(self.cpu_ms.values())


@dataclass(frozen=True)
class Result:
    system: str
    idle_mb: Mapping[str, float]  # by process
    rounds: list[Round] = field(default_factory=list)

    def at(self, at_once: int) -> list[Round]:
        return [one for one in self.rounds if one.at_once == at_once]


def describe(at_once: int) -> str:
    return "one at a time" if at_once == 1 else f"{at_once} at once"


def machine() -> str:
    return (
        f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"load {os.getloadavg()[0]:.1f}"
    )


def comparison(results: Sequence[Result], levels: Sequence[int]) -> str:
    """Each figure is the median of its rounds, with their range. Hermes is the first system."""
    samples = {
        f"CPU ms per run, {describe(n)}": [[one.total_cpu_ms for one in r.at(n)] for r in results] for n in levels
    }
    if 1 in levels:
        samples["median latency in ms, one at a time"] = [[one.latency_ms for one in r.at(1)] for r in results]
    samples["idle MB"] = [[sum(r.idle_mb.values())] for r in results]
    return side_by_side([result.system for result in results], samples)


def side_by_side(names: Sequence[str], samples: Mapping[str, Sequence[Sequence[float]]]) -> str:
    """A row for each label, from each system's samples in the order of `names`."""
    rows = [["", *names, *(f"Hermes over {name}" for name in names[1:])]]
    for label, by_system in samples.items():
        ratios = (f"{median(by_system[0]) / median(peer):.2f}×" for peer in by_system[1:])
        rows.append([label, *map(with_range, by_system), *ratios])
    return table(rows)


def by_process(results: Sequence[Result], levels: Sequence[int]) -> str:
    rows = [["process", *(f"CPU ms per run, {describe(n)}" for n in levels), "idle MB"]]
    for result in results:
        for name, megabytes in result.idle_mb.items():
            cpu = (median(one.cpu_ms[name] for one in result.at(n)) for n in levels)
            rows.append([f"{result.system} {name}", *(f"{figure:.1f}" for figure in (*cpu, megabytes))])
    return table(rows)


def with_range(values: Sequence[float]) -> str:
    return f"{median(values):.1f}" + (f" ({min(values):.1f} to {max(values):.1f})" if len(values) > 1 else "")


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]

    def line(cells: Iterable[str]) -> str:
        return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True)) + " |"

    return "\n".join(map(line, (rows[0], ["-" * width for width in widths], *rows[1:])))
