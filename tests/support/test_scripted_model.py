"""Other tests trust the scripted model to refuse what a provider would, so that is checked here."""

import openai
import pytest

from tests.support import provider_rules
from tests.support.scripted_model import call, http_error, reply, unstreamed

USER = {"role": "user", "content": "Hello"}


def offer(*names):
    return [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in names]


def asks(id="a", arguments="{}"):
    made = {"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}}
    return {"role": "assistant", "content": None, "tool_calls": [made]}


def answers(id="a"):
    return {"role": "tool", "tool_call_id": id, "content": "{}"}


@pytest.fixture
def client(model):
    with openai.OpenAI(base_url=model.url, api_key=model.api_key, max_retries=0) as client:
        yield client.chat.completions


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"tools": []}, "1 to 128"),
        ({"tools": offer(*(f"t{number}" for number in range(129)))}, "1 to 128"),
        ({"tools": offer("a.b")}, "invalid or repeated"),
        ({"tools": offer("a", "a")}, "invalid or repeated"),
        ({"tool_choice": "none"}, "only with `tools`"),
        ({"messages": [asks()]}, "no answer"),
        ({"messages": [asks(), USER]}, "no answer before"),
        ({"messages": [asks(), answers(), answers()]}, "no open tool call"),
        ({"messages": [asks(), answers(), asks(), answers()]}, "empty or repeated"),
        ({"messages": [asks(""), answers("")]}, "empty or repeated"),
        ({"messages": [asks(arguments='{"a": NaN}'), answers()]}, "JSON text"),
        ({"messages": [asks(arguments={}), answers()]}, "JSON text"),
        ({"messages": [{"role": "assistant", "content": None}]}, "no text"),
    ],
)
def test_requests_that_providers_refuse(fields, fault):
    (found,) = provider_rules.faults({"model": "m", "messages": [USER]} | fields)
    assert fault in found


def test_streams_a_reply_and_records_the_request(model, client):
    model.script(["Let me look.", call("f", city="北京")])
    with client.stream(model="m", messages=[USER, asks(), answers()], tools=offer("f")) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Let me look.", '{"city": "北京"}')
    assert (list(model.requests[0].tools), model.requests[0].observations) == (["f"], [{}])


@pytest.mark.parametrize("make", [reply, unstreamed])
def test_answers_in_one_body(model, client, make):
    model.always(make("Looking.", call("f", a=1)))
    message = client.create(model="m", messages=[USER]).choices[0].message
    assert (message.content, message.tool_calls[0].function.arguments) == ("Looking.", '{"a": 1}')


def test_fails_as_told_and_when_the_script_runs_out(model, client):
    model.script(http_error(429, headers={"Retry-After": 7}), reply("Half", end="cut"))
    with pytest.raises(openai.RateLimitError) as refused:
        client.create(model="m", messages=[USER])
    assert refused.value.response.headers["retry-after"] == "7"
    with pytest.raises(Exception, match=r"(?i)connection"):
        list(client.create(model="m", messages=[USER], stream=True))
    with pytest.raises(openai.BadRequestError):
        client.create(model="m", messages=[USER])
    assert "no reply left" in model.faults.pop()


def test_a_stalled_stream_goes_on_when_released(model, client):
    model.script(reply("Hi", end="stall"))
    chunks = client.create(model="m", messages=[USER], stream=True)
    assert [next(chunks).choices[0].delta.content for _ in range(2)] == [None, "Hi"]
    model.release()
    assert [chunk.choices[0].finish_reason for chunk in chunks] == ["stop"]
