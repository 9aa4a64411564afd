import pytest

from hermes_agent.decision.loop.schema_refs import inline_references


def test_references_are_written_out_and_keep_their_description():
    schema = {
        "properties": {"home": {"$ref": "#/$defs/a~1b", "description": "Home."}},
        "$defs": {"a/b": {"items": {"$ref": "#/definitions/City"}, "description": "Any."}},
        "definitions": {"City": {"type": "string"}},
    }
    assert inline_references(schema) == {"properties": {"home": {"items": {"type": "string"}, "description": "Home."}}}


def test_names_and_data_that_look_like_keywords_are_kept():
    schema = {"properties": {"definitions": {"default": {"$ref": "#/x"}}, "$ref": {"enum": [{"$defs": 1}]}}}
    assert inline_references(schema) == schema


@pytest.mark.parametrize("reference", ["#", "#/$defs/Tree", "#/$defs/Missing", "other.json#/A", 7])
def test_a_reference_that_cannot_be_written_out_leaves_the_schema_alone(reference):
    schema = {"properties": {"a": {"$ref": reference}}, "$defs": {"Tree": {"items": {"$ref": "#/$defs/Tree"}}}}
    assert inline_references(schema) is schema


def test_a_schema_that_would_multiply_is_left_alone():
    levels = {f"L{n}": {"anyOf": [{"$ref": f"#/$defs/L{n + 1}"}] * 2} for n in range(30)}
    schema = {"$ref": "#/$defs/L0", "$defs": levels | {"L30": {}}}
    assert inline_references(schema) is schema


def test_a_property_that_is_named_like_a_keyword_keeps_its_dependencies():
    needs = {"dependentRequired": {"definitions": ["a"]}}
    schema = needs | {"dependencies": {"default": {"$ref": "#/$defs/a"}}, "$defs": {"a": {"required": ["a"]}}}
    assert inline_references(schema) == needs | {"dependencies": {"default": {"required": ["a"]}}}
