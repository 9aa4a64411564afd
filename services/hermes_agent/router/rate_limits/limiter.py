"""`rate_limit`: which buckets a call draws on, and the queue in which it may wait for them."""

import asyncio
import logging
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

from hermes_agent.mesh import metrics
from hermes_agent.router.gate import Refused
from hermes_agent.router.rate_limits.quota import Bucket, Quota, Shortage
from hermes_agent.router.rate_limits.redis_counters import RedisCounters
from hermes_agent.store import StoreError
from hermes_agent.store.counters import Counters
from hermes_wire import tracing

log = logging.getLogger("hermes.router")

QUEUED_PER_BUCKET = 256
QUEUED = 4096
_MARGIN_SECONDS = 0.005

Recheck = Callable[[], Awaitable[Sequence[Bucket]]]


class RateLimiter:
    def __init__(self, counters: Counters | RedisCounters, tracer: tracing.Tracer) -> None:
        self.quota, self.in_store = Quota(counters), isinstance(counters, Counters)
        self._tracer = tracer
        self._turns: dict[Bucket, asyncio.Lock] = {}
        self._waiting: Counter[Bucket] = Counter()
        self.problem = ""
        about = "Calls that wait for a rate limit."
        metrics.gauge("router", "hermes.router.queued", about, lambda: sum(list(self._waiting.values())))

    def may_defer(self, buckets: Sequence[Bucket]) -> bool:
        """Whether to leave a write's charges to the ledger's commit, where they cost no commit of their own.

        That is so if nobody waits for these buckets and they seem to have room. Where another router has just used it
        up, the executor sends nothing, and the call's next attempt comes to `take`.
        """
        return self.in_store and self._turns.keys().isdisjoint(buckets) and self.quota.reserve(buckets)

    async def take(self, attempt: str, buckets: Sequence[Bucket], max_wait: float, recheck: Recheck) -> bool:
        """Returns whether it had to wait. Raises Refused.

        After any wait `recheck` gives the buckets anew, since policy may have changed meanwhile.
        """
        began = time.monotonic()

        def may_wait(shortage: Shortage) -> bool:
            return time.monotonic() - began + shortage.seconds < min(shortage.bucket.wait, max_wait)

        # A newcomer goes behind those who wait, or it could take every slot as it frees.
        bucket = next((bucket for bucket in buckets if bucket in self._turns), None)
        shortage = self._behind_queue(bucket) if bucket else await self._ask(self.quota.take(attempt, buckets), buckets)
        waits = shortage is not None
        while shortage and may_wait(shortage) and not self._crowded(shortage.bucket):
            bucket = shortage.bucket
            seconds = began + min(bucket.wait, max_wait) - time.monotonic()
            with self._tracer.waiting(f"rate limit: {bucket.rule}"):
                shortage = await self._queue(attempt, shortage, seconds, may_wait, recheck)
            if shortage and shortage.bucket == bucket:
                break
        if shortage:
            raise _used_up(await self._ask(self.quota.peek(buckets), buckets) or shortage)
        return waits

    async def peek(self, buckets: Sequence[Bucket]) -> None:
        """Raises Refused if the call would be, and uses no quota."""
        if (
            shortage := await self._ask(self.quota.peek(buckets), buckets)
        ) and shortage.seconds >= shortage.bucket.wait:
            raise _used_up(shortage)

    def _behind_queue(self, bucket: Bucket) -> Shortage:
        """The least wait: those ahead need this many whole windows."""
        return Shortage(bucket, self._waiting[bucket] // bucket.most * bucket.seconds)

    def _crowded(self, bucket: Bucket) -> bool:
        return self._waiting[bucket] >= QUEUED_PER_BUCKET or self._waiting.total() >= QUEUED

    async def _queue(
        self,
        attempt: str,
        first: Shortage,
        seconds: float,
        may_wait: Callable[[Shortage], bool],
        recheck: Recheck,
    ) -> Shortage | None:
        """Leaves the queue once another bucket is what the call lacks, so as not to hold up those behind it."""
        key = first.bucket
        turn = self._turns.setdefault(key, asyncio.Lock())
        self._waiting[key] += 1
        try:
            try:
                async with asyncio.timeout(seconds):
                    await turn.acquire()
            except TimeoutError:
                return first
            try:
                while True:
                    buckets = await recheck()
                    shortage = await self._ask(self.quota.take(attempt, buckets), buckets) if buckets else None
                    if shortage is None or shortage.bucket != key or not may_wait(shortage):
                        return shortage
                    await asyncio.sleep(max(shortage.seconds, 0) + _MARGIN_SECONDS)
            finally:
                turn.release()
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key], self._turns[key]

    async def _ask(self, question: Awaitable[Shortage | None], buckets: Sequence[Bucket]) -> Shortage | None:
        try:
            shortage = await question
        except StoreError as error:
            if not self.problem:
                self.problem = f"Tools with a rate limit are refused. {error}"
                log.error("%s", self.problem)
            reason = "This tool has a rate limit, and the store that counts its calls does not answer. Nothing ran."
            raise Refused("unavailable", reason, buckets[0].rule) from None
        self.problem = ""
        return shortage


def _used_up(shortage: Shortage) -> Refused:
    bucket, seconds = shortage.bucket, max(1, math.ceil(shortage.seconds))
    return Refused("rate_limited", f"The limit of {bucket.description} is used up. Retry in {seconds} s.", bucket.rule)
