import json
from dataclasses import replace

import pytest

from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.apis.responses import encoder
from hermes_agent.decision.models.apis.responses.accumulator import Accumulator
from hermes_agent.decision.models.errors import ModelError
from tests.support.conversations import SCHEMA, request, sent
from tests.support.scripted_model import Http, call, http_error


def reasoning(number):
    summary = [{"type": "summary_text", "text": "Hm."}]
    return {"type": "reasoning", "id": f"rs_{number}", "summary": summary, "encrypted_content": f"gAAA{number}"}


def message(text, **fields):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content} | fields


def function_call(number):
    return {
        "type": "function_call",
        "id": f"fc_{number}",
        "call_id": f"call_{number}",
        "name": "look",
        "arguments": "{}",
    }


def response(*output, **fields):
    return {"status": "completed", "incomplete_details": None, "output": list(output)} | fields


def event(kind, **fields):
    return {"type": f"response.{kind}", **fields}


def decoded(*events, max_tokens=0):
    accumulator = Accumulator()
    shown = "".join(map(accumulator.add, events))
    reply = accumulator.reply(max_tokens)
    assert shown == reply.text
    return reply


def turn_of(reply):
    items = json.loads(b"{%b}" % encoder.conversation(request(reply), frozenset())[1:])["input"]
    return [item for item in items if item["type"] != "function_call_output" and item.get("role") != "user"]


def test_a_turn_goes_back_whole_and_in_its_order():
    output = [reasoning(1), message("天", phase="commentary"), function_call(1), reasoning(2), function_call(2)]
    reply = decoded(response(*output))
    assert turn_of(reply) == output
    assert turn_of(replace(reply, calls=reply.calls[:1])) == output[:3]
    assert (reply.reasoning, reply.finish_reason) == ("Hm.\n\nHm.", "tool_calls")


def test_reasoning_that_only_the_provider_could_look_up_stays_behind_with_the_ids():
    reply = decoded(
        response(reasoning(1) | {"encrypted_content": None}, message("So.", phase="commentary"), function_call(1))
    )
    assert [(item["type"], item.get("id"), item.get("phase")) for item in turn_of(reply)] == [
        ("message", None, "commentary"),
        ("function_call", None, None),
    ]


def test_a_stream_is_read_from_its_finished_items_with_its_cached_tokens():
    usage = {
        "input_tokens": 90,
        "input_tokens_details": {"cached_tokens": 50, "cache_write_tokens": 30},
        "output_tokens": 7,
    }
    reply = decoded(
        event("output_item.added", item=reasoning(1) | {"encrypted_content": "gA"}),
        event("reasoning_summary_text.delta", delta="Hm."),
        event("output_item.done", item=reasoning(1)),
        event("output_item.added", item=message("")),
        *(event("output_text.delta", delta=piece) for piece in ("Ra", "in.")),
        event("output_item.done", item=message("Rain.")),
        event("completed", response=response(usage=usage)),
    )
    assert turn_of(reply) == [reasoning(1), message("Rain.")]
    assert (reply.input_tokens, reply.cached_input_tokens, reply.cache_write_tokens) == (90, 50, 30)


def test_a_call_that_was_never_finished_is_cut_off():
    reply = decoded(
        event("output_item.done", item=function_call(1)),
        event("output_item.added", item=function_call(2)),
        event("function_call_arguments.delta", delta='{"ci'),
        event("completed", response=response()),
    )
    assert ([made.arguments for made in reply.calls], reply.finish_reason) == (["{}", '{"ci'], "length")


@pytest.mark.parametrize(
    ("whole", "reason"),
    [
        (response(reasoning(1), status="incomplete", incomplete_details={"reason": "max_output_tokens"}), "length"),
        (response(status="incomplete", incomplete_details={"reason": "content_filter"}), "content_filter"),
        (response(message("", content=[{"type": "refusal", "refusal": "No."}])), "content_filter"),
        (response(message("Yes."), usage={"output_tokens": 20}), "stop"),
        ({"output": [message("Ye")], "usage": {"output_tokens": 20}}, "length"),
    ],
)
def test_why_a_reply_ended(whole, reason):
    assert decoded(whole, max_tokens=20).finish_reason == reason


@pytest.mark.parametrize(
    ("events", "kind", "transient"),
    [
        ([event("output_item.done", item=function_call(1))], "incomplete", True),
        ([response(status="cancelled")], "incomplete", True),
        (["text"], "malformed", True),
        ([response(function_call(1) | {"name": None})], "malformed", True),
        ([{"choices": []}], "malformed", False),
        ([event("failed", response={"error": {"code": "server_error", "message": "Oops."}})], "stream_error", True),
        ([{"type": "error", "code": "context_length_exceeded", "message": "Too long."}], "context_length", False),
        ([event("reasoning_text.delta", delta="x" * turns.REPLY_BYTES)] * 2, "too_large", False),
        ([response(*[function_call(1)] * (turns.MOST_CALLS + 1))], "too_large", False),
    ],
)
def test_what_is_not_a_whole_reply_is_an_error(events, kind, transient):
    with pytest.raises(ModelError) as caught:
        decoded(*events)
    assert (caught.value.kind, caught.value.transient) == (kind, transient)


@pytest.mark.parametrize(
    ("options", "choice"),
    [
        ({"requires_call": True}, "required"),
        ({"requires_call": True, "required_tool": "look"}, {"type": "function", "name": "look"}),
        ({"forbids_calls": True}, "none"),
        ({"forbids_calls": True, "tools": None}, None),
    ],
)
async def test_the_choice_of_tool_is_sent(asking, model, options, choice):
    model.script("OK")
    await asking(api="responses")(request(**options))
    assert sent(model).get("tool_choice") == choice


@pytest.mark.parametrize(
    ("field", "refusal"),
    [
        ("temperature", "Unsupported parameter: 'temperature' is not supported with this model."),
        ("include", "Encrypted content is not supported with this model."),
    ],
)
async def test_a_refused_field_is_left_out_from_then_on(asking, model, field, refusal):
    ask = asking(api="responses", temperature=0, max_tokens=5)
    model.script(http_error(400, f"Invalid schema for function '{field}': unsupported keyword"))
    with pytest.raises(ModelError):
        await ask(request())
    model.script(http_error(400, refusal), "OK", Http(200, response(message("Whole."))))
    await ask(request())
    assert (await ask(request())).text == "Whole."
    assert [field in sent(model, number) for number in range(4)] == [True, True, False, False]
    assert sent(model)["max_output_tokens"] == 16


@pytest.mark.parametrize(
    "refusal",
    [
        http_error(400, "The encrypted content for item rs_1 could not be verified."),
        http_error(404, "Item with id 'rs_1' not found."),
    ],
)
async def test_reasoning_that_is_refused_is_left_out_of_that_conversation_alone(asking, model, refusal):
    ask = asking(api="responses")
    model.script(call("look"), call("look"), refusal, "OK", "OK")
    first, other = await ask(request()), await ask(request())
    await ask(request(first))
    await ask(request(other))
    assert [b'"encrypted_content"' in each.raw for each in model.requests[2:]] == [True, False, True]


async def test_a_refused_output_schema_is_left_out(asking, model):
    model.script(http_error(400, "Invalid schema.", param="text.format.schema"), "{}")
    await asking(api="responses", name="gpt-6", extra_body={"text": {"verbosity": "low"}})(request(schema=SCHEMA))
    assert sent(model, 0)["text"]["format"]["schema"] == SCHEMA | {"additionalProperties": False}
    assert sent(model, 1)["text"] == {"verbosity": "low"}


@pytest.mark.parametrize("name", ["openai/gpt-oss-20b", "claude-opus-5-5"])
async def test_a_model_that_openai_does_not_serve_is_held_to_the_schema_only_without_tools(asking, model, name):
    ask = asking(api="responses", name=name)
    model.always("{}")
    await ask(request(schema=SCHEMA))
    await ask(request(schema=SCHEMA, tools=None))
    assert ["text" in sent(model, number) for number in range(2)] == [False, True]


def test_an_unfinished_call_is_the_last_one_since_only_that_is_taken_for_cut_off():
    unfinished = function_call(2) | {"arguments": "", "status": "incomplete"}
    reply = decoded(response(function_call(1), unfinished, function_call(3), status="incomplete"))
    assert ([call.id for call in reply.calls], reply.finish_reason) == (["call_1", "call_2"], "length")
