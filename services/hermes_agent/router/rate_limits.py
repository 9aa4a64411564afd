"""`rate_limit`: which buckets a call draws on, and the queue in which it may wait for them."""

import asyncio
import hashlib
import logging
import math
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence

import limits

from hermes_agent.router.gate import Refused
from hermes_agent.router.policy import CompiledRule
from hermes_agent.router.quota import Bucket, LocalQuota, SharedQuota, Shortage, StoreAway
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import metrics, tracing

log = logging.getLogger("hermes.router")

QUEUED_PER_BUCKET = 256
QUEUED = 4096
_MARGIN_SECONDS = 0.005

Recheck = Callable[[], Awaitable[Sequence[Bucket]]]


class RateLimits:
    def __init__(self, store: str | None, tracer: tracing.Tracer) -> None:
        self._quota = SharedQuota(store) if store else LocalQuota()
        self._tracer = tracer
        self._turns: dict[str, asyncio.Lock] = {}
        self._waiting: Counter[str] = Counter()
        self.problem = ""
        about = "Calls that wait for a rate limit."
        metrics.gauge("router", "hermes.router.queued", about, lambda: sum(list(self._waiting.values())))

    async def take(self, buckets: Sequence[Bucket], patience: float, recheck: Recheck) -> None:
        """Raises Refused. After any wait `recheck` gives the buckets anew, since policy may have changed meanwhile."""
        began = time.monotonic()

        def may_wait(shortage: Shortage) -> bool:
            return time.monotonic() - began + shortage.seconds < min(shortage.bucket.wait, patience)

        # A newcomer goes behind those who wait, or it could take every slot as it frees.
        bucket = next((bucket for bucket in buckets if bucket.key in self._turns), None)
        shortage = self._behind_queue(bucket) if bucket else await self._ask(self._quota.take, buckets)
        while shortage and may_wait(shortage) and not self._crowded(shortage.bucket):
            bucket = shortage.bucket
            seconds = began + min(bucket.wait, patience) - time.monotonic()
            with self._tracer.waiting(f"rate limit: {bucket.rule}"):
                shortage = await self._queue(shortage, seconds, may_wait, recheck)
            if shortage and shortage.bucket.key == bucket.key:
                break
        if shortage:
            raise _used_up(await self._ask(self._quota.peek, buckets) or shortage)

    async def peek(self, buckets: Sequence[Bucket]) -> None:
        """Raises Refused if the call would be, and uses no quota."""
        if (shortage := await self._ask(self._quota.peek, buckets)) and shortage.seconds >= shortage.bucket.wait:
            raise _used_up(shortage)

    async def close(self) -> None:
        await self._quota.close()

    def _behind_queue(self, bucket: Bucket) -> Shortage:
        """The least wait: those ahead need this many whole windows."""
        return Shortage(bucket, self._waiting[bucket.key] // bucket.item.amount * bucket.item.get_expiry())

    def _crowded(self, bucket: Bucket) -> bool:
        return self._waiting[bucket.key] >= QUEUED_PER_BUCKET or self._waiting.total() >= QUEUED

    async def _queue(
        self,
        first: Shortage,
        seconds: float,
        may_wait: Callable[[Shortage], bool],
        recheck: Recheck,
    ) -> Shortage | None:
        """Leaves the queue once another bucket is what the call lacks, so as not to hold up those behind it."""
        key = first.bucket.key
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
                    shortage = await self._ask(self._quota.take, await recheck())
                    if shortage is None or shortage.bucket.key != key or not may_wait(shortage):
                        return shortage
                    await asyncio.sleep(max(shortage.seconds, 0) + _MARGIN_SECONDS)
            finally:
                turn.release()
        finally:
            self._waiting[key] -= 1
            if not self._waiting[key]:
                del self._waiting[key], self._turns[key]

    async def _ask(
        self, question: Callable[[Sequence[Bucket]], Awaitable[Shortage | None]], buckets: Sequence[Bucket]
    ) -> Shortage | None:
        try:
            shortage = await question(buckets)
        except StoreAway as error:
            if not self.problem:
                self.problem = f"`rate_limit_store` does not answer ({error}), so tools with a rate limit are refused."
                log.error("%s", self.problem)
            reason = "This tool has a rate limit, and the store that counts its calls does not answer. Nothing ran."
            raise Refused("unavailable", reason, buckets[0].rule) from None
        self.problem = ""
        return shortage


def buckets_for(rules: Sequence[CompiledRule], tool: str, caller: tool_pb2.CallContext) -> list[Bucket]:
    buckets: dict[str, Bucket] = {}
    for rule in rules:
        if limit := rule.settings.rate_limit:
            # A direct call belongs to no run. It counts against its user, or it would escape the limit.
            owner = {"tool": tool, "user": caller.user, "run": caller.run_id or f"direct:{caller.user}"}[limit.per]
            # The key outlasts a reload that moves the rule, and is the same in every router.
            scope = "" if limit.per == "tool" else rule.scope
            key = hashlib.sha256(f"{scope} {limit.rate} {limit.per} {owner}".encode()).hexdigest()[:32]
            item = limits.RateLimitItemPerSecond(limit.rate.calls, limit.rate.seconds, namespace="calls")
            wait = min(limit.wait, buckets[key].wait) if key in buckets else limit.wait
            buckets[key] = Bucket(key, item, rule.name, f"{limit.rate} per {limit.per}", wait)
    return list(buckets.values())


def _used_up(shortage: Shortage) -> Refused:
    bucket, seconds = shortage.bucket, max(1, math.ceil(shortage.seconds))
    return Refused("rate_limited", f"The limit of {bucket.description} is used up. Retry in {seconds} s.", bucket.rule)
