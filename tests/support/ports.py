"""Loopback ports that stay free until a test uses them, and while it restarts a server on them.

They lie below the range that the kernel hands out for port 0 and for outgoing connections. A process claims one by
locking that byte of a file which all test processes share, and holds the claim until it ends.
"""

import fcntl
import functools
import os
import random
import socket
import tempfile

_unclaimed = random.SystemRandom().sample(range(20_000, 32_000), 12_000)


def free_port():
    """A port that is free for both TCP and UDP, and that no other test process is given."""
    while True:
        port = _unclaimed.pop()
        try:
            fcntl.lockf(_claims(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            for kind in (socket.SOCK_STREAM, socket.SOCK_DGRAM):
                with socket.socket(type=kind) as trial:
                    trial.bind(("127.0.0.1", port))
        except OSError:
            continue
        return port


def free_address():
    return f"127.0.0.1:{free_port()}"


def is_listening(address):
    host, _, port = address.rpartition(":")
    with socket.socket() as caller:
        return caller.connect_ex((host, int(port))) == 0


@functools.cache
def _claims():
    path = os.path.join(tempfile.gettempdir(), f"hermes-test-ports-{os.getuid()}")
    return os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
