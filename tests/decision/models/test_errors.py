import json

import pytest

from hermes_agent.decision.models.errors import from_event, from_status


def test_a_date_to_retry_at_that_is_out_of_range_is_ignored():
    error = from_status(429, {}, {"retry-after": f"Wed, 21 Oct {10**20} 07:28:00 GMT"})
    assert (error.transient, error.retry_after) == (True, None)


@pytest.mark.parametrize(
    ("fields", "seconds"),
    [
        ({"details": [None, {"retryDelay": "2.5s"}]}, 2.5),
        ({"retry_after": 4}, 4),
        ({"metadata": {"retry_after_seconds": 3, "raw": "Busy."}}, 3),
        ({"message": "Please try again in 1m2.5s. Or pay."}, 62.5),
        ({"message": "Try again in 250ms."}, 0.25),
        ({"message": "Please retry after 9 seconds."}, 9),
        ({"metadata": {"raw": json.dumps({"error": {"message": "Retry in 2 minutes"}})}}, 120),
        ({"message": "Try again in a while.", "retry_after": float("inf")}, None),
    ],
)
def test_a_wait_may_be_named_in_the_body(fields, seconds):
    assert from_status(429, {"error": fields}, {}).retry_after == seconds
    assert from_event({"code": "rate_limit_exceeded"} | fields).retry_after == seconds
    assert from_status(429, fields, {"retry-after": "1"}).retry_after == 1


def test_the_cause_that_a_gateway_passes_on_is_classified():
    raw = json.dumps({"error": {"message": "prompt is too long: 9000 tokens > 8192 maximum"}})
    error = from_status(400, {"message": "Provider returned error", "metadata": {"raw": raw}}, {})
    assert (error.kind, error.window) == ("context_length", 8192)


@pytest.mark.parametrize(
    ("fields", "is_blamed"),
    [
        ({"message": "Unsupported value.", "param": "temperature"}, True),
        ({"message": "`temperature` is deprecated for this model."}, True),
        ({"message": "temperature is unsupported", "param": "tools[1].function.parameters"}, False),
        ({"message": "get_temperature is an unknown name"}, False),
        ({"message": "Invalid schema: the key 'temperature' has an unsupported format"}, False),
        ({"message": "tools.3.temperature: unknown type"}, False),
    ],
)
def test_a_field_is_not_blamed_for_a_tool_that_has_its_name(fields, is_blamed):
    assert from_status(400, fields, {}).blames("temperature") == is_blamed
