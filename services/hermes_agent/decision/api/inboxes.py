"""Takes the events that other systems publish through RabbitMQ. Who they are from is in the config alone."""

import asyncio
import functools
import logging
from collections.abc import Mapping
from datetime import timedelta

import aio_pika
from aio_pika.abc import AbstractChannel, AbstractIncomingMessage

from hermes_agent.config.collaboration import Inbox
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.handlers.events import EventHandlers
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.recall.embeddings import RecallError
from hermes_agent.decision.runs.store import Visibility
from hermes_agent.decision.triggers.rabbitmq.connection import RETRY_SECONDS, TIMEOUT_SECONDS, Connection, Work
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.store import StoreError
from hermes_wire import limits

log = logging.getLogger("hermes.events")

INBOX, REJECTED = "hermes.inbox.", "hermes.rejected."
# A message that the client cannot decode drops the connection, which counts as a delivery of all that it held.
PREFETCH = 1
DELIVERIES = 20
REJECTED_DELIVERIES = 2**31 - 1  # By default, RabbitMQ 4 drops a message that people have looked at 20 times.
HEADERS = ("context", "preferred", "tags", "broadcast", "traceparent")
KEPT_HEADER_BYTES = 96 * 1024  # All of a message's properties must fit in one frame.


class Inboxes:
    def __init__(self, events: EventHandlers) -> None:
        self._events = events

    async def run(self) -> None:
        """Takes messages until it is cancelled."""
        definitions = self._events.definitions
        await Connection("event inbox", definitions, lambda config: config.events.inboxes, self._prepare).run()

    async def _prepare(self, channel: AbstractChannel, inboxes: Mapping[str, Inbox]) -> Work:
        """Declares each inbox's queues. They are quorum queues, since they hold the only copy."""
        arrivals: dict[str, asyncio.Queue[AbstractIncomingMessage]] = {name: asyncio.Queue() for name in inboxes}
        await channel.set_qos(prefetch_count=PREFETCH)
        for name in inboxes:
            await channel.declare_queue(
                REJECTED + name,
                durable=True,
                arguments={"x-queue-type": "quorum", "x-delivery-limit": REJECTED_DELIVERIES},
            )
            queue = await channel.declare_queue(
                INBOX + name,
                durable=True,
                arguments={
                    "x-queue-type": "quorum",
                    "x-delivery-limit": DELIVERIES,
                    "x-dead-letter-exchange": "",
                    "x-dead-letter-routing-key": REJECTED + name,
                    "x-dead-letter-strategy": "at-least-once",
                    "x-overflow": "reject-publish",  # Without this, that strategy is ignored.
                },
            )
            await queue.bind(await channel.declare_exchange(INBOX + name, aio_pika.ExchangeType.FANOUT, durable=True))
            await queue.consume(arrivals[name].put)
        return functools.partial(self._run, channel, inboxes, arrivals)

    async def _run(
        self,
        channel: AbstractChannel,
        inboxes: Mapping[str, Inbox],
        arrivals: Mapping[str, asyncio.Queue[AbstractIncomingMessage]],
    ) -> None:
        async def take(name: str) -> None:
            user = inboxes[name].user or f"inbox:{name}"
            actor = f"inbox:{name}" if inboxes[name].user else ""
            caller = Caller(user, inboxes[name].roles, actor, visibility=Visibility(user), authenticated=True)
            while True:
                delivery = await arrivals[name].get()
                if reason := await self._store(delivery, caller):
                    log.warning("A message for the inbox `%s` was refused, and goes to %s.", name, REJECTED + name)
                    copy = _rejected(delivery, reason)
                    await channel.default_exchange.publish(copy, REJECTED + name, timeout=TIMEOUT_SECONDS)
                await delivery.ack()

        async with asyncio.TaskGroup() as group:
            for name in inboxes:
                group.create_task(take(name))

    async def _store(self, delivery: AbstractIncomingMessage, caller: Caller) -> str:
        """Stores a message, or returns why it is refused. It waits out an outage, since redeliveries are limited."""
        last_error, parent = "", delivery.headers.get("traceparent")
        while True:
            try:
                carrier = {"traceparent": parent} if isinstance(parent, str) else {}
                await self._events.publish(_request(delivery), caller, carrier)
                return ""
            except BadRequest as error:
                return str(error)
            except (StoreError, RecallError) as error:
                if last_error != str(error):
                    log.error("The event inbox is held up, and keeps trying. %s", error)
                last_error = str(error)
                await asyncio.sleep(RETRY_SECONDS)


def _request(delivery: AbstractIncomingMessage) -> pb.PublishEventRequest:
    """Raises BadRequest."""
    if not delivery.exchange:  # The right to write to the default exchange would otherwise open every inbox.
        raise BadRequest("It came through the default exchange. Publish it to the inbox's own.")
    if not delivery.message_id:
        raise BadRequest("The property `message_id` is missing. Without it, a redelivery would be handled twice.")
    try:
        payload = delivery.body.decode()
    except UnicodeDecodeError:
        raise BadRequest("The body is not UTF-8. It must be a JSON object.") from None
    context, broadcast = delivery.headers.get("context", ""), delivery.headers.get("broadcast", False)
    if not isinstance(context, str):
        raise BadRequest("The header `context` must be a string that holds a JSON object.")
    if not isinstance(broadcast, bool):
        raise BadRequest("The header `broadcast` must be a boolean.")
    request = pb.PublishEventRequest(
        event_type=delivery.routing_key or "",
        payload_json=payload,
        context_json=context,
        message_id=delivery.message_id,
        priority=delivery.priority or 0,
        preferred=_names(delivery, "preferred"),
        tags=_names(delivery, "tags"),
        broadcast=broadcast,
    )
    if isinstance(delivery.expiration, int | float):
        request.ttl.FromTimedelta(timedelta(seconds=delivery.expiration))
    return request


def _names(delivery: AbstractIncomingMessage, header: str) -> list[str]:
    given = delivery.headers.get(header, [])
    if not isinstance(given, list) or not all(isinstance(each, str) for each in given):
        raise BadRequest(f"The header `{header}` must be an array of strings.")
    return list(map(str, given))


def _rejected(delivery: AbstractIncomingMessage, reason: str) -> aio_pika.Message:
    """A copy with only the headers that Hermes reads. The broker acts on others, such as CC, with Hermes's rights."""
    kept = {name: delivery.headers[name] for name in HEADERS if name in delivery.headers}
    added = {"hermes-reason": reason[: limits.ERROR_CHARACTERS], "hermes-routing-key": delivery.routing_key}
    return aio_pika.Message(
        delivery.body,
        headers={**(kept if len(repr(kept).encode()) <= KEPT_HEADER_BYTES else {}), **added},
        content_type=delivery.content_type,
        message_id=delivery.message_id,
        priority=delivery.priority,
        delivery_mode=aio_pika.DeliveryMode.PERSISTENT,
    )
