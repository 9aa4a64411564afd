"""JSON Lines files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_tools._wire import limits
from hermes_tools._wire.errors import SetupError

FILE_BYTES = 1024 * limits.MIB
TOO_DEEP: Any = object()


def read(path: Path) -> Iterator[tuple[str, Any]]:
    """FILE:LINE and the value of each line that is not blank, or TOO_DEEP."""
    try:
        if (size := path.stat().st_size) > FILE_BYTES:
            raise SetupError(f"{path}: {limits.excess(size, FILE_BYTES)}.")
        with path.open(encoding="utf-8-sig") as file:
            for number, text in enumerate(file, 1):
                if text.strip():
                    yield f"{path}:{number}", _parse(f"{path}:{number}", text)
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def _parse(place: str, text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        return TOO_DEEP
    except ValueError as error:
        cause = f"{error.msg} at column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
        raise SetupError(f"{place}: not JSON ({cause}). Each line must be one object.") from None
