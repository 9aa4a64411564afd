"""A limit on work at once, with a queue in which one user's backlog does not hold up another user."""

import asyncio
import math
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext

Turn = asyncio.Future[bool]  # A turn's result is True for a slot, and False for a refusal.


class QueueFull(Exception):
    """The queue is at its limit, and this user has the largest share of it."""


class QueueTimeout(Exception):
    """No slot came free in time."""


class FairQueue:
    """A free slot goes to the waiting user who holds the fewest, and equals take turns.

    Past `max_waiting` entries or `max_bytes`, the user with the largest share of the queue loses their newest entry.
    Each user's work keeps its order. `slots` may be changed at any time.
    """

    def __init__(self, slots: int, *, max_waiting: float = math.inf, max_bytes: float = math.inf) -> None:
        self.slots, self.taken, self.waiting = slots, 0, 0
        self._max_waiting, self._max_bytes = max_waiting, max_bytes
        self._held: Counter[str] = Counter()
        self._bytes: Counter[str] = Counter()
        # Each user's turns with their sizes, oldest first. The user who was served last is at the end.
        self._queues: dict[str, dict[Turn, int]] = {}

    @property
    def is_busy(self) -> bool:
        """Whether new work would have to wait."""
        return self.taken + self.waiting >= self.slots

    @asynccontextmanager
    async def slot(
        self,
        user: str,
        *,
        size: int = 0,
        seconds: float | None = None,
        around_wait: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> AsyncIterator[None]:
        """Holds a slot. `size` is the bytes that waiting keeps in memory. Raises QueueFull or QueueTimeout."""
        if not self._queues and self.taken < self.slots:
            self._hold(user)
            try:
                yield
            finally:
                self._release(user)
            return
        turn: Turn = asyncio.get_running_loop().create_future()
        self._queues.setdefault(user, {})[turn] = size
        self._bytes[user] += size
        self.waiting += 1
        try:
            self._grant_slots()
            self._shed(newcomer=user)
            if not turn.done():
                with around_wait():
                    await asyncio.wait([turn], timeout=seconds)
            if not turn.done():
                raise QueueTimeout
            if not turn.result():
                raise QueueFull
            yield
        finally:
            if not turn.done():
                self._remove(user, turn)
            elif turn.result():
                self._release(user)

    def _grant_slots(self) -> None:
        while self._queues and self.taken < self.slots:
            user = min(self._queues, key=self._held.__getitem__)
            queue = self._queues[user] = self._queues.pop(user)
            self._remove(user, turn := next(iter(queue)))
            self._hold(user)
            turn.set_result(True)

    def _hold(self, user: str) -> None:
        self._held[user] += 1
        self.taken += 1

    def _shed(self, newcomer: str) -> None:
        """Among users with equal shares the newcomer is refused, since the others have already waited."""
        while (too_many := self.waiting > self._max_waiting) or self._bytes.total() > self._max_bytes:
            shares = {user: len(queue) for user, queue in self._queues.items()} if too_many else self._bytes
            *_, user = max((share, user == newcomer, user) for user, share in shares.items())
            self._remove(user, turn := next(reversed(self._queues[user])))
            turn.set_result(False)

    def _remove(self, user: str, turn: Turn) -> None:
        self._bytes[user] -= self._queues[user].pop(turn)
        self.waiting -= 1
        if not self._queues[user]:
            del self._queues[user], self._bytes[user]

    def _release(self, user: str) -> None:
        self._held[user] -= 1
        self.taken -= 1
        if not self._held[user]:
            del self._held[user]
        self._grant_slots()
