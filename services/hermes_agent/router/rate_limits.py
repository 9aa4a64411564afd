"""Moving-window rate limits. A call that any limit refuses uses the quota of none."""

import asyncio
import hashlib
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import limits
from limits.aio.storage import MemoryStorage
from limits.aio.strategies import MovingWindowRateLimiter

from hermes_agent.router.policy import CompiledRule, Refusal
from hermes_tools._proto.v1 import tool_pb2

SWEEP_SECONDS = 30


@dataclass(frozen=True)
class _Bucket:
    rule: CompiledRule
    item: limits.RateLimitItem
    key: str
    description: str


class _Memory(MemoryStorage):
    """The library sweeps every key, each in a thread, on every call."""

    _swept = 0.0

    async def _MemoryStorage__schedule_expiry(self) -> None:
        if time.monotonic() - self._swept > SWEEP_SECONDS:
            self._swept = time.monotonic()
            await super()._MemoryStorage__schedule_expiry()  # type: ignore[misc]


class RateLimits:
    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(_Memory())
        self._lock = asyncio.Lock()

    async def take(self, rules: Sequence[CompiledRule], tool: str, caller: tool_pb2.CallContext) -> Refusal | None:
        buckets = {bucket.key: bucket for rule in rules if (bucket := _bucket(rule, tool, caller))}.values()
        if not buckets:
            return None
        async with self._lock:
            for bucket in buckets:
                window = await self._limiter.get_window_stats(bucket.item, bucket.key)
                if window.remaining <= 0:
                    seconds = max(1, math.ceil(window.reset_time - time.time()))
                    return Refusal(
                        bucket.rule.name, f"The limit of {bucket.description} is used up. Retry in {seconds} s."
                    )
            for bucket in buckets:
                await self._limiter.hit(bucket.item, bucket.key)
        return None


def _bucket(rule: CompiledRule, tool: str, caller: tool_pb2.CallContext) -> _Bucket | None:
    if (limit := rule.settings.rate_limit) is None:
        return None
    # A direct call belongs to no run. It counts against its user, or it would escape the limit.
    owner = {"tool": tool, "user": caller.user, "run": caller.run_id or f"direct:{caller.user}"}[limit.per]
    identity = repr((rule.settings.tools, rule.settings.excepted, str(limit.rate), limit.per, owner))
    item = limits.RateLimitItemPerSecond(limit.rate.calls, limit.rate.seconds, namespace="hermes")
    return _Bucket(rule, item, hashlib.sha256(identity.encode()).hexdigest()[:32], f"{limit.rate} per {limit.per}")
