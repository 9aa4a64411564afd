"""The main program of a child process: `python -m hermes_agent.host.child LIFELINE SCRATCH QUIET ROLE`.

The lifeline is a socket to the parent. The child reports on it, and ends when it closes, however the parent ended.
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
    del sys.argv[1:]  # A tool file may parse them.
    lifeline = socket.socket(fileno=int(descriptor))
    lifeline.set_inheritable(False)
    given = json.loads(role)
    # A tool that is stuck in C code, such as a regular expression, lets no thread run. So a fork watches the lifeline.
    if given["name"] != "tools":
        threading.Thread(target=_end_with_parent, args=(lifeline, scratch), daemon=True).start()
    elif os.fork() == 0:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        _end_with_parent(lifeline, scratch)

    def report(**message: object) -> None:
        with contextlib.suppress(OSError):
            lifeline.sendall(json.dumps(message).encode() + b"\n")

    from hermes_agent.host import roles
    from hermes_wire import logs
    from hermes_wire.errors import SetupError

    logs.configure(service=not quiet)
    try:
        roles.run(
            roles.Role(**given),
            on_ready=lambda address, problems: report(address=address, problems=problems),
            on_file=lambda path: report(loading=str(path)),
        )
    except SetupError as error:
        report(error=str(error))
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    finally:
        ending = threading.Timer(EXIT_SECONDS, os._exit, [0])  # A tool's own thread must not keep the process alive.
        ending.daemon = True
        ending.start()


def _end_with_parent(lifeline: socket.socket, scratch: str) -> None:
    with contextlib.suppress(OSError):
        lifeline.recv(1)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGTERM)  # The child leads a process group, which holds whatever its tools started.
    deadline = time.monotonic() + ORPHAN_SECONDS
    while os.getpgrp() in (os.getpid(), os.getppid()) and time.monotonic() < deadline:  # The leader still lives.
        time.sleep(0.02)
    os.killpg(0, signal.SIGKILL)


if __name__ == "__main__":
    main()
