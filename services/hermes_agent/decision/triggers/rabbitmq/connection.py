"""Keeps one piece of work connected. After any failure it starts afresh, and the broker takes back what it had sent."""

import asyncio
import contextlib
import logging
import random
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any, Generic, TypeVar
from urllib.parse import urlsplit

import aio_pika
from aio_pika.abc import AbstractChannel

from hermes_agent.config import Config
from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.store import StoreError
from hermes_wire import tasks
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.events")

ANSWER_SECONDS = 30
CLOSE_SECONDS = 2
WATCH_SECONDS = 0.2
RETRY_SECONDS = 1
HEARTBEAT_SECONDS = 10

Settings = TypeVar("Settings")
Work = Callable[[], Coroutine[Any, Any, None]]


class Connection(Generic[Settings]):
    """`settings` picks what the work depends on from the config. While that is empty, nothing is connected.

    `prepare` declares and subscribes, and returns the work, which runs for good.
    """

    def __init__(
        self,
        purpose: str,
        definitions: Definitions,
        settings: Callable[[Config], Settings],
        prepare: Callable[[AbstractChannel, Settings], Awaitable[Work]],
    ) -> None:
        self._purpose, self._definitions, self._settings, self._prepare = purpose, definitions, settings, prepare
        self._url, self._complaint = "", ""
        for library in ("aiormq", "aio_pika"):  # they log every attempt, and an outage is reported once, here
            logging.getLogger(library).setLevel(logging.CRITICAL)

    async def keep_up(self) -> None:
        """Runs for good."""
        while True:
            self._url, settings = self._wanted()
            if not settings:
                await asyncio.sleep(WATCH_SECONDS)
                continue
            # In a task of its own, since the client may cancel whatever waits on a connection that drops.
            session = asyncio.create_task(self._session(settings))
            try:
                await asyncio.wait([session])
            finally:
                await tasks.cancel(session)
            if error := ConnectionError("The connection dropped.") if session.cancelled() else session.exception():
                self._complain(error)
                await asyncio.sleep(RETRY_SECONDS * random.uniform(0.5, 1.5))

    def _wanted(self) -> tuple[str, Settings]:
        config = self._definitions.config
        return config.events.broker or self._url, self._settings(config)

    async def _session(self, settings: Settings) -> None:
        """Returns when the config has changed."""
        async with contextlib.AsyncExitStack() as stack:
            async with asyncio.timeout(ANSWER_SECONDS):
                connection = await aio_pika.connect(_with_defaults(self._url, self._purpose))
                stack.push_async_callback(_close, connection)
                channel = await connection.channel(publisher_confirms=True, on_return_raises=True)
                work = asyncio.create_task((await self._prepare(channel, settings))())
                stack.push_async_callback(tasks.cancel, work)
            wire = await channel.get_underlay_channel()
            consumers = len(wire.consumers)  # type: ignore[attr-defined]
            while self._wanted() == (self._url, settings):
                await asyncio.wait([work], timeout=WATCH_SECONDS)
                if work.done():
                    work.result()
                    return
                if wire.is_closed:
                    await wire.closing  # raises the broker's reason, if it gave one
                if wire.is_closed or len(wire.consumers) < consumers:  # type: ignore[attr-defined]
                    raise ConnectionError("The connection dropped, or a queue was deleted.")
                if self._complaint:
                    log.info("The %s is connected to RabbitMQ again.", self._purpose)
                    self._complaint = ""

    def _complain(self, error: BaseException) -> None:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        cause = str(error) if isinstance(error, StoreError) else f"{name_of(self._url)}: {_explain(error)}"
        if cause != self._complaint:
            log.error("The %s is held up, and keeps trying. %s", self._purpose, cause)
        self._complaint = cause


def name_of(url: str) -> str:
    """Without the user and the password."""
    return f"RabbitMQ at {urlsplit(url).netloc.rpartition('@')[2]}"


async def problem(url: str, seconds: float) -> str:
    """Why it cannot log in to the virtual host. Empty if it can."""
    try:
        await _close(await asyncio.wait_for(aio_pika.connect(_with_defaults(url, "doctor")), seconds))
    except Exception as error:
        return _explain(error)
    return ""


def _explain(error: BaseException) -> str:
    if isinstance(error, TimeoutError):
        return "It did not answer in time. It may be out of reach, or have a memory or disk alarm."
    if isinstance(error, FileNotFoundError):
        return "The `cafile`, `certfile` or `keyfile` in its URL does not exist."
    if "Connection.OpenOk" in str(error):  # the client drops the broker's reason
        return "It refused the virtual host, which is missing or closed to this user."
    return describe_exception(error)


def _with_defaults(url: str, purpose: str) -> str:
    """The URL's own parameters come first, and win."""
    parts, name = urlsplit(url), f"hermes {purpose}".replace(" ", "-")
    return parts._replace(query=f"{parts.query}&heartbeat={HEARTBEAT_SECONDS}&name={name}".lstrip("&")).geturl()


async def _close(connection: aio_pika.abc.AbstractConnection) -> None:
    """Shielded, since a close over TLS outlasts being cancelled while the broker reads nothing."""
    with contextlib.suppress(Exception):
        await asyncio.wait_for(asyncio.shield(connection.close()), CLOSE_SECONDS)
