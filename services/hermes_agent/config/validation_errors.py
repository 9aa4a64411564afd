"""Rewords pydantic's errors, so that each completes a sentence that begins with the key's name."""

import re

from pydantic_core import ErrorDetails

from hermes_agent.config.document import Place

_WORDING = {
    "missing": "is missing",
    "tuple_type": "must be a list, such as [a, b]",
    "dict_type": "must be a mapping of keys to values",
    "model_type": "must be a mapping of keys to values",
    "string_type": "must be text",
    "string_too_short": "must not be empty",
    "too_short": "must not be empty",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
}


def explain(error: ErrorDetails) -> tuple[Place, str]:
    """The path of the key, and what is wrong with it."""
    place = tuple(part for part in error["loc"] if part != "[key]")
    if error["type"] == "unknown_key":
        return (*place, error["ctx"]["key"]), error["msg"]
    message = re.sub("(Input|String) should", "must", error["msg"].removeprefix("Value error, "))
    return place, f"{_WORDING.get(error['type'], message)}."
