"""A schema less its bound arguments never names them, and accepts the rest of whatever the whole one accepts."""

import itertools
import json

import pytest

from hermes_agent.router.arguments.hiding import without
from hermes_wire.specs import compile_schema

TEXT, NUMBER = {"type": "string"}, {"type": "integer"}
PLAIN = {"type": "object", "properties": {"owner": TEXT, "n": NUMBER}, "required": ["owner", "n"]}
CLOSED = PLAIN | {"additionalProperties": False}
IS_A = {"properties": {"owner": {"const": "a"}}}
SCHEMAS = {
    "plain": CLOSED | {"examples": [{"owner": "a", "n": 1}], "minProperties": 2},
    "reference": {"$ref": "#/$defs/Order", "$defs": {"Order": CLOSED}},
    "chain": {"$ref": "#/definitions/A", "definitions": {"A": {"allOf": [{"$ref": "#/definitions/B"}]}, "B": PLAIN}},
    "all of": {"allOf": [PLAIN, {"properties": {"m": NUMBER}, "required": ["owner"]}], "unevaluatedProperties": False},
    "told apart": PLAIN | {"oneOf": [IS_A, {"properties": {"owner": {"const": "b"}}}]},
    "conditional": PLAIN | {"if": IS_A, "then": {"required": ["m"]}, "not": IS_A | {"required": ["k"]}},
    "dependent": PLAIN | {"dependentRequired": {"owner": ["m"], "n": ["owner"]}},
    "shared type": PLAIN | {"properties": {"owner": TEXT, "n": NUMBER, "k": {"$ref": "#/properties/owner"}}},
}


def accepts(schema, value):
    return compile_schema(json.dumps(schema)).is_valid(value)


@pytest.mark.parametrize("schema", SCHEMAS.values(), ids=SCHEMAS)
def test_the_name_is_gone_and_the_other_arguments_are_asked_for_as_before(schema):
    before, reduced, fitting = json.dumps(schema), without(schema, ["owner"]), 0
    assert "owner" not in json.dumps(reduced) and json.dumps(schema) == before
    for owner, *parts in itertools.product("ab", [{}, {"n": 1}, {"n": "x"}], [{}, {"m": 2}], [{}, {"k": "x"}]):
        rest = {key: value for part in parts for key, value in part.items()}
        if accepts(schema, rest | {"owner": owner}):
            fitting += 1
            assert accepts(reduced, rest)
    assert fitting and not accepts(reduced, {"m": 2}) and not accepts(reduced, {"n": "x", "m": 2})


@pytest.mark.parametrize("reference", ["#", "#/$defs/Node"])
def test_a_nested_value_of_the_same_schema_keeps_the_property(reference):
    node = CLOSED | {"properties": CLOSED["properties"] | {"child": {"$ref": reference}}}
    reduced = without(node if reference == "#" else {"$ref": reference, "$defs": {"Node": node}}, ["owner"])
    assert list(reduced["properties"]) == ["n", "child"]
    assert accepts(reduced, {"n": 1, "child": {"n": 2, "owner": "a", "child": {"n": 3, "owner": "b"}}})
    assert not accepts(reduced, {"n": 1, "child": {"n": 2}})


def test_a_schema_that_includes_itself_is_refused():
    with pytest.raises(ValueError, match="includes itself"):
        without(PLAIN | {"allOf": [{"$ref": "#"}]}, ["owner"])
