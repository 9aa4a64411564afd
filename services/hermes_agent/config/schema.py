"""config.yaml's JSON Schema, for editors. It checks keys and types, and leaves the rest to Hermes."""

import json
from typing import Any

from pydantic.json_schema import GenerateJsonSchema

from hermes_agent.config.sections import MAY_BE_EMPTY, Settings

Schema = dict[str, Any]

_PYDANTIC_BOUNDS = ("ge", "gt", "le", "lt")  # pydantic leaves these in the schema, though they are not JSON Schema.


class _EditorSchema(GenerateJsonSchema):
    """Loosens the types, since an editor reads `5` as a number and `${VAR}` as text, whatever Hermes wants there."""

    def str_schema(self, schema: Any) -> Schema:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def int_schema(self, schema: Any) -> Schema:
        return _or_variable(super().int_schema(schema))

    def float_schema(self, schema: Any) -> Schema:
        return _or_variable(super().float_schema(schema))

    def bool_schema(self, schema: Any) -> Schema:
        return _or_variable({"enum": [True, False, "yes", "no", "on", "off"]})

    def literal_schema(self, schema: Any) -> Schema:
        return _or_variable(super().literal_schema(schema))

    def nullable_schema(self, schema: Any) -> Schema:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Schema:
        inner, default = self.generate_inner(schema["schema"]), schema.get("default")
        shown = {"default": default} if isinstance(default, int | float | str) and default != "" else {}
        return {key: value for key, value in inner.items() if key not in _PYDANTIC_BOUNDS} | shown

    def model_schema(self, schema: Any) -> Schema:
        return super().model_schema(schema) | {"additionalProperties": False}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _or_variable(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "string", "pattern": r"\$\{"}]}


def _or_null(schema: Schema) -> Schema:
    return {"anyOf": [schema, {"type": "null"}]}


def text() -> str:
    schema = Settings.model_json_schema(schema_generator=_EditorSchema)
    sections, definitions = schema["properties"], schema["$defs"]
    for entries in (sections["agents"], definitions["Auth"]["properties"]["tool_servers"]):
        entries["additionalProperties"] = _or_null(entries["additionalProperties"])
    sections |= {name: _or_null(sections[name]) for name in MAY_BE_EMPTY}
    for definition in definitions.values():
        definition.pop("description", None)  # It is a docstring, and not meant for users.
    schema |= {"$schema": _EditorSchema.schema_dialect, "title": "Hermes's config.yaml"}
    return json.dumps(schema, indent=2, sort_keys=True) + "\n"
