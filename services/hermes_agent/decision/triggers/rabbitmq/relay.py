"""Publishes the keys in the outbox. A message is marked only once the broker has confirmed, so it may go twice."""

import asyncio
import functools
import time
from collections.abc import Mapping

from aio_pika import DeliveryMode, Message
from aio_pika.abc import AbstractChannel

from hermes_agent.decision.triggers.rabbitmq import queues
from hermes_agent.decision.triggers.rabbitmq.connection import TIMEOUT_SECONDS, Work
from hermes_agent.decision.triggers.rabbitmq.outbox import Entry, Outbox

AUDIT_SECONDS = 10
RESEND_SECONDS = 3600


class Relay:
    def __init__(self, outbox: Outbox, store_id: str) -> None:
        self.wakeup = asyncio.Event()
        self._outbox, self._store_id = outbox, store_id

    async def prepare(self, channel: AbstractChannel, subscribers: Mapping[str, int]) -> Work:
        for name in subscribers:
            await queues.declare(channel, self._store_id, name)
        return functools.partial(self._run, channel, subscribers)

    async def _run(self, channel: AbstractChannel, subscribers: Mapping[str, int]) -> None:
        audited = -float("inf")
        sent: set[Entry] = set()  # A row that a delivery has locked cannot be marked, and is read again.
        while True:
            self.wakeup.clear()
            if time.monotonic() - audited > AUDIT_SECONDS:
                for name, prefetch in subscribers.items():
                    await self._audit(channel, name, prefetch)
                audited = time.monotonic()
            entries = await self._outbox.due(subscribers)
            fresh, sent = [entry for entry in entries if entry not in sent], set(entries)
            if entries:
                async with asyncio.timeout(TIMEOUT_SECONDS), asyncio.TaskGroup() as group:
                    for entry in fresh:
                        group.create_task(self._publish(channel, entry))
                await self._outbox.mark(entries)
            if not fresh:
                await self.wakeup.wait()

    async def _publish(self, channel: AbstractChannel, entry: Entry) -> None:
        """Publishes one key. Raises unless a queue has taken it."""
        message = Message(entry.key.encode(), priority=entry.priority, delivery_mode=DeliveryMode.PERSISTENT)
        queue = queues.queue_name(self._store_id, entry.subscriber)
        await channel.default_exchange.publish(message, queue, mandatory=True)

    async def _audit(self, channel: AbstractChannel, subscriber: str, prefetch: int) -> None:
        """Relays again what the broker may have lost. It tells only how many keys a queue has, and not which.

        A loss too small to show in that count is repaired when the queue runs empty, or after RESEND_SECONDS.
        """
        async with asyncio.timeout(TIMEOUT_SECONDS):
            found = (await queues.declare(channel, self._store_id, subscriber)).declaration_result
        ready, held = found.message_count or 0, (found.consumer_count or 0) * prefetch
        if waiting := await self._outbox.count_relayed(subscriber, AUDIT_SECONDS):
            lost = not ready or waiting > ready + held
            await self._outbox.put_back(subscriber, AUDIT_SECONDS if lost else RESEND_SECONDS)
