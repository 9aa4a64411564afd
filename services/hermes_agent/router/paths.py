"""Places inside a call's arguments."""

from collections.abc import Iterable
from typing import Any

Path = tuple[str | int, ...]


def resolve(arguments: Any, reported: Iterable[str | int]) -> Path | None:
    """The real place of a validator's report, which gives a key of digits as a number. None if that is ambiguous."""
    path: list[str | int] = []
    for part in reported:
        if isinstance(arguments, dict) and isinstance(part, int):
            keys = [str(part)] if str(part) in arguments else [k for k in arguments if k.lstrip("+0") == str(part)]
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
    for part in path:
        arguments = arguments[part]
    return arguments


def name(path: Iterable[str | int]) -> str:
    """As a model would write it: `items[0].price`."""
    text = "".join(f"[{part}]" if isinstance(part, int) else f".{part[:64]}" for part in path).removeprefix(".")
    return f"`{text}`" if text else "the arguments"
