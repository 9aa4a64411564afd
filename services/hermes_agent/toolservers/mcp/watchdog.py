"""Runs an MCP server, and ends it with Hermes: `python watchdog.py HERMES_PID PROGRAM ARGUMENT...`.

The SDK starts this as the leader of a process group, out of reach of whatever ends Hermes's own. A server should stop
when its input closes, but not all do, and a launcher such as npx leaves children. Only the standard library is here.
"""

import contextlib
import os
import signal
import subprocess
import sys
import time

POLL_SECONDS = 0.05
GRACE_SECONDS = 1


def watch(hermes: int, command: list[str]) -> str:
    """Run the server until it or Hermes ends. Returns a sentence on how the server ended."""
    try:
        server = subprocess.Popen(command)
    except OSError as error:
        return f"Cannot run `{command[0]}`: {error.strerror}."
    os.close(0)  # With these copies closed, Hermes and the server each see the other close its pipe.
    os.close(1)
    while server.poll() is None and os.getppid() == hermes:
        time.sleep(POLL_SECONDS)
    os.killpg(0, signal.SIGTERM)
    status = server.wait(GRACE_SECONDS)
    return f"It ended with status {status}." if status >= 0 else f"It was ended by signal {-status}."


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: None)  # The server would inherit SIG_IGN.
    if os.getpgrp() != os.getpid():
        os.setpgid(0, 0)
    try:
        with contextlib.suppress(OSError, subprocess.TimeoutExpired):
            print(watch(int(sys.argv[1]), sys.argv[2:]), file=sys.stderr, flush=True)
    finally:
        os.killpg(0, signal.SIGKILL)
