import json
import random

import pytest

from hermes_agent.executor import masking
from hermes_agent.executor.masking import PLACEHOLDER as X


def masked(result, *paths):
    return json.loads(masking.mask(json.dumps(result), paths).text)


@pytest.mark.parametrize(
    ("path", "result", "expected"),
    [
        ("pin", {"PIN": 4711, "Pin": "abcd", "user": "ana"}, {"PIN": X, "Pin": X, "user": "ana"}),
        ("Users.pin", {"users": [[{"pin": 1}], {"id": 2}]}, {"users": [[{"pin": X}], {"id": 2}]}),
        ("pin", [{"pin": True, "ok": True}], [{"pin": X, "ok": True}]),
        ("login", {"login": {"pin": [7]}, "n": 1}, {"login": X, "n": 1}),
        ("card.pin", {"card.pin": "a", "card": {"pin": "b"}}, {"card.pin": X, "card": {"pin": X}}),
        ("*.pin", {"ana": {"pin": "a"}, "n": "two"}, {"ana": {"pin": X}, "n": "two"}),
        ("users.*.pin", {"users": [{"pin": "a", "id": "b"}]}, {"users": [{"pin": X, "id": "b"}]}),
        ("users.1.pin", {"users": [{"pin": "a"}, {"pin": "b"}]}, {"users": [{"pin": "a"}, {"pin": X}]}),
        ("pin", {"pin": None, "other": {"pin": "stays"}}, {"pin": None, "other": {"pin": "stays"}}),
        ("pin", {"result": [{"pin": "a"}]}, {"result": [{"pin": X}]}),
        ("result.pin", {"result": {"pin": "a", "id": 1}}, {"result": {"pin": X, "id": 1}}),
        ("pin", {"note": '{"id": 1}', "pin": "a"}, {"note": '{"id": 1}', "pin": X}),
    ],
)
def test_a_path_masks_what_it_names_and_no_more(path, result, expected):
    assert masked(result, path) == expected


@pytest.mark.parametrize(
    ("path", "result", "expected"),
    [
        ("pin", "The pin is 4711.", X),
        ("*.pin", "The pin is 4711.", X),
        ("pin", 4711, X),
        ("pin", ["ana", 4711], [X, X]),
        ("pin", {"result": "The pin is 4711."}, {"result": X}),
        ("user.pin", {"user": "ana, 4711", "id": 1}, {"user": X, "id": 1}),
        ("pin", {"text": 'Done: {"Pin": 4711}', "id": 1}, {"text": X, "id": 1}),
        ("pin", {"text": '{"pin": 4711, "size": 1e999}'}, X),
    ],
)
def test_what_cannot_be_searched_is_masked_whole(path, result, expected):
    assert masked(result, path) == expected


def test_json_inside_text_is_searched_from_the_top_and_along_the_path():
    inner = json.dumps({"user": "ana", "pin": "4711"})
    for path in ("pin", "content.text.pin"):
        [block] = masked({"content": [{"text": inner}]}, path)["content"]
        assert json.loads(block["text"]) == {"user": "ana", "pin": X}
    assert json.loads(masked(inner, "pin")) == {"user": "ana", "pin": X}


def test_a_repeated_value_is_masked_in_any_common_escaping():
    result = {"password": 'a b&"c/é', "link": "/in?p=a%20b%26%22c%2F%C3%A9&x", "html": "<b>a b&amp;&quot;c/é</b>"}
    assert masked(result | {'a b&"c/é': 1}, "password") == {
        "password": X,
        "link": f"/in?p={X}&x",
        "html": f"<b>{X}</b>",
        X: 1,
    }


def test_a_short_value_is_masked_again_only_where_it_stands_alone():
    result = {"cvv": 123, "again": 123, "text": "Use cvv123.", "order": 91234}
    assert masked(result, "cvv") == {"cvv": X, "again": X, "text": f"Use cvv{X}.", "order": 91234}


def test_fields_and_unmatched_paths_are_reported():
    found = masking.mask('{"users":[{"Pin":1},{"Pin":null}],"code":null}', ["users.pin", "code", "pasword"])
    assert (found.fields, found.unmatched) == ([("users[0].Pin", 1)], ["pasword"])


def test_a_result_that_is_too_much_to_search_or_to_carry_is_masked_whole(monkeypatch):
    result = [{"pin": f"secret-{n}", "name": "ana"} for n in range(50)]
    with monkeypatch.context() as patch:
        patch.setattr(masking, "MAX_SEARCH", 1000)
        assert masked(result, "pin") == X
    monkeypatch.setattr(masking.limits, "JSON_BYTES", 4000)
    assert masked(result, "pin") == X


def test_no_nesting_lets_a_value_through():
    chance = random.Random(7)
    for _ in range(300):
        value, path = {"PassWord": "s3cr3t-x", "also": "is s3cr3t-x."}, "password"
        for _ in range(chance.randrange(5)):
            way = chance.choice(["list", "text", "key"])
            if way == "key":
                value, path = {"In": value, "echo": ["s3cr3t-x"]}, f"in.{path}"
            else:
                value = [value] if way == "list" else json.dumps(value)
        assert "s3cr3t" not in masking.mask(json.dumps(value), [path]).text, value
