"""The trailers of a RESOURCE_EXHAUSTED status, which say how long to wait and for what."""

import math
import time
from collections.abc import Mapping
from urllib.parse import quote, unquote

RETRY_AFTER, BUDGET = "retry-after", "hermes-budget"
CAPACITY_SECONDS = 1


def seconds_until(moment: float) -> int:
    return max(1, math.ceil(moment - time.time()))


def for_capacity() -> tuple[tuple[str, str], ...]:
    return ((RETRY_AFTER, str(CAPACITY_SECONDS)),)


def for_budget(name: str, room_time: float | None) -> tuple[tuple[str, str], ...]:
    wait = () if room_time is None else ((RETRY_AFTER, str(seconds_until(room_time))),)
    return ((BUDGET, quote(name)), *wait)


def read(trailers: Mapping[str, str]) -> tuple[int | None, str | None]:
    """The seconds to wait and the budget's name, as far as the trailers have them."""
    wait = trailers.get(RETRY_AFTER, "")
    return int(wait) if wait.isdecimal() else None, unquote(trailers.get(BUDGET, "")) or None
