"""Reads the JSON Lines files of `--batch` and `hermes eval`, within limits."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_agent.mesh import exact_json
from hermes_wire import jsontext, limits
from hermes_wire.errors import SetupError

FILE_BYTES = 256 * limits.MIB
LINE_BYTES = 64 * limits.MIB  # This has room for the largest arguments, with their text in \u escapes.
LINES = 1_000_000
TOO_DEEP: Any = object()


def read(path: Path) -> Iterator[tuple[str, Any]]:
    """FILE:LINE and the value of each line that is not blank, or TOO_DEEP."""
    try:
        if (size := path.stat().st_size) > FILE_BYTES:
            raise SetupError(f"{path}: {limits.excess(size, FILE_BYTES)}.")
        with path.open(encoding="utf-8-sig") as file:
            total = 0  # A pipe has no size to check beforehand.
            for number, text in enumerate(iter(lambda: file.readline(LINE_BYTES + 1), ""), 1):
                place, size = f"{path}:{number}", jsontext.size(text)
                if size > LINE_BYTES:
                    raise SetupError(f"{place}: the line is over the limit of {LINE_BYTES // limits.MIB} MiB.")
                if (total := total + size) > FILE_BYTES or number > LINES:
                    raise SetupError(f"{path} is over the limit of {FILE_BYTES // limits.MIB} MiB or {LINES:,} lines.")
                if text := text.rstrip():
                    yield place, _parse(place, text)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _parse(place: str, text: str) -> Any:
    """One line's value. Its own keys may not repeat, while the tool's JSON under them is read as the router does."""
    outermost: list[tuple[str, Any]] = []

    def note(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        outermost[:] = pairs
        return dict(pairs)

    try:
        value = json.loads(text, object_pairs_hook=note, parse_float=exact_json.parse_float)
    except RecursionError:
        return TOO_DEEP
    except json.JSONDecodeError as error:
        cause = f"{error.msg.removesuffix(' at')} at column {error.colno}"
        raise SetupError(f"{place}: not JSON ({cause}). Each line must be one object.") from None
    except ValueError as error:  # What follows the semicolon is advice for a programmer.
        raise SetupError(f"{place}: {str(error).partition('; use sys.')[0]}.") from None
    if isinstance(value, dict) and len(value) < len(outermost):
        [(key, _)] = Counter(key for key, _ in outermost).most_common(1)
        raise SetupError(f"{place}: `{key[:64]}` is given twice.")
    return value
