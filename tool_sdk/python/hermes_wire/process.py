"""The main function of a process that is one server."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import Callable, Iterable
from typing import Protocol

import uvloop

from hermes_wire import export, logs, probes

log = logging.getLogger("hermes")

OPEN_FILES = 65_536

OnReady = Callable[[str], None]


class Serving(Protocol):
    """Listens from entry to exit, and drains on the way out."""

    address: str

    async def readiness_problem(self) -> str:
        """What keeps it from doing its work just now, if anything."""

    async def __aenter__(self) -> object: ...
    async def __aexit__(self, *error: object) -> None: ...


def allow_all_open_files() -> None:
    """Each run in flight has a connection to its model, and the usual soft limit is 1,024, or 256 on macOS."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


def run_until_signalled(
    server: Serving,
    title: str,
    problems: Iterable[str] = (),
    on_ready: OnReady | None = None,
    finish_start: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGTERM or SIGINT, then drain. A second signal ends the process at once.

    `finish_start` runs once the server listens and before that is announced, so it can still fail the start.
    """
    signals = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    async def main() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in signals:
            loop.add_signal_handler(number, stop.set)
        async with probes.serve() as health, server, health.ready_unless(server.readiness_problem):
            finish_start()
            gc.freeze()  # what start-up made lives for good, so the collector need not look at it again
            gc.set_threshold(20_000)  # a call makes hundreds of objects, nearly all of which it frees itself
            log.info("%s is listening on %s", title, server.address)
            for problem in problems:
                log.log(logging.INFO if on_ready else logging.ERROR, "%s", problem)
            if on_ready:
                on_ready(server.address)
            await stop.wait()
            for number in signals:
                loop.remove_signal_handler(number)
                signal.signal(number, signal.SIG_DFL)
            log.info("%s is draining", title)

    if not logging.getLogger("hermes").level:
        logs.configure(service=True)
    try:
        uvloop.run(main())
    finally:
        export.flush()
        for number, handler in signals.items():  # the program may go on
            signal.signal(number, handler or signal.SIG_DFL)
