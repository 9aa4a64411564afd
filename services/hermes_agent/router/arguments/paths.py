"""Paths to values inside a call's arguments."""

import functools
from collections.abc import Iterable
from typing import Any

Path = tuple[str | int, ...]

_PADDING = [sign + "0" * zeros for sign in ("", "+") for zeros in range(20)]


def resolve(arguments: Any, reported: Iterable[str | int]) -> Path | None:
    """The real path for a validator's, which gives a key of digits as a number. None if that is ambiguous."""
    path: list[str | int] = []
    for part in reported:
        if isinstance(arguments, dict) and isinstance(part, int):
            padded = (key for prefix in _PADDING if (key := f"{prefix}{part}") in arguments)
            keys = [str(part)] if str(part) in arguments else list(padded)
            if len(keys) != 1:
                return None
            part = keys[0]
        try:
            arguments = arguments[part]
        except (LookupError, TypeError):
            return None
        path.append(part)
    return tuple(path)


def at(arguments: Any, path: Path) -> Any:
    return functools.reduce(lambda value, part: value[part], path, arguments)


def name(path: Iterable[str | int]) -> str:
    """A path as a model would write it: `items[0].price`."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in path).removeprefix(".")
    return f"`{text}`" if text else "the arguments"
