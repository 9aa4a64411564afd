"""The main function of a process that is one server."""

import asyncio
import contextlib
import gc
import logging
import resource
import signal
from collections.abc import Callable, Iterable

import uvloop

from hermes_wire import export, logs, probes

log = logging.getLogger("hermes")

OPEN_FILES = 65_536


def stop_on_signal(*signals: signal.Signals) -> asyncio.Event:
    """An event that the first of these signals sets. A second one ends the process at once."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()

    def on_signal() -> None:
        stop.set()
        for number in signals:
            loop.remove_signal_handler(number)
            signal.signal(number, signal.SIG_DFL)

    for number in signals:
        loop.add_signal_handler(number, on_signal)
    return stop


def allow_all_open_files() -> None:
    """Raise the limit on open files from the usual 1,024, or 256 on macOS: each run has a connection to its model."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))


def run_until_signalled(
    server: probes.Service,
    title: str,
    problems: Iterable[str] = (),
    on_ready: Callable[[str], None] | None = None,
    finish_start: Callable[[], None] = lambda: None,
) -> None:
    """Serve until SIGTERM or SIGINT, then drain. A second signal ends the process at once.

    `finish_start` runs once the server listens and before that is announced, so it can still fail the start.
    """
    signals = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}

    async def main() -> None:
        stop = stop_on_signal(*signals)
        async with probes.running(server):
            finish_start()
            gc.freeze()  # What start-up made lives for good, so the collector need not look at it again.
            gc.set_threshold(20_000)  # A call makes hundreds of objects, nearly all of which it frees itself.
            log.info("%s is listening on %s", title, server.address)
            for problem in problems:
                log.log(logging.INFO if on_ready else logging.ERROR, "%s", problem)
            if on_ready:
                on_ready(server.address)
            await stop.wait()
            log.info("%s is draining", title)

    if not logging.getLogger("hermes").level:
        logs.configure(service=True)
    try:
        uvloop.run(main())
    finally:
        export.flush()
        for number, handler in signals.items():  # The calling program may go on, and needs its own handlers.
            signal.signal(number, handler or signal.SIG_DFL)
