"""Writes a schema's local `$ref`s out in place, for the many providers and models that do not follow them."""

from typing import Any

from hermes_wire import jsontext

MOST_PARTS = 5000  # References can multiply a small schema.
DEPTH = 100

_DEFINITIONS = ("$defs", "definitions")
_NAMED_SCHEMAS = ("properties", "patternProperties", "dependentSchemas", "dependencies")
_DATA = ("const", "default", "enum", "examples", "dependentRequired")


class _CannotInline(Exception):
    pass


def inline_references(schema: dict[str, Any]) -> dict[str, Any]:
    """Returns the schema without `$ref`s, or as it is if it is recursive, refers elsewhere or would grow too large."""
    parts = 0

    def expand(node: Any, within: tuple[str, ...], depth: int) -> Any:
        nonlocal parts
        parts += 1
        if parts > MOST_PARTS or depth > DEPTH:
            raise _CannotInline
        if isinstance(node, list):
            return [expand(item, within, depth + 1) for item in node]
        if not isinstance(node, dict):
            return node
        made = {}
        for key, value in node.items():
            if key in _NAMED_SCHEMAS and isinstance(value, dict):
                made[key] = {name: expand(inner, within, depth + 1) for name, inner in value.items()}
            elif key not in (*_DEFINITIONS, "$ref"):
                made[key] = value if key in _DATA else expand(value, within, depth + 1)
        if "$ref" not in node:
            return made
        if node["$ref"] in within or not isinstance(target := jsontext.resolve_ref(schema, node["$ref"]), dict):
            raise _CannotInline
        return expand(target, (*within, node["$ref"]), depth + 1) | made

    try:
        inlined: dict[str, Any] = expand(schema, ("#",), 0)
    except _CannotInline:
        return schema
    return inlined
