"""Riding out a decision service that has gone away in the middle of a request."""

import asyncio
import random
import time
from collections.abc import Callable

from hermes_agent.client.errors import HermesError

SECONDS = 120
PAUSE_SECONDS = 0.5
SETTLED_SECONDS = 10  # a try that lasted this long had been working


class Patience:
    """For one request that is safe to repeat. A service that was never reached is reported at once."""

    def __init__(self, able: Callable[[], bool]) -> None:
        self._able, self._reached = able, False
        self._since = self._tried = time.monotonic()

    async def bear(self, error: HermesError) -> None:
        """Wait a moment, or raise the error."""
        now = time.monotonic()
        if not self._reached or now - self._tried > SETTLED_SECONDS:
            self._since = now
        self._reached = self._reached or error._sent
        if (
            not (self._able() and self._reached)
            or error.code not in ("UNAVAILABLE", "CANCELLED")
            or now - self._since > SECONDS
        ):
            raise error
        await asyncio.sleep(PAUSE_SECONDS * random.uniform(0.5, 1.5))
        self._tried = time.monotonic()
