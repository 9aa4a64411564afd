"""Words a validator's errors so that a model can correct its call: each names an argument and its form."""

from collections.abc import Iterator, Sequence
from typing import Any

from jsonschema_rs import ValidationError

from hermes_agent.router.arguments import paths
from hermes_wire import jsontext, limits

SHOWN = 5  # A message names at most this many errors.
LINE_CHARACTERS = 1000

_KINDS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "an array",
    "object": "an object",
    "null": "null",
}
_SENT = {str: "a string", bool: "a boolean", int: "a number", float: "a number", list: "an array", dict: "an object"}


def describe(errors: Sequence[ValidationError], argument_names: Sequence[str]) -> str:
    lines = list(dict.fromkeys(line for error in errors[: SHOWN * 4] for line in _lines(error, argument_names)))
    shown = (limits.clipped(line, LINE_CHARACTERS) for line in lines[:SHOWN])
    return "; ".join(shown) + ("; and more." if len(lines) > SHOWN else ".")


def _lines(error: ValidationError, argument_names: Sequence[str]) -> Iterator[str]:
    path, keyword, facts = error.instance_path, error.kind.name, error.kind.as_dict()
    if keyword == "required":
        yield f"{paths.name([*path, str(facts['property'])])} is required"
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        known = f" (the arguments are {', '.join(argument_names[:50]) or 'none'})" if not path else ""
        yield f"{', '.join(paths.name([*path, key]) for key in facts['unexpected'][:SHOWN])} is not expected{known}"
    elif wanted := _wanted(error):
        sent = f", not {_SENT.get(type(error.instance), 'null')}" if keyword not in ("enum", "const") else ""
        yield f"{paths.name(path)} must be {' or '.join(dict.fromkeys(wanted))}{sent if _only_types(error) else ''}"
    elif branches := [branch for branch in facts.get("context") or () if not _is_other_type(branch, path)]:
        forms = [", ".join(line for e in branch[:SHOWN] for line in _lines(e, ())) for branch in branches[:SHOWN]]
        yield forms[0] if len(forms) == 1 else f"{paths.name(path)} fits no allowed form: {', or else '.join(forms)}"
    else:
        message = error.message[:300]
        subject = paths.name(path)
        yield message.replace("the value", subject, 1) if "the value" in message else f"{subject}: {message}"


def _wanted(error: ValidationError) -> list[str]:
    """The types or values that would do, if that is all that the error is about."""
    keyword, facts = error.kind.name, error.kind.as_dict()
    if keyword == "type":
        return [_KINDS[kind] for kind in sorted(facts["types"], key="null".__eq__)]
    if keyword == "enum":
        return [f"one of {_quote(facts['options'])}"]
    if keyword == "const":
        return [_quote(facts["expected_value"])]
    branches = facts.get("context") or ()
    if all(
        branch and all(e.instance_path == error.instance_path and _wanted(e) for e in branch) for branch in branches
    ):
        return [wanted for branch in branches for wanted in _wanted(branch[-1])]
    return []


def _only_types(error: ValidationError) -> bool:
    branches = error.kind.as_dict().get("context") or ()
    return error.kind.name == "type" or (bool(branches) and all(_only_types(e) for b in branches for e in b))


def _is_other_type(branch: Sequence[ValidationError], path: Sequence[str | int]) -> bool:
    """Whether a union's branch is for another type altogether, and so is not the one that the model meant."""
    return not branch or any(error.kind.name == "type" and error.instance_path == path for error in branch)


def _quote(value: Any) -> str:
    return limits.clipped(jsontext.dump(value), 400)
