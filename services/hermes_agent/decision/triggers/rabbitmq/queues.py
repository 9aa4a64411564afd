"""A subscriber's queue. It is a classic one, since before RabbitMQ 4.3 a quorum queue has only two priorities."""

import hashlib
import re

from aio_pika.abc import AbstractChannel, AbstractQueue

from hermes_agent.config import Config
from hermes_agent.decision.triggers.message import HIGHEST_PRIORITY

UNUSED_MILLISECONDS = 7 * 86400 * 1000


def concurrencies(config: Config) -> dict[str, int]:
    return {name: each.max_concurrency for name, each in config.subscribers.items()}


def queue_name(store_id: str, subscriber: str) -> str:
    """A name that fits AMQP's limits. The store's id in it keeps meshes on one virtual host apart."""
    plain = re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", subscriber)
    return f"hermes.{store_id}.{subscriber if plain else hashlib.sha256(subscriber.encode()).hexdigest()[:32]}"


async def declare(channel: AbstractChannel, store_id: str, subscriber: str) -> AbstractQueue:
    return await channel.declare_queue(
        queue_name(store_id, subscriber),
        durable=True,
        arguments={"x-queue-type": "classic", "x-max-priority": HIGHEST_PRIORITY, "x-expires": UNUSED_MILLISECONDS},
    )
