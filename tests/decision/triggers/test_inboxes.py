"""Other systems publish through RabbitMQ."""

import asyncio
import secrets
from contextlib import suppress

import aio_pika
import pamqp.encode
import pytest

from hermes_agent.decision.triggers.bus import Bus
from hermes_agent.store import StoreError
from tests.support.credentials import MESH, entry
from tests.support.waiting import eventually_async

TRACE = "0af7651916cd43dd8448eb211c80319c"


class Shop:
    """Another system, which knows only AMQP."""

    def __init__(self, connection, name):
        self._connection, self.name = connection, name

    async def find_inbox(self):
        with suppress(aio_pika.exceptions.ChannelNotFoundEntity):
            self._channel = await self._connection.channel()
            self._exchange = await self._channel.get_exchange(f"hermes.inbox.{self.name}")
            queue = await self._channel.declare_queue(f"hermes.inbox.{self.name}", passive=True)
            return queue.declaration_result.consumer_count

    async def send(self, body=b"{}", event_type="order.paid", **properties):
        message = aio_pika.Message(body, **{"message_id": secrets.token_hex(4)} | properties)
        await self._exchange.publish(message, event_type)

    async def count_rejected(self):
        queue = await self._channel.declare_queue(f"hermes.rejected.{self.name}", passive=True)
        return queue.declaration_result.message_count

    async def rejected(self, *, no_ack=True):
        queue = await self._channel.get_queue(f"hermes.rejected.{self.name}")
        return await eventually_async(lambda: queue.get(no_ack=no_ack, fail=False))


@pytest.fixture
async def shop(one_bus, rabbitmq):
    name = f"shop-{secrets.token_hex(4)}"
    types = {"order.*": {"allow_roles": ["seller"]}, "refund.*": {"allow_roles": ["finance"]}}
    await one_bus.start(
        subscribers={"s": {"events": ["order.*", "refund.*"], "tool": "note"}},
        events={"broker": rabbitmq.url, "inboxes": {name: {"roles": ["seller"]}}, "types": types},
    )
    async with await aio_pika.connect(rabbitmq.url) as connection:
        await eventually_async((made := Shop(connection, name)).find_inbox)
        yield made


async def test_a_message_keeps_its_envelope_and_its_id_is_handled_once(one_bus, shop, desk):
    headers = {"context": '{"shop": "北"}', "tags": ["eu"], "traceparent": f"00-{TRACE}-b7ad6b7169203331-01"}
    for n in (1, 2):
        await shop.send(b'{"n": %d}' % n, message_id="order-7", priority=3, expiration=600, headers=headers)
    await shop.send(b'{"n": 3}')
    await one_bus.until_seen(2)
    _, first = await one_bus.client.list_events()
    assert (first.message_id, first.publisher, first.trace_id) == ("order-7", f"inbox:{shop.name}", TRACE)
    assert (first.context, first.priority, first.tags) == ({"shop": "北"}, 3, ["eu"])
    assert first.expire_time > first.time
    assert sorted(desk.seen) == [("s", 1), ("s", 3)]


async def test_a_malformed_or_forbidden_message_is_rejected_with_the_reason(one_bus, shop, desk):
    for body, options, reason in [
        (b"{", {}, "The payload is"),
        (b"[1]", {}, "The payload is"),
        (b"\xff", {}, "not UTF-8"),
        (b'{"a": "%s"}' % (b"x" * 2**20), {}, "too large"),
        (b"{}", {"event_type": "refund.due", "headers": {"roles": ["finance"]}}, "may not publish `refund.due`"),
        (b"{}", {"event_type": "hermes.run.failed"}, "Hermes's own"),
        (b"{}", {"priority": 10}, "A priority is from 0 to 9"),
        (b"{}", {"headers": {"tags": "eu"}}, "`tags` must be an array of strings"),
        (b"{}", {"headers": {"context": {"a": 1}}}, "`context` must be a string"),
        (b"{}", {"headers": {"broadcast": "no", "CC": ["elsewhere"]}}, "`broadcast` must be a boolean"),
    ]:
        await shop.send(body, **options)
        rejected = await shop.rejected()
        assert reason in rejected.headers["hermes-reason"]
        assert (rejected.body, rejected.headers["hermes-routing-key"]) == (
            body,
            options.get("event_type", "order.paid"),
        )
        assert "CC" not in rejected.headers
    assert await one_bus.client.list_events() == []


@pytest.mark.parametrize("authenticated", [False, True])
async def test_with_authentication_on_an_inbox_needs_an_entry_for_its_type(one_bus, shop, authenticated):
    if authenticated:
        await one_bus.stop()
        one_bus.configure(auth={"tokens": [entry("op", roles=["admin"])], "mesh_token": MESH})
        await one_bus.add_replica()
    await shop.send(event_type="unlisted")
    if authenticated:
        assert "needs an entry in `events.types`" in (await shop.rejected()).headers["hermes-reason"]
    else:
        assert [each.event_type for each in await eventually_async(one_bus.client.list_events)] == ["unlisted"]


async def test_the_default_exchange_is_no_way_into_an_inbox(one_bus, shop):
    message = aio_pika.Message(b"{}", message_id="1", headers={"CC": [f"hermes.inbox.{shop.name}"]})
    await shop._channel.default_exchange.publish(message, "order.paid")
    assert "default exchange" in (await shop.rejected()).headers["hermes-reason"]
    assert await one_bus.client.list_events() == []


async def test_a_rejected_message_outlasts_being_looked_at(shop):
    await shop.send(b"{")
    for _ in range(25):
        await (await shop.rejected(no_ack=False)).reject(requeue=True)
    assert (await shop.rejected()).body == b"{"


async def test_a_message_that_cannot_be_decoded_is_set_aside_alone(one_bus, shop, desk, monkeypatch):
    for name in ("RETRY_SECONDS", "POLL_SECONDS"):
        monkeypatch.setattr(f"hermes_agent.decision.triggers.rabbitmq.connection.{name}", 0.01)
    await one_bus.stop()
    with monkeypatch.context() as patch:  # as from a publisher whose clock counts nanoseconds
        patch.setitem(pamqp.encode.METHODS, "timestamp", lambda _: (18 * 10**17).to_bytes(8))
        await shop.send(b'{"n": 1}', timestamp=1)
    await shop.send(b'{"n": 2}')
    await one_bus.add_replica()
    await one_bus.until_seen(1)
    assert desk.seen == [("s", 2)]
    await eventually_async(shop.count_rejected)
    assert await shop.count_rejected() == 1


async def test_a_message_is_acknowledged_only_once_it_is_stored(one_bus, shop, desk, monkeypatch):
    tried = asyncio.Event()

    async def fail(*_):
        tried.set()
        raise StoreError("The store is away.")

    with monkeypatch.context() as patch:
        patch.setattr(Bus, "publish", fail)
        await shop.send(b'{"n": 1}')
        await eventually_async(tried.is_set)
        await one_bus.stop()
    await one_bus.add_replica()
    await one_bus.until_seen(1)
    assert desk.seen == [("s", 1)]
