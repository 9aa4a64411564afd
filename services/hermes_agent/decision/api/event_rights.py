"""What one user may publish and read. It matters because a message runs its subscriber with the subscriber's roles."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_agent.config.collaboration import RESERVED_PREFIX, EventRights, Events, Subscriber, matches, overlap
from hermes_agent.decision.runs.definitions import ADMIN
from hermes_agent.decision.triggers.message import Message

NO_TYPE = ""


@dataclass(frozen=True)
class Rights:
    """Where nobody is `authenticated`, a type that `events.types` does not mention is open to all."""

    events: Events
    user: str
    roles: Sequence[str]
    authenticated: bool

    def is_barred(self, pattern: str) -> bool:
        """Whether an entry's lists leave the user out, for this type or for any that this glob matches."""
        return any(overlap(pattern, key) and not entry.allows(self.user, self.roles) for key, entry in self._entries)

    def may_publish(self, pattern: str) -> bool:
        """Whether the user may publish this type, or every type that this glob matches."""
        # A `*` in the pattern is matched only by a `*` in the key, so a key that matches a glob covers all its types.
        is_open = self._is_trusted or any(
            matches(pattern, key) and each.opens_publishing for key, each in self._entries
        )
        return is_open and not self.is_barred(pattern)

    def may_reach(self, subscriber: Subscriber) -> bool:
        """Whether a message with no type may go there. Leaving the type out must not get round who may publish it."""
        return all(
            not each.startswith(RESERVED_PREFIX) and self.may_publish(each) for each in subscriber.events or [NO_TYPE]
        )

    def may_consume(self, event_type: str) -> bool:
        """Whether the user may read every publisher's messages of this type."""
        return any(
            matches(event_type, key) and not set(self.roles).isdisjoint(entry.consumer_roles)
            for key, entry in self._entries
        )

    def may_read(self, message: Message) -> bool:
        """Whether the user may read what a message holds, given that it is in a chain which they may see.

        An emitted message holds what a subscriber found out with its own roles, so starting the chain is not enough.
        """
        if self._is_trusted or not (message.hop_count or message.quiet):
            return True
        return self.may_consume(message.event_type) or (not message.quiet and self.may_publish(message.event_type))

    @property
    def _is_trusted(self) -> bool:
        return not self.authenticated or ADMIN in self.roles

    @property
    def _entries(self) -> list[tuple[str, EventRights]]:
        return list(self.events.types.items())
