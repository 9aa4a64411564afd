import json

from hermes_agent.decision.loop.steps import ToolCall
from hermes_agent.decision.loop.toolset import OfferedTool, Toolset
from hermes_agent.decision.models.apis.chat.encoder import encoding
from tests.support import provider_rules


def test_safe_names_are_reversible_and_never_collide():
    names = [
        "a.b",
        "a_b",
        "a/b",
        "x" * 100 + "1",
        "x" * 100 + "2",
        "天气",
        "时间",
        "1pw.get",
        "_1pw_get",
        "-a",
        "7" * 64,
    ]
    toolset = Toolset("", [OfferedTool(name, f"Does {name}.", "{}", "read") for name in names])
    offered = json.loads(toolset.block.encoded(encoding().tools))
    request = {"model": "any", "messages": [{"role": "user", "content": "Go."}], "tools": offered}
    assert provider_rules.faults(request) == []
    assert [toolset.find(tool["function"]["name"]).name for tool in offered] == names
    assert [tool["function"]["description"] for tool in offered] == [f"Does {name}." for name in names]
    assert toolset.safe_name(ToolCall(tool="a_b")) == "a_b"


def test_a_schema_is_offered_as_a_plain_object():
    schema = {"$schema": "urn:draft", "$ref": "#/$defs/A", "$defs": {"A": {"required": ["a"]}}}
    assert parameters(schema) == {"type": "object", "properties": {}, "required": ["a"]}


def parameters(schema):
    (offered,) = json.loads(
        Toolset("", [OfferedTool("t", "", json.dumps(schema), "read")]).block.encoded(encoding().tools)
    )
    return offered["function"]["parameters"]


def test_branches_at_the_top_of_a_schema_are_merged():
    def shape(kind, size):
        return {"properties": {"kind": {"const": kind}, size: {"type": "number"}}, "required": ["kind", size]}

    named = {"properties": {"name": {"type": "string"}}, "required": ["name"]}
    schema = {
        "allOf": [named],
        "oneOf": [shape("circle", "radius"), shape("square", "side")],
        "not": {"required": ["x"]},
    }
    assert parameters(schema) == {
        "type": "object",
        "properties": {
            "kind": {"anyOf": [{"const": "circle"}, {"const": "square"}]},
            "radius": {"type": "number"},
            "side": {"type": "number"},
            "name": {"type": "string"},
        },
        "required": ["name", "kind"],
    }


def test_every_array_says_what_it_holds_and_data_is_left_alone():
    bare, full = {"type": "array"}, {"type": "array", "items": {}}
    given = {"items": bare, "rows": {"anyOf": [bare | {"items": bare}], "default": bare}}
    assert parameters({"properties": given})["properties"] == {
        "items": full,
        "rows": {"anyOf": [bare | {"items": full}], "default": bare},
    }


def test_a_recursive_branch_keeps_its_arguments():
    node = {"$ref": "#/$defs/Node"}
    schema = {"allOf": [node], "$defs": {"Node": {"properties": {"next": node}, "anyOf": [node, {}]}}}
    assert parameters(schema) == {"type": "object", "properties": {"next": node}, "$defs": schema["$defs"]}
