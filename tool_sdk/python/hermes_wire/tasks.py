"""Running tasks together, and ending them."""

import asyncio
from collections.abc import Awaitable, Iterable
from typing import Any, TypeVar

T = TypeVar("T")


async def cancel(*tasks: asyncio.Task[Any]) -> None:
    """Cancel the tasks and wait until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def all_of(work: Iterable[Awaitable[T]]) -> list[T]:
    """The results of work that is done at once. The first failure cancels the rest, and is raised as it is."""
    if len(awaitables := list(work)) < 2:
        return [await each for each in awaitables]
    running = [asyncio.ensure_future(each) for each in awaitables]
    try:
        return await asyncio.gather(*running)
    finally:
        for task in running:
            task.cancel()
