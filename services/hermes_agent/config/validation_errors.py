"""Puts pydantic's findings into words that read on from a key's name."""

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


def explain(fault: ErrorDetails) -> tuple[Place, str]:
    place = tuple(part for part in fault["loc"] if part != "[key]")
    if fault["type"] == "unknown_key":
        return (*place, fault["ctx"]["key"]), fault["msg"]
    message = (
        fault["msg"].removeprefix("Value error, ").replace("Input should", "must").replace("String should", "must")
    )
    return place, f"{_WORDING.get(fault['type'], message)}."
