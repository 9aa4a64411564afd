"""What a tool that subscribes to events may return. In any language, these are plain JSON results."""

from collections.abc import Mapping
from typing import Any

from hermes_wire.outcomes import DECLINE, RESPOND


def respond(event_type: str, payload: Mapping[str, Any]) -> dict[str, Any]:
    """Return this to emit a message of one of the subscriber's `emits`."""
    return {RESPOND: event_type, "payload": payload}


def decline(reason: str) -> dict[str, Any]:
    """Return this to leave the message to the next subscriber."""
    return {DECLINE: reason}
