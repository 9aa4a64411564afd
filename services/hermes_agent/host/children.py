"""Child processes that are started again when they die, and that never outlive this one."""

import asyncio
import contextlib
import json
import logging
import os
import signal
import socket
import sys
import tempfile
import time
from dataclasses import asdict, replace

from hermes_agent.host.roles import Role
from hermes_tools._wire import limits, tasks
from hermes_tools._wire.errors import SetupError

log = logging.getLogger("hermes.host")

START_SECONDS = 120
FIRST_PAUSE_SECONDS = 0.1
LONGEST_PAUSE_SECONDS = 10
_SOCKET_FOLDER_CHARACTERS = 70  # a socket's whole path must fit in about 100


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """For sockets that only this user can reach."""
    parent = tempfile.gettempdir()
    plain = len(parent) <= _SOCKET_FOLDER_CHARACTERS and parent.isascii() and not set(parent) & set("%?# ")
    return tempfile.TemporaryDirectory(prefix="hermes-", dir=parent if plain else "/tmp", ignore_cleanup_errors=True)


class Child:
    def __init__(self, role: Role, scratch: str, *, quiet: bool) -> None:
        self.title = "the tool process" if role.name == "tools" else f"the {role.name} service"
        self.address = ""
        self.problems: list[str] = []
        self._role, self._scratch, self._quiet = role, scratch, quiet
        self._process: asyncio.subprocess.Process | None = None
        self._keeper: asyncio.Task[None] | None = None

    async def spawn(self) -> None:
        ours, theirs = socket.socketpair()
        self._news, self._lifeline = await asyncio.open_connection(sock=ours, limit=limits.MESSAGE_BYTES)
        with theirs:
            arguments = (str(theirs.fileno()), self._scratch, "quiet" * self._quiet, json.dumps(asdict(self._role)))
            # Its own session keeps the terminal's Ctrl-C from it, so that the parent decides the order of stopping.
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-u", "-m", "hermes_agent.host.child", *arguments),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=2,  # what a tool prints must not mix with a command's output
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    async def ready(self) -> None:
        """Wait until it listens, and keep it alive from then on. Raises SetupError."""
        await self._await_address()
        self._role = replace(self._role, listen=self.address)
        self._keeper = asyncio.create_task(self._keep_alive())

    async def stop(self, seconds: float = limits.DRAIN_SECONDS + 3) -> None:
        if self._keeper:
            await tasks.cancel(self._keeper)
        if self._process:
            with contextlib.suppress(ProcessLookupError, TimeoutError):
                self._process.terminate()
                await asyncio.wait_for(self._process.wait(), seconds)
            await self._bury()

    async def _await_address(self) -> None:
        doing = "as it started"
        try:
            async with asyncio.timeout(START_SECONDS):
                while line := await self._news.readline():
                    news = json.loads(line)
                    if "error" in news:
                        raise SetupError(news["error"])
                    if "address" in news:
                        self.address, self.problems = news["address"], news["problems"]
                        return
                    doing = f"while loading {news['loading']}"
        except TimeoutError:
            raise SetupError(f"{self.title.capitalize()} hung for {START_SECONDS} s {doing}.") from None
        raise SetupError(f"{self.title.capitalize()} ended {doing}.")

    async def _keep_alive(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            assert self._process
            began = time.monotonic()
            status = await self._process.wait()
            await self._bury()
            pause = FIRST_PAUSE_SECONDS if time.monotonic() - began > 60 else min(pause * 2, LONGEST_PAUSE_SECONDS)
            log.warning("%s ended with status %s; starting it again.", self.title.capitalize(), status)
            await asyncio.sleep(pause)
            await self.spawn()
            try:
                await self._await_address()
            except SetupError as error:
                log.error("%s", error)
                with contextlib.suppress(ProcessLookupError):
                    self._process.kill()

    async def _bury(self) -> None:
        """End whatever is left of its process group."""
        if process := self._process:
            self._process = None
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            self._lifeline.close()
            await process.wait()
