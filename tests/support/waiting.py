"""Waiting for a condition. The timeout is long so that a busy machine fails no test; nothing asserts on it."""

import asyncio
import inspect
import time

WAIT_SECONDS = 30
_PAUSE = 0.02


def eventually(check, what="", *, seconds=WAIT_SECONDS):
    """The first true value of `check()`. An AssertionError or an OSError from it means "not yet"."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            if last := check():
                return last
        except (AssertionError, OSError) as error:
            last = error
        _give_up_after(deadline, what or check, last)
        time.sleep(_PAUSE)


async def eventually_async(check, what="", *, seconds=WAIT_SECONDS):
    """The same, while the event loop goes on running. `check` may be sync or async."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            last = check()
            if last := await last if inspect.isawaitable(last) else last:
                return last
        except (AssertionError, OSError) as error:
            last = error
        _give_up_after(deadline, what or check, last)
        await asyncio.sleep(_PAUSE)


def _give_up_after(deadline, what, last):
    if time.monotonic() > deadline:
        raise TimeoutError(f"Gave up waiting for {what}. Last seen: {last!r}")
