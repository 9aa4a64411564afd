"""The kinds of JSON value, and which values CEL reads as everyone does."""

import math
from typing import Any

from google.protobuf.empty_pb2 import Empty

TEXT, NUMBER, BOOLEAN, LIST, OBJECT, NULL = "text", "a number", "a boolean", "a list", "an object", "null"
KINDS = frozenset({TEXT, NUMBER, BOOLEAN, LIST, OBJECT, NULL})
KIND_OF = {str: TEXT, int: NUMBER, float: NUMBER, bool: BOOLEAN, list: LIST, dict: OBJECT, type(None): NULL}

# This stands for a value that CEL would misread. Any use of it is an error in CEL, once equality is strict and
# `guard_type_tests` has been applied.
Unreadable = Empty
UNREADABLE = Unreadable()


def is_plain(value: Any) -> bool:
    """Whether it is JSON that CEL reads as everyone does. The CEL library ends a string at its first NUL."""
    if isinstance(value, str):
        return "\0" not in value
    if isinstance(value, list):
        return all(map(is_plain, value))
    if isinstance(value, dict):
        return has_plain_keys(value) and all(map(is_plain, value.values()))
    if isinstance(value, int):
        return -(2**63) <= value < 2**64
    return value is None or (isinstance(value, float) and math.isfinite(value))


def has_plain_keys(value: dict[Any, Any]) -> bool:
    return len({key.casefold() for key in value if isinstance(key, str) and "\0" not in key}) == len(value)
