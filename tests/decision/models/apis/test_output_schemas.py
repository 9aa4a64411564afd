import json

import pytest

from hermes_agent.decision.models.apis.output_schemas import strict


def holding(part, **more):
    return {"type": "object", "properties": {"minimum": part}, "required": ["minimum"], **more}


def test_references_are_inlined_objects_closed_and_bounds_left_to_the_loop():
    choices = {"anyOf": [{"$ref": "#/$defs/Line"}, {"type": "null"}]}
    given = holding({"type": "array", "items": choices, "maxItems": 3})
    given["$defs"] = {"Line": holding({"type": "integer", "minimum": 1})}
    line = holding({"type": "integer"}, additionalProperties=False)
    lines = {"type": "array", "items": {"anyOf": [line, {"type": "null"}]}}
    assert strict(json.dumps(given), takes_optional=False) == holding(lines, additionalProperties=False)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "array", "items": {"type": "string"}},
        {"type": "object"},
        holding({}),
        holding(True),
        holding({"type": "array"}),
        holding({"$ref": "#"}),
        holding({"oneOf": [{"type": "string"}, {"type": "null"}]}),
        holding({"type": "string"}, additionalProperties={"type": "string"}),
        holding({"type": "string"}, required=["another"]),
    ],
)
def test_a_schema_that_would_lose_structure_is_not_sent(schema):
    assert strict(json.dumps(schema), takes_optional=True) is None


def test_an_optional_key_is_never_made_a_required_one():
    given = json.dumps(holding({"enum": ["a", "b"]}, required=[]))
    assert strict(given, takes_optional=False) is None
    assert strict(given, takes_optional=True)["required"] == []
