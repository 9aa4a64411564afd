"""Child processes whose output goes to files, and that a test can always end."""

import contextlib
import json
import os
import signal
import subprocess
import tempfile

import psutil

from tests.support.ports import is_listening
from tests.support.waiting import WAIT_SECONDS, eventually


class Output:
    """Ways to read what a command has printed. A subclass has `command`, `code`, `stdout` and `stderr`."""

    def __repr__(self):
        return f"`{' '.join(self.command)}` (exit {self.code})\nstdout: {self.stdout}\nstderr: {self.stderr}"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        """Standard output, which must hold one JSON value and nothing else."""
        try:
            return json.loads(self.stdout)
        except ValueError:
            raise AssertionError(f"No JSON from {self!r}") from None

    @property
    def json_lines(self):
        return [json.loads(line) for line in self.stdout.split("\n") if line]


class Process(Output):
    """A running or ended command. `address` is where it listens, once `wait_until_listening` has seen that."""

    def __init__(self, command, *, cwd=None, env=None, stdin="", user=None):
        self.command = [str(word) for word in command]
        self.address = None
        self._outputs = [tempfile.TemporaryFile("a+b") for _ in range(2)]  # noqa: SIM115
        self._final_outputs = None
        with tempfile.TemporaryFile() as typed:
            typed.write(stdin.encode())
            typed.seek(0)
            out, err = self._outputs
            self._child = subprocess.Popen(
                self.command, cwd=cwd, env=env, stdin=typed, stdout=out, stderr=err, process_group=0, user=user
            )
        self.pid = self._child.pid

    @property
    def code(self):
        """The exit status, or None while it runs."""
        return self._child.poll()

    @property
    def stdout(self):
        return self._read(0)

    @property
    def stderr(self):
        return self._read(1)

    def wait(self, seconds=WAIT_SECONDS):
        """Returns the exit status."""
        try:
            return self._child.wait(seconds)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"Still running: {self!r}") from None

    def wait_until_listening(self, address):
        eventually(lambda: self.code is not None or is_listening(address), self)
        assert self.code is None, f"Ended before it listened: {self!r}"
        self.address = address
        return self

    def descendants(self):
        """As psutil processes. Ask before ending this one."""
        return psutil.Process(self.pid).children(recursive=True)

    def send(self, number):
        self._child.send_signal(number)

    def interrupt(self):
        """Ctrl-C, which a terminal sends to the whole process group. Returns the exit status."""
        os.killpg(self.pid, signal.SIGINT)
        return self.wait()

    def stop(self):
        """SIGTERM to this process alone. Returns the exit status."""
        self.send(signal.SIGTERM)
        return self.wait()

    def kill(self):
        """SIGKILL to this process alone."""
        self.send(signal.SIGKILL)
        return self.wait()

    def close(self):
        """Kill it and what it started. Its output stays readable."""
        if self.code is None:
            for child in self.descendants():
                with contextlib.suppress(psutil.NoSuchProcess):
                    child.kill()
            self.kill()
        self._final_outputs = [self.stdout, self.stderr]
        for file in self._outputs:
            file.close()

    def _read(self, index):
        if self._final_outputs:
            return self._final_outputs[index]
        descriptor = self._outputs[index].fileno()
        return os.pread(descriptor, os.fstat(descriptor).st_size, 0).decode(errors="replace")


def has_ended(process):
    """For a psutil process. An orphan stays a zombie where nothing reaps it, as in many containers."""
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
