"""The main program of a child process: `python -m hermes_agent.host.child LIFELINE SCRATCH QUIET ROLE`.

The lifeline is a socket to the parent. The child reports on it, and ends when it closes, however the parent went.
"""

import contextlib
import json
import os
import shutil
import signal
import socket
import sys
import threading
import time

ORPHAN_SECONDS = 2
EXIT_SECONDS = 2


def main() -> None:
    descriptor, scratch, quiet, role = sys.argv[1:]
    del sys.argv[1:]  # a tool file may parse them
    lifeline = socket.socket(fileno=int(descriptor))
    lifeline.set_inheritable(False)
    threading.Thread(target=_end_with_parent, args=(lifeline, scratch), daemon=True).start()

    def report(**news: object) -> None:
        with contextlib.suppress(OSError):
            lifeline.sendall(json.dumps(news).encode() + b"\n")

    from hermes_agent.host import roles
    from hermes_tools._wire import logs
    from hermes_tools._wire.errors import SetupError

    logs.configure(service=not quiet)
    try:
        roles.play(
            roles.Role(**json.loads(role)),
            on_ready=lambda address, problems: report(address=address, problems=problems),
            on_file=lambda path: report(loading=str(path)),
        )
    except SetupError as error:
        report(error=str(error))
    finally:
        ending = threading.Timer(EXIT_SECONDS, os._exit, [0])  # a tool's own thread must not keep the process alive
        ending.daemon = True
        ending.start()
        if _orphaned.is_set():
            os.killpg(0, signal.SIGKILL)


_orphaned = threading.Event()


def _end_with_parent(lifeline: socket.socket, scratch: str) -> None:
    with contextlib.suppress(OSError):
        lifeline.recv(1)
    _orphaned.set()
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGTERM)  # this process leads a group of its own, which holds whatever its tools started
    time.sleep(ORPHAN_SECONDS)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
