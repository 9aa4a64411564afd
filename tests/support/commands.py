"""Runs a `hermes` command in the test's own process, which saves the second that a new one spends on imports.

The command gets its own arguments, folder, environment, standard streams, logging and signal handlers, and all of them
are put back afterwards. A project's tools still run in a child process, as they do for users.
"""

import contextlib
import gc
import importlib
import logging
import os
import re
import signal
import sys
import tempfile
import threading
import warnings
from unittest import mock

import pytest

import hermes_agent
from hermes_agent.config import environment
from tests.support.processes import Output

# Python, the C library, gRPC and OpenTelemetry read these variables once in a process's life.
_READ_AT_START = re.compile(r"^(export )?(PYTHON|LC_|LANG|TZ|TMPDIR|GRPC_|OTEL_|SSL_|HF_)", re.MULTILINE)
_CONFIGURED_LOGGERS = ("", "hermes", "asyncpg", "opentelemetry")
_STREAMS = {"stdin": "r", "stdout": "w", "stderr": "w"}

# uvloop starts a process by a fork that runs Python's hooks, and OpenTelemetry's allocate. A collection there would
# finalise what earlier tests left behind, without the threads that it belongs to, and crash the child.
os.register_at_fork(after_in_child=gc.disable)


class Command(Output):
    """An ended command, which is read like an ended Process."""

    def __init__(self, arguments, *, cwd, env, stdin, seconds):
        self.command = ["hermes", *map(str, arguments)]
        with _standard_streams(stdin) as outputs, _interpreter(self.command, cwd, env), _logging(), _signals(seconds):
            self.code = _main()
        self.stdout, self.stderr = outputs

    def close(self):
        """Nothing of it is left running."""


def needs_own_process(arguments, cwd, env):
    """Whether the command takes over its process, has settings that are read at start-up, or runs beside the test."""
    changed = [name for name in {*env, *os.environ} if env.get(name) != os.environ.get(name)]
    env_files = [file.read_text(errors="replace") for file in cwd.rglob(".env") if file.is_file()]
    return bool(
        {"serve", "service"} & set(arguments[:2])
        or _READ_AT_START.search("\n".join([*changed, *env_files]))
        or threading.current_thread() is not threading.main_thread()
    )


def _main():
    """The exit status. An exception that would end a real process with a traceback fails the test."""
    try:
        importlib.import_module("hermes_agent.cli").main()
    except SystemExit as end:
        if isinstance(end.code, str):
            print(end.code, file=sys.stderr)
            return 1
        return end.code or 0
    return 0


@contextlib.contextmanager
def _standard_streams(typed):
    """Replaces descriptors 0 to 2, which child processes inherit too. Yields a list that gets the two outputs."""
    outputs = []
    with contextlib.ExitStack() as files:
        stdin, *written = [files.enter_context(tempfile.TemporaryFile("a+b")) for _ in _STREAMS]
        stdin.write(typed.encode())
        stdin.seek(0)
        with contextlib.ExitStack() as undo:
            for number, (file, (name, mode)) in enumerate(zip([stdin, *written], _STREAMS.items(), strict=True)):
                undo.callback(os.close, saved := os.dup(number))
                undo.callback(os.dup2, saved, number)
                os.dup2(file.fileno(), number)
                stream = undo.enter_context(open(number, mode, buffering=1, closefd=False))
                undo.enter_context(mock.patch.object(sys, name, stream))
            yield outputs
        for file in written:
            file.seek(0)
            outputs.append(file.read().decode(errors="replace"))


@contextlib.contextmanager
def _interpreter(argv, cwd, env):
    """The project's modules are imported afresh, and so are the command's, which look at the terminal as they load."""
    folders = (f"{cwd}/", f"{hermes_agent.__path__[0]}/cli/")

    def take_modules():
        files = {name: str(getattr(module, "__dict__", {}).get("__file__")) for name, module in [*sys.modules.items()]}
        return {name: sys.modules.pop(name) for name, file in files.items() if file.startswith(folders)}

    earlier = take_modules()
    try:
        with (
            contextlib.chdir(cwd),
            mock.patch.dict(os.environ, env, clear=True),
            mock.patch.dict(environment._from_files, clear=True),
            mock.patch.dict(environment._withheld, clear=True),
            mock.patch.multiple(sys, argv=argv, path=list(sys.path)),
        ):
            yield
    finally:
        take_modules()
        sys.modules.update(earlier)
        vars(hermes_agent).pop("cli", None)
        if "hermes_agent.cli" in earlier:
            hermes_agent.cli = earlier["hermes_agent.cli"]


@contextlib.contextmanager
def _logging():
    """Logs and warnings go to standard error, as in a new process, and not to pytest's report."""
    levels = {logger: logger.level for logger in map(logging.getLogger, _CONFIGURED_LOGGERS)}
    disabled = logging.root.manager.disable
    with mock.patch.object(logging.root, "handlers", []), warnings.catch_warnings(record=True) as warned:
        for hidden_by_default in (DeprecationWarning, PendingDeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", hidden_by_default)
        try:
            yield
        finally:
            sys.stderr.writelines(f"{warning.category.__name__}: {warning.message}\n" for warning in warned)
            logging.disable(disabled)
            for logger, level in levels.items():
                logger.setLevel(level)


@contextlib.contextmanager
def _signals(seconds):
    """Fails the test if the command is still running after `seconds`."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGALRM)}
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"The command was still running after {seconds} s."))
    signal.alarm(seconds)
    try:
        yield
    finally:
        signal.alarm(0)
        for number, handler in handlers.items():
            signal.signal(number, handler)
