"""What each system's client process does: take an order, make that many checked runs, and report how long each took."""

import asyncio
import json
import sys
import time
from collections.abc import Awaitable, Callable

from benchmarks import workload

Run = Callable[[], Awaitable[object]]


async def take_orders(run: Run) -> None:
    """An order is a line `RUNS AT_ONCE`, and its reply a line of JSON. A wrong answer ends the process."""
    while order := await asyncio.to_thread(sys.stdin.readline):
        runs, at_once = map(int, order.split())
        print(json.dumps(await timed_runs(run, runs, at_once)), flush=True)


async def timed_runs(run: Run, runs: int, at_once: int) -> list[float]:
    seconds: list[float] = []
    tickets = iter(range(runs))

    async def lane() -> None:
        for _ in tickets:
            began = time.perf_counter()
            answer = await run()
            seconds.append(time.perf_counter() - began)
            if answer != workload.ANSWER:
                raise RuntimeError(f"a run gave the wrong answer: {answer!r}")

    await asyncio.gather(*(lane() for _ in range(at_once)))
    return seconds
