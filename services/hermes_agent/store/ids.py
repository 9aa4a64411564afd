"""Ids that sort by time."""

import secrets
import time

LAST = "0" + "f" * 13  # This sorts after every id that is made before the year 2112.

_last = 0


def new_id() -> str:
    """26 hex digits: microseconds, rising within this process whatever the clock does, and 48 random bits."""
    global _last
    _last = max(_last + 1, time.time_ns() // 1000)
    return f"{_last:014x}{secrets.token_hex(6)}"


def cutoff(seconds_ago: float = 0) -> str:
    """A text that sorts after the ids that were made more than `seconds_ago`, and before all others."""
    return f"{max(0, time.time_ns() // 1000 - int(seconds_ago * 1e6)):014x}"


def at(seconds: float) -> str:
    """The same for a time in seconds since the epoch."""
    return f"{min(max(0, int(seconds * 1e6)), microseconds(LAST)):014x}"


def number(id_: str) -> int:
    """An id or a cutoff in 63 bits, which sort as it does: its microseconds, and 11 of its random bits."""
    return min(int(id_[:17].ljust(17, "0"), 16) >> 1, 2**63 - 1)


def microseconds(id_: str) -> int:
    """When an id was made, in microseconds since the epoch."""
    return int(id_[:14], 16)
