"""Whether this process admits another run: it has a capacity, each user has a share, and it may be stopping."""

from collections import Counter

from hermes_agent.config.sections import Runs
from hermes_agent.decision.loop.steps import Started


class Busy(Exception):
    """The service has all the runs that it takes."""


class Stopping(Exception):
    """The service is shutting down."""


class Admission:
    def __init__(self, settings: Runs) -> None:
        self.stopping = False
        self.in_flight = 0
        self._capacity, self._per_user = settings.capacity, max(1, int(settings.capacity * settings.user_share))
        self._by_user: Counter[str] = Counter()

    @property
    def room(self) -> int:
        """How many more runs it may claim."""
        return 0 if self.stopping else self._capacity - self.in_flight

    def check_running(self) -> None:
        if self.stopping:
            raise Stopping("The decision service is stopping. Its runs go on in another, or when it is back.")

    def check(self, started: Started) -> None:
        """Raises Stopping or Busy. A child is always admitted, or parents could fill the service and wait for good."""
        self.check_running()
        if started.parent:
            return
        if self.room <= 0:
            raise Busy(f"This decision service has its limit of {self._capacity:,} runs in flight. Try again shortly.")
        if self._by_user[started.user] >= self._per_user:
            raise Busy(
                f"User `{started.user}` has their limit of {self._per_user:,} runs in flight. Try again shortly."
            )

    def count(self, user: str, change: int) -> None:
        """Counts a run in or out. One that was claimed from another process has no `user`, and uses nobody's share."""
        self.in_flight += change
        self._by_user[user] += change
        if not self._by_user[user]:
            del self._by_user[user]
