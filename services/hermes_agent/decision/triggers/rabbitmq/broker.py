"""Dispatches messages through RabbitMQ, in place of the bus's own `dispatch`."""

import asyncio

from hermes_agent.decision.runs.definitions import Definitions
from hermes_agent.decision.triggers.bus import Bus
from hermes_agent.decision.triggers.rabbitmq.connection import Connection
from hermes_agent.decision.triggers.rabbitmq.consumers import Consumers
from hermes_agent.decision.triggers.rabbitmq.outbox import Outbox
from hermes_agent.decision.triggers.rabbitmq.queues import concurrencies
from hermes_agent.decision.triggers.rabbitmq.relay import Relay


class Broker:
    def __init__(self, bus: Bus, definitions: Definitions, store_id: str) -> None:
        self._bus, self._definitions = bus, definitions
        self._relay, self._consumers = Relay(Outbox(bus.store.database), store_id), Consumers(bus, store_id)

    async def run(self) -> None:
        """Runs until cancelled. Consumers have their own connection, since a full broker blocks publishers' ones."""
        async with asyncio.TaskGroup() as group:
            for purpose, part in (("event relay", self._relay), ("event consumer", self._consumers)):
                group.create_task(Connection(purpose, self._definitions, concurrencies, part.prepare).run())

    async def dispatch(self, root: str = "") -> bool:
        """Wakes the relay and the consumers. The bus itself takes the messages of subscribers that left the config."""
        self._relay.wakeup.set()
        self._consumers.wakeup.set()
        return await self._bus.dispatch(root, skip=self._definitions.config.subscribers)
