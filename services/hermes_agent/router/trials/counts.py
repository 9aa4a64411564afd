"""Totals and rate limits for a trial, counted in memory. Calls must come in the order of their times."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from decimal import Decimal

from hermes_agent.router.rate_limits.quota import Bucket
from hermes_agent.store.amounts import EXACT, Charge, Usage, Window

MAX_SIZE = 500_000  # This many counts and charges in moving windows may be held at once.


class TooMuchToCount(Exception):
    """The counts would take too much memory."""


@dataclass(slots=True)
class _Count:
    used: Decimal = Decimal(0)
    lapsing: deque[tuple[float, Decimal]] | None = None  # A moving window has each amount, after the time it lapses.


@dataclass
class Counts:
    _counts: dict[tuple[str, Window], _Count] = field(default_factory=dict)
    _size: int = 0

    def usage(self, charge: Charge, now: float) -> Usage:
        return Usage(self._current(charge.counter, charge.window, now).used)

    def wait(self, bucket: Bucket, now: float) -> float:
        """The seconds until the bucket has room for a call."""
        if not bucket.most:
            return float("inf")
        lapsing = self._current(bucket.counter, Window(bucket.seconds), now).lapsing or deque()
        return lapsing[-bucket.most][0] - now if len(lapsing) >= bucket.most else 0

    def add(self, totals: Iterable[Charge], buckets: Iterable[Bucket], now: float) -> None:
        """Charges one call, once to each count. Raises TooMuchToCount."""
        charges = {(each.counter, each.window): (now, each.amount) for each in sorted(totals, key=lambda c: c.amount)}
        for bucket in buckets:
            turn = now + min(self.wait(bucket, now), bucket.wait)
            charges[bucket.counter, Window(bucket.seconds)] = turn, Decimal(1)
        for (counter, window), (time, amount) in charges.items():
            self._size += ((counter, window) not in self._counts) + bool(window.seconds)
            count = self._counts.setdefault((counter, window), _Count(lapsing=deque() if window.seconds else None))
            count.used = EXACT.add(count.used, amount)
            if count.lapsing is not None:
                count.lapsing.append((time + window.seconds, amount))
        if self._size > MAX_SIZE:
            self._forget_lapsed(now)

    def _current(self, counter: str, window: Window, now: float) -> _Count:
        count = self._counts.get((counter, window)) or _Count()
        while count.lapsing and count.lapsing[0][0] <= now:
            count.used = EXACT.subtract(count.used, count.lapsing.popleft()[1])
            self._size -= 1
        return count

    def _forget_lapsed(self, now: float) -> None:
        for counter, window in list(self._counts):
            if not self._current(counter, window, now).used or 0 < window.until <= now:
                self._size -= 1 + len(self._counts.pop((counter, window)).lapsing or ())
        if self._size > MAX_SIZE // 2:
            raise TooMuchToCount(f"The totals and rate limits need over {MAX_SIZE // 2:,} entries. Replay fewer days.")
