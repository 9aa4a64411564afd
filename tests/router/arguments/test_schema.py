import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hermes_agent.router.arguments.schema import InvalidArguments, Schema

INTEGER, NUMBER, STRING, BOOLEAN, NULL = ({"type": kind} for kind in ("integer", "number", "string", "boolean", "null"))
POINT = {"type": "object", "properties": {"x": INTEGER, "label": STRING}, "required": ["x"]}


def wrap(schema, **more):
    return {"type": "object", "properties": {"v": schema}, "$defs": {"point": POINT}, **more}


def check(schema, arguments):
    return Schema(json.dumps(schema)).check(arguments if isinstance(arguments, str) else json.dumps(arguments)).text


def complaint(schema, arguments):
    with pytest.raises(InvalidArguments) as caught:
        check(schema, arguments)
    return str(caught.value)


@pytest.mark.parametrize(
    ("schema", "sent", "received"),
    [
        (INTEGER, "5", "5"),
        (INTEGER, "5.0", "5"),
        (INTEGER, "9007199254740993", "9007199254740993"),
        (NUMBER, "-0.25", "-0.25"),
        (BOOLEAN, "true", "true"),
        (BOOLEAN, "False", "false"),
        ({"enum": [1, 2]}, "2", "2"),
        ({"type": "array", "items": INTEGER}, '["1", 2]', "[1,2]"),
        ({"$ref": "#/$defs/point"}, '{"x": "1", "label": null}', '{"x":1}'),
        ({"anyOf": [{"$ref": "#/$defs/point"}, NULL]}, {"x": "1", "label": "2"}, '{"x":1,"label":"2"}'),
        ({"oneOf": [INTEGER, BOOLEAN]}, "1", "1"),
        ({"allOf": [INTEGER, {"minimum": 1}]}, "3", "3"),
        ({"prefixItems": [INTEGER, STRING]}, ["1", "2"], '[1,"2"]'),
        ({"additionalProperties": INTEGER}, {"7": "1", "a/b": "2"}, '{"7":1,"a/b":2}'),
        ({"additionalProperties": INTEGER}, {"00": "1", "07": "2"}, '{"00":1,"07":2}'),
        (
            {
                "oneOf": [
                    {"properties": {"tag": INTEGER | {"const": n}, "a": a}} for n, a in enumerate((INTEGER, STRING))
                ]
            },
            {"tag": "1", "a": "5"},
            '{"tag":1,"a":"5"}',
        ),
        ({"anyOf": [INTEGER, STRING]}, "5", '"5"'),
        ({"type": ["integer", "null"]}, None, "null"),
        (NUMBER, 10.0, "10.0"),
    ],
)
def test_a_plain_reading_is_taken_only_where_the_value_is_refused_as_sent(schema, sent, received):
    assert check(wrap(schema), {"v": sent}) == f'{{"v":{received}}}'


@pytest.mark.parametrize(
    ("schema", "sent"),
    [
        *((INTEGER, text) for text in ("5.5", "007", "1,000", "1_0", "", "0x10", "five", "true", "٥")),
        *(
            (NUMBER, text)
            for text in ("NaN", "Infinity", "1e999", "1e-99999999999999999999", "0.1000000000000000000001")
        ),
        *((BOOLEAN, value) for value in ("yes", "1", 1)),
        (STRING, 5),
        (INTEGER, True),
        ({"enum": [1]}, "true"),
        ({"type": "array"}, "a"),
        ({"type": "array"}, "[1e999]"),
        ({"type": "array", "items": STRING}, [None]),
        ({"additionalProperties": STRING}, {"key": None}),
        ({"anyOf": [{"properties": {"a": INTEGER}}, {"properties": {"b": INTEGER}}]}, {"a": "1", "b": "2"}),
    ],
)
def test_nothing_is_guessed(schema, sent):
    assert complaint(wrap(schema), {"v": sent})


def test_a_null_is_left_out_only_if_the_argument_is_optional():
    assert check(wrap(INTEGER | {"default": 3}), {"v": None}) == '{"v":3}'
    assert complaint(wrap(INTEGER, required=["v"]), {"v": None}) == "`v` is required."


def test_only_valid_defaults_are_added():
    schema = {"properties": {"a": STRING | {"default": None}, "b": INTEGER | {"default": 2}, "c": {"default": 1}}}
    assert check(schema, {"c": None}) == '{"c":null,"b":2}'


def test_the_tool_receives_what_was_checked_and_no_repeated_key():
    assert check(wrap(INTEGER), '{"v": "x", "v": 1}') == '{"v":1}'


@pytest.mark.parametrize(
    ("schema", "sent", "words"),
    [
        (wrap(INTEGER), {"v": "soon"}, "`v` must be an integer, not a string."),
        (wrap({"anyOf": [INTEGER, NULL]}), {"v": "soon"}, "`v` must be an integer or null, not a string."),
        (wrap({"enum": ["c", "f"]}), {"v": "k"}, '`v` must be one of ["c","f"].'),
        (wrap(INTEGER | {"maximum": 7}), {"v": "9"}, "`v` is greater than the maximum of 7."),
        (wrap({"items": {"anyOf": [POINT, NULL]}}), {"v": [None, {}]}, "`v[1].x` is required."),
        (wrap(INTEGER, additionalProperties=False), {"w": 1}, "`w` is not expected (the arguments are v)."),
        ({}, "[1]", "The arguments are not a JSON object."),
        ({}, '{"v": NaN}', "The arguments are not valid JSON"),
        ({}, '{"v": 1e999}', "not finite"),
        ({}, '{"v":' + "[" * 5000 + "]" * 5000 + "}", "deeper than the limit of 200 levels"),
        ({}, '{"v":"' + "x" * 2**24 + '"}', "over the limit of 16 MiB"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_refusal_names_the_argument_and_what_it_should_be(schema, sent, words):
    assert words in complaint(schema, sent)


def test_an_older_draft_is_honoured():
    draft4 = wrap({"maximum": 5, "exclusiveMaximum": True}) | {"$schema": "http://json-schema.org/draft-04/schema#"}
    assert "maximum" in complaint(draft4, {"v": 5})


def filters(depth, leaf, reference="#/$defs/filter"):
    """A schema for a tree of `and` and `or`, and arguments with one leaf at this depth."""
    branches = [
        {"type": "object", "properties": {"op": {"const": op}, "of": {"items": {"$ref": reference}}}}
        for op in ("and", "or")
    ]
    for _ in range(depth):
        leaf = {"op": "or", "of": [leaf]}
    definitions = {"filter": {"$anchor": "filter", "anyOf": [*branches, INTEGER]}}
    return wrap({"$ref": reference}) | {"$defs": definitions}, {"v": leaf}


@pytest.mark.parametrize("reference", ["#/$defs/filter", "#filter"])
def test_errors_that_double_at_each_level_are_not_listed(reference):
    assert "too deep to list" in complaint(*filters(15, "x", reference))
    assert "[1]" in check(*filters(6, "1", reference))
    assert "[1]" in check(*filters(60, 1, reference))


def test_an_error_about_nested_unions_is_short():
    assert len(complaint(*filters(7, "x"))) < 1100


def test_a_long_list_of_errors_is_not_made():
    strings = {"type": "array", "items": STRING}
    assert complaint(wrap(strings), {"v": [1] * 100_000}) == "`v[0]` must be a string, not a number."
    assert "too many places" in complaint(wrap({"anyOf": [strings, NULL]}), {"v": [1] * 100_000})


def test_a_long_valid_list_does_not_stop_another_argument_from_being_read():
    schema = {"properties": {"rows": {"anyOf": [{"items": INTEGER}, NULL]}, "limit": INTEGER}}
    assert check(schema, {"rows": [1] * 500_000, "limit": "5"}).endswith('"limit":5}')


_keys = st.sampled_from(["a", "b", "1"])
_leaves = st.sampled_from([INTEGER, NUMBER, STRING, BOOLEAN, NULL, {"enum": [1, "1", True]}, {"$ref": "#/$defs/point"}])
schemas = st.recursive(
    _leaves,
    lambda inner: (
        inner.map(lambda items: {"type": "array", "items": items})
        | st.builds(
            lambda properties, required: {"type": "object", "properties": properties, "required": required},
            st.dictionaries(_keys, inner),
            st.lists(_keys, unique=True, max_size=1),
        )
        | st.builds(
            lambda word, parts: {word: parts},
            st.sampled_from(["anyOf", "oneOf", "allOf"]),
            st.lists(inner, min_size=1, max_size=3),
        )
    ),
    max_leaves=6,
)
values = st.recursive(
    st.sampled_from([None, True, 1, 1.0, 2.5, 2**60, "1", "2.5", "true", "null", "x", {"x": "1"}]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner) | inner.map(json.dumps),
    max_leaves=6,
)


@settings(derandomize=True, max_examples=600, deadline=None, database=None)
@given(schemas, st.lists(values, min_size=4, max_size=4))
def test_coercion_never_changes_a_valid_value_and_never_emits_an_invalid_one(schema, candidates):
    schema = wrap(schema)
    for value in candidates:
        valid = jsonschema_rs.is_valid(schema, {"v": value})
        try:
            received = check(schema, {"v": value})
        except InvalidArguments:
            assert not valid
        else:
            assert jsonschema_rs.is_valid(schema, json.loads(received))
            assert not valid or received == json.dumps({"v": value}, separators=(",", ":"))


DECIMAL, LONG = NUMBER | {"format": "decimal"}, "12345678901234567.89"


@pytest.mark.parametrize(
    ("schema", "written"),
    [
        (DECIMAL, LONG),
        (DECIMAL, "0.10000000000000000001"),
        (DECIMAL, "1e-400"),
        (NUMBER, f'"{LONG}"'),
        (NUMBER | {"multipleOf": 0.5}, "12345678901234567.5"),
        ({"anyOf": [NUMBER, STRING]}, LONG),
        (INTEGER, LONG),
        (INTEGER, "9007199254740993.0"),
        (INTEGER, "1.234567890123e18"),
        (INTEGER, "1e-99999999999999999999"),
        ({"$ref": "#/$defs/point"}, f'{{"x": {LONG}}}'),
        ({"anyOf": [{"type": "array", "items": DECIMAL}, NULL]}, f"[1, {LONG}]"),
        ({"type": "array", "items": DECIMAL}, f'"[{LONG}]"'),
        ({"type": "object", "additionalProperties": DECIMAL}, f'{{"a": {LONG}}}'),
    ],
)
def test_an_amount_is_never_rounded(schema, written):
    assert "has more digits than" in complaint(wrap(schema), f'{{"v": {written}}}')


@pytest.mark.parametrize(
    ("schema", "written", "received"),
    [
        (DECIMAL, "19.900000000000000000000", "19.9"),
        (DECIMAL, "1e23", "1e+23"),
        (DECIMAL, "123456789012345678901234567890", "123456789012345678901234567890"),
        (INTEGER, "1e18", "1e+18"),
        (NUMBER, "0.1234567890123456789", "0.12345678901234568"),
        ({}, "0.1234567890123456789", "0.12345678901234568"),
        ({"anyOf": [INTEGER, NUMBER]}, "0.1234567890123456789", "0.12345678901234568"),
        ({"type": "array", "items": NUMBER}, '"[0.1234567890123456789]"', "[0.12345678901234568]"),
    ],
)
def test_an_amount_that_fits_and_any_float_pass(schema, written, received):
    assert check(wrap(schema), f'{{"v": {written}}}') == f'{{"v":{received}}}'
