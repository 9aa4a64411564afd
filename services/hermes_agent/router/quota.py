"""Moving windows of calls, in memory or in Redis. A call takes from all of its buckets or from none."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from typing import Any

import limits
from limits.aio.storage import MemoryStorage, RedisStorage
from limits.aio.strategies import MovingWindowRateLimiter

from hermes_tools._wire.errors import SetupError
from hermes_tools._wire.extras import install_hint

STORE_SECONDS = 2
SWEEP_SECONDS = 30
CONNECTIONS = 32
PREFIX = "hermes"


@dataclass(frozen=True)
class Bucket:
    key: str
    item: limits.RateLimitItem
    rule: str
    description: str
    wait: float


@dataclass(frozen=True)
class Shortage:
    bucket: Bucket
    seconds: float  # until it has room


class StoreAway(Exception):
    """The shared store did not answer."""


class _Memory(MemoryStorage):
    """The library sweeps every key, each in a thread, on every call."""

    _swept = 0.0

    async def _MemoryStorage__schedule_expiry(self) -> None:
        if time.monotonic() - self._swept > SWEEP_SECONDS:
            self._swept = time.monotonic()
            await super()._MemoryStorage__schedule_expiry()  # type: ignore[misc]


class LocalQuota:
    def __init__(self) -> None:
        self._limiter = MovingWindowRateLimiter(_Memory())
        self._lock = asyncio.Lock()

    async def peek(self, buckets: Sequence[Bucket]) -> Shortage | None:
        return await _longest_shortage(self._limiter, buckets)

    async def take(self, buckets: Sequence[Bucket]) -> Shortage | None:
        async with self._lock:
            if shortage := await self.peek(buckets):
                return shortage
            for bucket in buckets:
                await self._limiter.hit(bucket.item, bucket.key)
        return None

    async def close(self) -> None:
        pass


class SharedQuota:
    """Its methods raise StoreAway."""

    def __init__(self, url: str) -> None:
        try:
            import redis.asyncio as redis
        except ImportError:
            raise SetupError(f"`rate_limit_store` needs the extra `redis`. {install_hint('redis')}") from None
        try:
            pool: Any = redis.BlockingConnectionPool.from_url(url, max_connections=CONNECTIONS)
        except ValueError as error:
            raise SetupError(f"`rate_limit_store` is not a URL that Redis takes: {error}") from None
        self._redis = redis.Redis.from_pool(pool)
        self._errors = (redis.RedisError, OSError, TimeoutError)
        storage = RedisStorage("async+redis://", implementation="redispy", key_prefix=PREFIX, connection_pool=pool)
        self._limiter = MovingWindowRateLimiter(storage)

    async def peek(self, buckets: Sequence[Bucket]) -> Shortage | None:
        async with self._asking():
            return await _longest_shortage(self._limiter, buckets)

    async def take(self, buckets: Sequence[Bucket]) -> Shortage | None:
        async with self._asking():
            if len(buckets) > 1 and (shortage := await _longest_shortage(self._limiter, buckets)):
                return shortage
            for taken, bucket in enumerate(buckets):
                if not await self._limiter.hit(bucket.item, bucket.key):
                    for earlier in buckets[:taken]:  # another call got in between, so give back what was taken
                        await self._redis.execute_command("LPOP", f"{PREFIX}:{earlier.item.key_for(earlier.key)}")  # type: ignore[no-untyped-call]
                    return await _longest_shortage(self._limiter, [bucket]) or Shortage(bucket, 0)
        return None

    async def close(self) -> None:
        await self._redis.aclose()

    @contextlib.asynccontextmanager
    async def _asking(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(STORE_SECONDS):
                yield
        except self._errors as error:
            raise StoreAway(type(error).__name__) from None


async def _longest_shortage(limiter: MovingWindowRateLimiter, buckets: Sequence[Bucket]) -> Shortage | None:
    windows = [(bucket, await limiter.get_window_stats(bucket.item, bucket.key)) for bucket in buckets]
    full = [Shortage(bucket, window.reset_time - time.time()) for bucket, window in windows if window.remaining <= 0]
    return max(full, key=lambda shortage: shortage.seconds, default=None)
