"""The `hermes` command. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import os
import signal
import sys

FAILED = 1
WRONG_USAGE = 2
INTERRUPTED = 130


def main() -> None:
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # its own log repeats, less clearly, what Hermes reports
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")  # or it would restart its threads around each child's start
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    from hermes_agent.cli.app import app

    try:
        app(prog_name="hermes")
    except Exception as error:
        from hermes_agent.cli import failures

        sys.exit(failures.report(error))
