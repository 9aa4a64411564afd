"""JSON as the mesh carries it: strict, finite and bounded in depth."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import pydantic_core

from hermes_wire import limits

_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def parse(text: str | bytes) -> Any:
    """The value of JSON text. Raises ValueError, whose message completes "The arguments are ..." """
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
    """Compact JSON text. Raises ValueError for a number that is not finite, which `1e999` becomes when parsed."""
    return _ENCODER.encode(value)


def size(text: str) -> int:
    """The text's length in bytes of UTF-8."""
    return len(text) if text.isascii() else len(text.encode())


def texts(value: Any) -> Iterator[str]:
    """Every string in a value, at any depth. Keys do not count."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)


def resolve_ref(document: Any, reference: object) -> Any:
    """The part that a `$ref` such as `#/$defs/Order` names, or None if the document has no such part."""
    if not isinstance(reference, str) or not (reference == "#" or reference.startswith("#/")):
        return None
    try:
        for step in unquote(reference).split("/")[1:]:
            document = document[int(step) if isinstance(document, list) else step.replace("~1", "/").replace("~0", "~")]
    except (LookupError, TypeError, ValueError):
        return None
    return document
