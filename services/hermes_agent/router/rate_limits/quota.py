"""Takes a call's quota from all of its buckets or from none, at as little cost as is safe."""

import contextlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from hermes_agent.router.rate_limits.redis_counters import RedisCounters
from hermes_agent.store import StoreError
from hermes_agent.store.counters import Counters

BUCKETS_KEPT = 50_000
TRIES = 8


@dataclass(frozen=True)
class Bucket:
    """One limit on one counter. Two rules that set the same one have the same bucket."""

    counter: str
    most: int
    seconds: float
    rule: str = field(compare=False)
    description: str = field(compare=False)
    wait: float = field(compare=False)
    message: str = field(default="", compare=False)


def distinct(buckets: Iterable[Bucket]) -> list[Bucket]:
    """Each bucket once, from the rule that allows the shortest wait."""
    found: dict[Bucket, Bucket] = {}
    for bucket in buckets:
        if bucket.wait < found.setdefault(bucket, bucket).wait:
            found[bucket] = bucket
    return list(found.values())


@dataclass(frozen=True)
class Shortage:
    bucket: Bucket
    seconds: float  # The bucket has room after this long.


class Quota:
    """Caches each bucket's room, which other routers may since have used. `peek` and `take` raise StoreError."""

    def __init__(self, counters: Counters | RedisCounters) -> None:
        self._counters = counters
        self._room: dict[Bucket, int] = {}

    def reserve(self, buckets: Sequence[Bucket]) -> bool:
        """Whether each is believed to have room, which is then noted as used. Only a charge makes sure."""
        if not all(self._room.get(bucket, 0) > 0 for bucket in buckets):
            return False
        for bucket in buckets:
            self._room[bucket] -= 1
        return True

    async def peek(self, buckets: Sequence[Bucket]) -> Shortage | None:
        """Reads the buckets, and returns the longest shortage if any is full."""
        rooms = {bucket: await self._counters.room(bucket) for bucket in buckets}
        if len(self._room) > BUCKETS_KEPT:
            self._room.clear()
        self._room |= {bucket: room.calls for bucket, room in rooms.items()}
        full = [Shortage(bucket, room.seconds) for bucket, room in rooms.items() if room.calls <= 0]
        return max(full, key=lambda shortage: shortage.seconds, default=None)

    async def take(self, attempt: str, buckets: Sequence[Bucket]) -> Shortage | None:
        """Charges every bucket or none. One that is known to be full is only read, so refusals write nothing."""
        for _ in range(TRIES):
            if self.reserve(buckets) and await self._counters.take(attempt, buckets):
                return None
            if shortage := await self.peek(buckets):
                return shortage
        return Shortage(buckets[0], 0)  # Each time, another call took the room first.

    def invalidate(self, buckets: Sequence[Bucket]) -> None:
        """Forgets the room of these buckets, so that they are read again before the next reservation."""
        for bucket in buckets:
            self._room.pop(bucket, None)

    async def give_back(self, attempt: str, buckets: Sequence[Bucket] = ()) -> None:
        """Undoes the charges of an attempt that did not run. If the store is away, they stay."""
        with contextlib.suppress(StoreError):
            await self._counters.give_back(attempt, buckets)
