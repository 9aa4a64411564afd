import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_agent.toolservers.openapi import schemas
from hermes_agent.toolservers.openapi.description import Description
from hermes_wire.specs import compile_schema
from tests.hermes_tools.calls import schema


def ref(name):
    return {"$ref": f"#/components/schemas/{name}"}


SCHEMAS = {
    "Id": {"type": "integer", "readOnly": True},
    "Base": {"type": "object", "properties": {"id": ref("Id"), "name": {"type": "string"}}, "required": ["id"]},
    "Named": {"required": ["id", "name"]},
    "Pet": {"allOf": [ref("Base"), ref("Named"), {"properties": {"name": {"maxLength": 3}}}]},
    "Node": {"type": "object", "properties": {"children": {"type": "array", "items": ref("Node")}}},
    "Staff": {
        "required": ["id"],
        "properties": {"boss": {"allOf": [ref("Staff"), {"properties": {"id": ref("Id")}}]}},
    },
    "a/b c": {"type": "integer"},
}


@pytest.fixture
def arguments(load):
    async def arguments(body, version="3.0.3"):
        operation = {"requestBody": {"required": True, "content": {"application/json": {"schema": body}}}}
        tools, problems = await load({"/x": {"post": operation}}, components={"schemas": SCHEMAS}, version=version)
        assert not problems
        return schema(tools["post_x"])

    return arguments


@pytest.mark.parametrize(
    ("version", "given", "good", "bad"),
    [
        ("3.0.3", {"type": "string", "nullable": True, "enum": ["a"]}, None, "b"),
        ("3.0.3", {"allOf": [ref("Node")], "nullable": True}, None, 1),
        ("3.0.3", {"minimum": 0, "exclusiveMinimum": True}, 1, 0),
        ("3.0.3", {"maximum": 5, "exclusiveMaximum": False}, 5, 6),
        ("3.1.0", {"exclusiveMinimum": 0, "type": ["integer", "null"]}, None, 0),
        ("3.0.3", ref("a~1b%20c") | {"maximum": 1}, 2, "a"),
        ("3.1.0", ref("a~1b%20c") | {"maximum": 1}, 1, 2),
        ("3.0.3", ref("Node"), {"children": [{"children": []}]}, {"children": [{"children": [1]}]}),
        ("3.0.3", ref("Staff"), {"id": 1, "boss": {"boss": {}}}, {"boss": {}}),
        ("3.0.3", ref("Pet"), {"name": "Rex"}, {}),
        ("3.0.3", {"oneOf": [ref("Pet"), ref("Node")], "discriminator": {}}, {"name": "Rex"}, 1),
        ("3.0.3", {"type": "string", "enum": [1, True]}, "true", 1),
        ("3.0.3", {"type": "string", "pattern": "(", "required": True}, "a", 1),
        ("3.1.0", {"properties": {"nullable": {"const": {"$ref": 1}}}}, {"nullable": {"$ref": 1}}, {"nullable": 1}),
    ],
)
async def test_a_schema_keeps_its_meaning(arguments, version, given, good, bad):
    validator = compile_schema(json.dumps(await arguments({"properties": {"v": given}}, version)))
    assert (validator.is_valid({"v": good}), validator.is_valid({"v": bad})) == (True, False)


async def test_the_parts_of_a_body_are_merged_without_what_is_read_only(arguments):
    made = await arguments(ref("Pet"))
    assert made["properties"] == {"name": {"allOf": [{"maxLength": 3}, {"type": "string"}]}}
    assert made["required"] == ["name"]


def converted(schema, components, version="3.1.0"):
    root = {"openapi": version, "paths": {}, "components": {"schemas": components}}
    converter, used = schemas.Schemas(Description(json.dumps(root).encode())), []
    return {"allOf": [converter.convert(schema, used)], "$defs": converter.definitions(used)}


def test_references_beside_a_read_only_property_do_not_multiply_a_schema():
    mark = {"properties": {"id": {"readOnly": True}}}
    chain = {f"S{n}": {"properties": {key: {"allOf": [ref(f"S{n + 1}"), mark]} for key in "ab"}} for n in range(30)}
    assert len(converted(ref("S0"), chain | {"S30": {}})["$defs"]) == 31


def test_references_that_end_alike_keep_short_names():
    names = converted({"anyOf": [ref(f"{n}/items") for n in range(99)]}, {n: {"items": {}} for n in range(99)})["$defs"]
    assert (len(names), max(map(len, names))) == (99, len("items_98"))


def test_a_schema_has_a_limit_of_subschemas(monkeypatch):
    monkeypatch.setattr(schemas, "MAX_SUBSCHEMAS", 3)
    assert len(converted({"anyOf": [ref("Node"), ref("Id")]}, SCHEMAS)["$defs"]) == 2
    with pytest.raises(ValueError, match="over 3 subschemas"):
        converted({"anyOf": [{}, {}, {}]}, {})


_KEYWORDS = ["$ref", "allOf", "oneOf", "properties", "items", "type", "required", "enum", "nullable", "readOnly"]
_anything = st.recursive(
    st.sampled_from([None, True, 1, "string", "\ud83d", "#/paths", ref("Pet"), ref("Staff"), ref("Own"), ref("None")]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYWORDS), inner, max_size=3),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.dictionaries(st.sampled_from(_KEYWORDS), _anything, max_size=2), st.sampled_from(["3.0.3", "3.1.0"]))
def test_any_schema_compiles_or_is_refused_in_our_own_words(schema, version):
    try:
        compile_schema(json.dumps(converted(ref("Own"), SCHEMAS | {"Own": schema}, version)))
    except ValueError as error:
        assert type(error) is ValueError
        assert "$defs" not in str(error) or "is not allowed at" in str(error)
