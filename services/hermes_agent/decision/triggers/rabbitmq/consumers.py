"""Consumes keys, and gives their messages to the bus. The store decides, so a stale or repeated key starts nothing.

A key is acknowledged when its run has begun, and not when that ends, so no run meets the broker's consumer timeout.
"""

import asyncio
import functools
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from hermes_agent.decision.triggers.bus import Bus, gather_any
from hermes_agent.decision.triggers.message import Message
from hermes_agent.decision.triggers.rabbitmq import queues
from hermes_agent.decision.triggers.rabbitmq.connection import Work

HOLD_SECONDS = 30  # This is below RabbitMQ's shortest consumer timeout, which is a minute.


@dataclass(eq=False)
class _Held:
    """A delivery that is not yet acknowledged. It has `waited` if its subscriber had no room for it."""

    delivery: AbstractIncomingMessage
    since: float = field(default_factory=time.monotonic)
    waited: bool = False

    @property
    def key(self) -> str:
        """The message's key. It is empty for a delivery that no relay sent."""
        body = self.delivery.body
        return body.decode() if len(body) <= 64 and body.isalnum() else ""


class Consumers:
    def __init__(self, bus: Bus, store_id: str) -> None:
        self.wakeup = asyncio.Event()
        self._bus, self._store_id = bus, store_id

    async def prepare(self, channel: AbstractChannel, subscribers: Mapping[str, int]) -> Work:
        holding: dict[str, list[_Held]] = {name: [] for name in subscribers}
        for name, max_concurrency in subscribers.items():
            await channel.set_qos(prefetch_count=max_concurrency)  # It applies to the consumer that is made next.
            queue = await queues.declare(channel, self._store_id, name)
            await queue.consume(functools.partial(self._arrive, holding[name]))
        return functools.partial(self._run, holding, subscribers)

    async def _arrive(self, held: list[_Held], delivery: AbstractIncomingMessage) -> None:
        held.append(_Held(delivery))
        self.wakeup.set()

    async def _run(self, holding: Mapping[str, list[_Held]], subscribers: Mapping[str, int]) -> None:
        while True:
            self.wakeup.clear()
            if any(holding.values()):
                active_counts = await self._bus.store.active_counts()
                await gather_any(
                    self._dispatch(name, held, subscribers[name] - active_counts.get(name, 0))
                    for name, held in holding.items()
                    if held
                )
            await self.wakeup.wait()

    async def _dispatch(self, subscriber: str, held: list[_Held], room: int) -> None:
        if room > 0:
            wanted = await self._drop_stale(subscriber, held)
            await self._yield_to_priority(subscriber, held, wanted)
            first = sorted(wanted, key=lambda each: (-wanted[each].priority, each.key))[:room]
            await gather_any(self._deliver(held, each, wanted[each]) for each in first)
            waiting = [each for each in wanted if each in held]
        else:
            waiting = list(held)
        for each in waiting:
            each.waited = True
            if time.monotonic() - each.since > HOLD_SECONDS:
                await _requeue(held, each)

    async def _drop_stale(self, subscriber: str, held: list[_Held]) -> dict[_Held, Message]:
        """Acknowledges stale keys, and returns the others. One that arrives during the read is left for later."""
        arrived, wanted = list(held), {}
        due = {each.key: each for each in await self._bus.store.due_among([each.key for each in arrived])}
        for each in arrived:
            if (message := due.pop(each.key, None)) and message.subscriber == subscriber:
                wanted[each] = message
            else:
                await _acknowledge(held, each)
        return wanted

    async def _yield_to_priority(self, subscriber: str, held: list[_Held], wanted: dict[_Held, Message]) -> None:
        """Requeues keys that have waited while a more urgent one came, since the broker orders only unsent keys."""
        if waited := [each for each in wanted if each.waited]:
            highest = max((each.priority for each in await self._bus.store.queued(subscriber, 1)), default=0)
            for each in waited:
                if wanted[each].priority < highest:
                    del wanted[each]
                    await _requeue(held, each)

    async def _deliver(self, held: list[_Held], one: _Held, message: Message) -> None:
        if await self._bus.attempt(self._bus.deliver, message):
            await _acknowledge(held, one)


async def _acknowledge(held: list[_Held], one: _Held) -> None:
    held.remove(one)
    await one.delivery.ack()


async def _requeue(held: list[_Held], one: _Held) -> None:
    held.remove(one)
    await one.delivery.nack(requeue=True)
