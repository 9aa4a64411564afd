import json

import pytest

from hermes_agent.mesh import fingerprints


@pytest.mark.parametrize(
    ("sent", "received", "is_same"),
    [
        ({"a": "quince", "b": 5}, {"b": 5.0, "a": "quince"}, True),
        ({"a": "5", "b": "True", "c": None}, {"a": 5, "b": True}, True),
        ({"a": '{"x": "1", "y": null}'}, {"a": {"x": 1}}, True),
        ({"a": 1, "bound": "ana"}, {"a": 1}, True),
        ({"a": "quince", "b": 5}, {"a": "quince", "b": 6}, False),
        ({"a": [1, 2]}, {"a": [2, 1]}, False),
    ],
)
def test_a_call_is_known_again_in_any_form_that_the_router_takes(sent, received, is_same):
    fingerprint = fingerprints.of(json.dumps(sent))
    assert fingerprints.matches(fingerprint, received) == is_same
    assert "quince" not in fingerprint and fingerprints.of(fingerprint) == fingerprint


def test_arguments_that_cannot_be_read_match_every_call():
    assert fingerprints.matches(fingerprints.of("{quince"), {"a": 1})
