"""Measures the standard run on Hermes and on its peers, in alternating rounds."""

import argparse
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import median

from benchmarks import report, systems
from benchmarks.processes import conduct
from benchmarks.report import Result, Round
from benchmarks.systems import System

LEVELS = (1, 16)  # runs at once
WARM_UP_RUNS = 32


def measure_round(system: System, runs: int, at_once: int) -> Round:
    before = system.processes.cpu_seconds()
    seconds = system.run(runs, at_once)
    after = system.processes.cpu_seconds()
    return Round(at_once, {name: (after[name] - before[name]) * 1000 / runs for name in after}, median(seconds) * 1000)


def measure(contenders: Sequence[System], rounds: int, runs: int, levels: Sequence[int]) -> list[Result]:
    results: dict[str, Result] = {}
    for system in contenders:
        system.run(1, 1)  # so that what a system loads at first use counts as its memory
        results[system.name] = Result(system.name, system.processes.megabytes())
        system.run(WARM_UP_RUNS, max(LEVELS))
    for number in range(1, rounds + 1):
        for at_once in levels:
            for system in contenders if number % 2 else reversed(contenders):
                measured = measure_round(system, runs, at_once)
                results[system.name].rounds.append(measured)
                where = f"round {number} of {rounds}, {report.describe(at_once)}"
                print(f"{where}: {system.name} took {measured.total_cpu_ms:.1f} CPU ms per run", file=sys.stderr)
    return list(results.values())


def benchmark(*, rounds: int, runs: int, hermes_only: bool, levels: Sequence[int] = LEVELS) -> None:
    machine = report.machine()
    with ExitStack() as stack:
        folder, outside = stack.enter_context(systems.surroundings())
        deployments = [systems.hermes, *(() if hermes_only else (systems.langgraph, systems.agents_sdk))]
        contenders = [stack.enter_context(deploy(folder / deploy.__name__, outside)) for deploy in deployments]
        results = measure(contenders, rounds, runs, levels)
    print(f"\nRounds: {rounds}, of {runs} runs each. {machine} at the start.\n")
    print(report.comparison(results, levels), report.by_process(results, levels), sep="\n\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.standard_run", description=__doc__)
    parser.add_argument("--hermes-only", action="store_true", help="measure Hermes alone, and install no peer")
    parser.add_argument("--rounds", type=int, default=3, help="default: %(default)s")
    parser.add_argument("--runs", type=int, default=160, help="in each measurement; default: %(default)s")
    parser.add_argument("--at-once", type=int, choices=LEVELS, help="measure only with so many runs at once")
    options = parser.parse_args()
    if options.rounds < 1 or options.runs < max(LEVELS):
        parser.error(f"--rounds must be at least 1, and --runs at least {max(LEVELS)}")
    levels = [options.at_once] if options.at_once else LEVELS
    conduct(lambda: benchmark(rounds=options.rounds, runs=options.runs, hermes_only=options.hermes_only, levels=levels))


if __name__ == "__main__":
    main()
