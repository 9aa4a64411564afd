"""Which mesh a command talks to: the one named, the project's running one, or one embedded for the occasion."""

import contextlib
import os
import shlex
import signal
import sys
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from hermes_agent.client import Client, background
from hermes_agent.config import Config, ConfigError, environment
from hermes_agent.host import serve_lock
from hermes_agent.host.embedded import EmbeddedMesh
from hermes_tools import Tls
from hermes_wire import export, logs, tls
from hermes_wire.redact import printable

NOTICE_SECONDS = 1.5


class Target:
    def __init__(self, project: Path, address: str | None) -> None:
        environment.load(project)
        logs.configure(service=False)
        self.project = project
        self._named = address or os.environ.get("HERMES_ADDRESS")
        self.address = self._named or serve_lock.find(project)
        self._flags = ["--project", str(project)] if project != Path() else []
        self._flags += ["--address", address] if address else []

    def command(self, *words: str) -> str:
        """A line to paste into the same shell, which reaches the same mesh."""
        return printable(shlex.join(["hermes", *words, *self._flags]))

    def as_holder(self, roles: Sequence[str]) -> list[str]:
        """The flags with which a command shows one of these roles. With a token, the token shows it."""
        return ["--user", "YOUR_NAME", "--role", roles[0]] if roles and not os.environ.get("HERMES_TOKEN") else []

    @cached_property
    def config(self) -> Config:
        return Config(self.project)

    def _tls(self) -> Tls | None:
        """The project's own mesh is reached with the project's own certificates, unless others are named."""
        with contextlib.suppress(ConfigError):  # the mesh may be running on its last good config
            if not tls.from_environment() and self._named in (None, "", self.config.services.decision):
                return self.config.tls
        return None

    @contextmanager
    def client(self, *, tools: bool = True, strict: bool = True) -> Iterator[Client]:
        """A command that only reads runs needs no `tools`. Unless `strict`, a broken tool file does not stop it."""
        if self.address:
            with Client(self.address, os.environ.get("HERMES_TOKEN"), tls=self._tls()) as client:
                yield client
            return
        mesh, interrupted = EmbeddedMesh(self.config), False
        try:
            background.wait(_start(mesh, tools, strict))
            with Client(mesh.address, os.environ.get("HERMES_TOKEN")) as client:
                yield client
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            stop(mesh.stop(hurry=interrupted))


async def _start(mesh: EmbeddedMesh, tools: bool, strict: bool) -> None:
    if tools:
        await mesh.start_router(local_tools=await mesh.start_project_tools(), strict=strict)
    await mesh.start_decision()


def stop(taking_down: Coroutine[None, None, None]) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):  # from here a signal ends this process, and the tools follow it
        signal.signal(number, signal.SIG_DFL)
    stopping = background.submit(taking_down)
    try:
        stopping.result(NOTICE_SECONDS)
    except TimeoutError:
        print("Waiting for the tools to finish. Ctrl-C ends them now.", file=sys.stderr)
        stopping.result()
    export.flush()
