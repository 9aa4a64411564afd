"""Moves messages along. Each move is one transaction, which any process may make and only one can.

A message is handled by an ordinary run, which begins in the transaction that takes the message. When that run has
ended, one more finishes the message and stores the next. So nothing here needs a lease, or is lost with a process.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Awaitable, Callable, Container, Iterable, Sequence
from dataclasses import replace

from hermes_agent.config import ConfigError
from hermes_agent.decision.loop.steps import Retried
from hermes_agent.decision.runs.admission import Busy, Stopping
from hermes_agent.decision.runs.definitions import Definitions, NotAllowed, Undefined
from hermes_agent.decision.runs.journal import LeaseLost
from hermes_agent.decision.runs.runner import Runner
from hermes_agent.decision.runs.store import RequestKey, StepLog
from hermes_agent.decision.triggers import messages, notices, outcomes, routing, starting
from hermes_agent.decision.triggers.message import Message
from hermes_agent.decision.triggers.messages import Messages
from hermes_agent.store import Conflict, Statement, StoreError
from hermes_agent.store.ids import new_id

log = logging.getLogger("hermes.events")

ORPHANED_SECONDS = 30  # for every replica to have read a config that adds a subscriber
_NOT_NOW = (Conflict, LeaseLost, Busy, Stopping)


class Bus:
    """Every method raises StoreError. `stirred` is set whenever this process has made more to do."""

    def __init__(self, store: Messages, runner: Runner, definitions: Definitions, step_log: StepLog) -> None:
        self.store, self.stirred = store, asyncio.Event()
        self._runner, self._definitions, self._step_log = runner, definitions, step_log

    async def publish(self, routed: Sequence[Message]) -> None:
        """Raises Conflict if the publisher has used the message's id."""
        await self._write(self._creations(routed))

    async def replay(self, routed: Sequence[Message]) -> None:
        """The first is a stored message as it is to be. Raises Conflict if it has changed meanwhile."""
        await self._write([*self._change(routed[0]), *self._creations(routed[1:])])

    async def finish(self, root: str = "") -> bool:
        """Ends the messages that have expired or been handled. Returns whether there were any."""
        finished = await self._each(self._finish, await self.store.handled(root))
        return await self._each(self._expire, await self.store.expired(root)) or finished

    async def hand_out(self, root: str = "", *, but: Container[str] = ()) -> bool:
        """Gives subscribers the messages that they have room for. Returns whether any moved."""
        if not (waited_for := [name for name in await self.store.waited_for() if name not in but]):
            return False
        at_work, taken = await self.store.at_work(), []
        for name in waited_for:
            if (subscriber := self._definitions.config.subscribers.get(name)) is None:
                taken += await self.store.queued(name, messages.AT_ONCE, root, waited=0 if root else ORPHANED_SECONDS)
            elif (room := subscriber.max_concurrency - at_work.get(name, 0)) > 0:
                taken += await self.store.queued(name, room, root)
        return await self._each(self.deliver, taken)

    async def deliver(self, message: Message) -> None:
        """Starts a message's run. Raises Conflict if it has moved or its subscriber is full, Busy, Stopping."""
        if message.expires is not None and message.expires <= time.time():
            return await self._expire(message)
        if (subscriber := self._definitions.config.subscribers.get(message.subscriber)) is None:
            return await self._write(self._change(message.passed_on("It is no longer in the config.")))
        earlier = await self._step_log.state(message.run_id) if message.run_id else None
        if message.run_id and earlier is None:
            lost = "Its run has been deleted, so another try might repeat a write. Publish it anew, under another id."
            return await self._write(self._change(message.ended("dead", lost)))
        try:
            started = starting.of_subscriber(self._definitions, subscriber, message)
        except (Undefined, NotAllowed, ConfigError) as error:
            return await self._write(self._change(message.ended("dead", str(error))))
        if earlier and starting.supersedes(started, earlier):
            earlier = None
        taken = replace(
            message, state="processing", emits=subscriber.emits, run_id=earlier.run_id if earlier else new_id()
        )
        taking = messages.taking(taken, subscriber.max_concurrency)
        if earlier is None:
            parent = {"traceparent": message.traceparent}
            await self._runner.start(started, RequestKey(), parent, run_id=taken.run_id, alongside=taking)
        elif not earlier.ended or earlier.name == "succeeded":  # a person has retried it, or only its result was amiss
            await self._write(taking)
        elif await self._runner.continue_with(earlier, [Retried()], alongside=taking) is None:
            raise Conflict
        return None

    async def attempt(self, move: Callable[[Message], Awaitable[None]], message: Message) -> bool:
        """Whether it moved. One that another process moved first, or that must wait, is no failure."""
        with contextlib.suppress(*_NOT_NOW):
            try:
                await move(message)
            except (*_NOT_NOW, StoreError):
                raise
            except Exception as error:  # it would be first in line for good, and hold up all the others
                log.exception("Message %s met a fault in Hermes", message.key)
                reason = f"It met a fault in Hermes ({type(error).__name__}), which is in the log."
                await self._write(self._change(message.ended("dead", reason)))
            return True
        return False

    async def _each(self, move: Callable[[Message], Awaitable[None]], found: Iterable[Message]) -> bool:
        return await together(self.attempt(move, message) for message in found)

    async def _expire(self, message: Message) -> None:
        await self._write(
            self._change(message.ended("expired", f"Its ttl passed while it was queued. {message.reason}".strip()))
        )

    async def _finish(self, message: Message) -> None:
        if (run := await self._step_log.state(message.run_id)) is None:
            outcome = outcomes.Outcome(message.ended("dead", "Its run was deleted before its outcome was read."))
        elif run.ended:
            outcome = outcomes.judge(message, run, patient=not self._runner.embedded)
        else:
            raise Conflict
        emitted = routing.by_type(outcome.emitted, self._definitions.config) if outcome.emitted else []
        await self._write([*self._change(outcome.message, outcome.delay), *self._creations(emitted)])

    def _change(self, message: Message, delay: float = 0) -> list[Statement]:
        if message.state == "dead":
            complaint = "Message %s from `%s` is dead. `hermes events list --state dead` says why."
            log.warning(complaint, message.message_id, message.publisher)
        return [messages.change(message, delay), *notices.of_message(self._definitions.config, message)]

    def _creations(self, routed: Iterable[Message]) -> list[Statement]:
        config = self._definitions.config
        return [made for each in routed for made in (messages.creation(each), *notices.of_message(config, each))]

    async def _write(self, statements: Sequence[Statement]) -> None:
        await self.store.database.write(statements)
        self.stirred.set()


async def together(moves: Iterable[Awaitable[object]]) -> bool:
    """Whether any says that it was made. A failure is raised only when all have ended."""
    results = await asyncio.gather(*moves, return_exceptions=True)
    for result in results:
        if isinstance(result, BaseException):
            raise result
    return any(results)
