"""JSON as the mesh carries it: strict, finite and bounded in depth."""

import json
from typing import Any

import pydantic_core

from hermes_tools._wire import limits

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def parse(text: str | bytes) -> Any:
    """Raises ValueError, with a reason that reads on from "The arguments are ..." """
    try:
        return pydantic_core.from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError) as error:
        if "recursion limit" in str(error):
            raise ValueError(f"nested deeper than the limit of {limits.JSON_DEPTH} levels") from None
        raise ValueError(f"not valid JSON ({error})") from None


def parse_object(text: str) -> dict[str, Any]:
    if not isinstance(value := parse(text), dict):
        raise ValueError("not a JSON object")
    return value


def dump(value: Any) -> str:
    """Raises ValueError for a number that is not finite, which `1e999` becomes when it is parsed."""
    return _ENCODER.encode(value)


def size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())
