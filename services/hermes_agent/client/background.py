"""One event loop in a thread of its own, for callers that block or that have a loop of their own."""

import asyncio
import os
import threading
from collections.abc import AsyncGenerator, Coroutine, Generator
from concurrent.futures import Future
from typing import Any, TypeVar

import uvloop

Result = TypeVar("Result")

_starting = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_owner = 0
_END: Any = object()


def forked() -> bool:
    """Whether the loop's thread was left behind in the parent process."""
    return _loop is not None and _owner != os.getpid()


def submit(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    """Start the work in the background loop, which itself starts on first use."""
    global _loop, _owner
    if forked():
        work.close()
        raise RuntimeError(
            "Hermes was in use before this process was forked, and gRPC does not survive a fork. "
            "Fork before the first request, or start processes with `spawn`."
        )
    with _starting:
        if _loop is None:
            _owner, _loop = os.getpid(), uvloop.new_event_loop()
            threading.Thread(target=_loop.run_forever, name="hermes", daemon=True).start()
    return asyncio.run_coroutine_threadsafe(work, _loop)


def wait(work: Coroutine[Any, Any, Result]) -> Result:
    """Do the work in the background loop, and block until it is done. Ctrl-C cancels it."""
    if _loop is not None and asyncio._get_running_loop() is _loop:
        work.close()
        raise RuntimeError(
            "An async tool must not block on Hermes. Await `arun` or an AsyncClient, or make the tool sync."
        )
    future = submit(work)
    try:
        return future.result()
    finally:
        future.cancel()


async def join(work: Coroutine[Any, Any, Result]) -> Result:
    """Do the work in the background loop, and await it from another."""
    return await asyncio.wrap_future(submit(work))


def iterate(source: AsyncGenerator[Result]) -> Generator[Result]:
    """Read the source in the background loop, blocking. If it is left half read, the loop closes it later."""
    while (item := wait(_next(source))) is not _END:
        yield item


async def relay(source: AsyncGenerator[Result]) -> AsyncGenerator[Result]:
    """Read the source in the background loop, from another loop."""
    while (item := await join(_next(source))) is not _END:
        yield item


async def _next(source: AsyncGenerator[Result]) -> Result:
    return await anext(source, _END)
