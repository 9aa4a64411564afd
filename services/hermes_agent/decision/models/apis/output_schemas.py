"""An agent's output schema in the subset of JSON Schema to which providers can hold a model.

The loop checks every answer against the schema itself. So bounds and patterns may be left out, and an object may be
closed to keys that it does not name. A schema that would lose a part of its structure is not sent at all.
"""

import re
from functools import lru_cache
from typing import Any

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.schema_refs import inline_references
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import refusals, turns
from hermes_wire import jsontext

# In their maker's own API, these models can still call tools under a schema. A local server holds every reply to it,
# and a gateway forces a call of its own, so that no reply would call one of ours.
_ANTHROPICS_MODELS = re.compile("claude", re.IGNORECASE)
_OPENAIS_MODELS = re.compile("gpt-(?!oss)|^o[0-9]", re.IGNORECASE)
_KEPT = {"type", "title", "description", "enum", "const"}
_STRUCTURE_WITHOUT_SUPPORT = {
    *("$ref", "$dynamicRef", "allOf", "oneOf", "not", "if", "prefixItems", "patternProperties", "minProperties"),
    *("dependencies", "dependentRequired", "dependentSchemas"),
}


class _Unsupported(Exception):
    pass


def to_send(
    settings: ModelSettings, request: Request, quirks: Quirks, *, takes_optional: bool
) -> dict[str, Any] | None:
    """Returns the schema for the provider's structured output, or None if the system message alone must ask for it."""
    if not request.output_schema_json or refusals.is_refused(
        "schema", turns.digest(request.output_schema_json), quirks
    ):
        return None
    own_models = _ANTHROPICS_MODELS if settings.api == "anthropic" else _OPENAIS_MODELS
    if request.tools and not own_models.search(settings.name):
        return None
    return strict(request.output_schema_json, takes_optional=takes_optional)


@lru_cache(maxsize=256)
def strict(schema_json: str, *, takes_optional: bool) -> dict[str, Any] | None:
    """Returns the schema to send, or None. `takes_optional` says whether the API allows keys that are not required."""
    try:
        schema = inline_references(jsontext.parse_object(schema_json))
        return _strict(schema, takes_optional) if schema.get("type") == "object" and "anyOf" not in schema else None
    except (_Unsupported, ValueError):
        return None


def _strict(schema: Any, takes_optional: bool) -> dict[str, Any]:
    if not isinstance(schema, dict) or schema.keys() & _STRUCTURE_WITHOUT_SUPPORT:
        raise _Unsupported
    made = {key: value for key, value in schema.items() if key in _KEPT}
    if "anyOf" in schema:
        if "type" in schema or "properties" in schema:
            raise _Unsupported
        return made | {"anyOf": [_strict(branch, takes_optional) for branch in schema["anyOf"]]}
    values = [schema["const"]] if "const" in schema else schema.get("enum", [])
    if values and all(isinstance(value, str) for value in values):
        made.setdefault("type", "string")
    if "type" not in made or any(isinstance(value, dict | list) for value in values):
        raise _Unsupported
    kinds = made["type"] if isinstance(made["type"], list) else [made["type"]]
    if "array" in kinds:
        made["items"] = _strict(schema.get("items"), takes_optional)
    if "object" in kinds:
        named, required = schema.get("properties", {}), schema.get("required", [])
        is_open = schema.get("additionalProperties", not named) is not False
        if is_open or set(required) - named.keys() or (named.keys() - set(required) and not takes_optional):
            raise _Unsupported
        properties = {name: _strict(part, takes_optional) for name, part in named.items()}
        made |= {"properties": properties, "required": required, "additionalProperties": False}
    return made
