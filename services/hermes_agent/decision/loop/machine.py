"""A run's states, and the transitions between them."""

_STOPS = {"paused", "failed", "timeout", "cancelled"}

TRANSITIONS: dict[str, set[str]] = {
    "pending": {"running", "waiting_tool", *_STOPS},
    "running": {"waiting_tool", "succeeded", *_STOPS},
    "waiting_tool": {"running", *_STOPS},
    "paused": {"pending", "running", "waiting_tool", "failed", "cancelled"},
    "succeeded": set(),
    "failed": {"pending"},
    "timeout": {"pending"},
    "cancelled": {"pending"},
}


class IllegalTransition(Exception):
    """A fault in Hermes. The step that makes the transition is never stored."""


def check(before: str, after: str) -> None:
    if after != before and after not in TRANSITIONS[before]:
        raise IllegalTransition(f"a run cannot go from {before} to {after}")
