"""Ids that sort by time."""

import secrets
import time

_last = 0


def new_id() -> str:
    """26 hex digits: microseconds, rising within this process whatever the clock does, and 48 random bits."""
    global _last
    _last = max(_last + 1, time.time_ns() // 1000)
    return f"{_last:014x}{secrets.token_hex(6)}"


def cutoff(seconds_ago: float = 0) -> str:
    """Sorts after the ids that were made before then, and before all others."""
    return f"{max(0, time.time_ns() // 1000 - int(seconds_ago * 1e6)):014x}"


def microseconds(made: str) -> int:
    """When an id was made."""
    return int(made[:14], 16)
