import json
from dataclasses import replace

import pytest

from hermes_agent.decision.loop.messages import Block, Message, Request, Tool
from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.apis.anthropic import encoder
from hermes_agent.decision.models.apis.anthropic.accumulator import Accumulator
from hermes_agent.decision.models.errors import ModelError
from tests.support.conversations import SCHEMA, request, sent
from tests.support.scripted_model import Call, Http, call, http_error

THOUGHT = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
SEALED = {"type": "redacted_thinking", "data": "ZGF0YQ=="}
BUDGET = {"thinking": {"type": "enabled", "budget_tokens": 2000}}


def text(words):
    return {"type": "text", "text": words}


def use(call_id, **given):
    return {"type": "tool_use", "id": call_id, "name": "look", "input": given}


def message(*content, **fields):
    return {"type": "message", "content": list(content), "stop_reason": "end_turn"} | fields


def start(index, block):
    return {"type": "content_block_start", "index": index, "content_block": block}


def delta(index, kind, **fields):
    return {"type": "content_block_delta", "index": index, "delta": {"type": kind, **fields}}


def decoded(*events):
    accumulator = Accumulator()
    for event in events:
        accumulator.add(event)
    return accumulator.reply(0)


def turn_of(reply):
    members = encoder.conversation(request(reply), frozenset(), None).members
    return json.loads(b"{%b}" % members[1:])["messages"][1]["content"]


def test_a_turn_goes_back_whole_and_in_its_order():
    content = [THOUGHT, text("First,\n"), use("a", n=1), SEALED, THOUGHT | {"thinking": ""}, text("天"), use("b")]
    assert turn_of(decoded(message(*content))) == content


def test_blank_text_and_the_thinking_for_a_call_that_was_cut_stay_behind():
    reply = decoded(message(THOUGHT, text("\n\n"), use("a"), SEALED, use("b")))
    assert turn_of(replace(reply, calls=reply.calls[:1])) == [THOUGHT, use("a")]
    assert turn_of(decoded(message(THOUGHT, text(" ")))) == [text("(nothing)")]


def test_a_stream_is_put_together_with_its_cached_tokens():
    usage = {"input_tokens": 3, "cache_read_input_tokens": 500, "cache_creation_input_tokens": 40, "output_tokens": 1}
    reply = decoded(
        {"type": "message_start", "message": {"content": [], "usage": usage}},
        start(0, {"type": "thinking", "thinking": ""}),
        delta(0, "thinking_delta", thinking="Hm."),
        delta(0, "signature_delta", signature="c2ln"),
        start(1, text("")),
        *(delta(1, "text_delta", text=half) for half in ("\ud83c", "\udf27")),
        delta(1, "citations_delta", citation={}),
        {"type": "an_event_of_next_year"},
        start(2, use("a")),
        start(3, use("b")),
        *(delta(2, "input_json_delta", partial_json=piece) for piece in ('{"n": 0.1000000000', "0000000001}")),
        {
            "type": "message_delta",
            "delta": {"stop_reason": "tool_use"},
            "usage": {"input_tokens": None, "output_tokens": 9},
        },
    )
    assert (reply.text, reply.reasoning, reply.finish_reason, turn_of(reply)[0]) == ("🌧", "Hm.", "tool_calls", THOUGHT)
    assert [made.arguments for made in reply.calls] == ['{"n": 0.10000000000000000001}', "{}"]
    assert (reply.input_tokens, reply.cached_input_tokens, reply.cache_write_tokens) == (543, 500, 40)
    assert reply.output_tokens == 9


def test_a_refusal_has_its_explanation_and_a_full_window_cuts_the_reply():
    refused = decoded(message(stop_reason="refusal", stop_details={"explanation": "Not that."}))
    assert (refused.finish_reason, refused.text) == ("content_filter", "Not that.")
    assert decoded(message(use("a"), stop_reason="model_context_window_exceeded")).finish_reason == "length"


@pytest.mark.parametrize(
    ("events", "kind", "transient"),
    [
        ([start(0, text("Ha"))], "incomplete", True),
        ([[1]], "malformed", True),
        ([delta(7, "text_delta", text="a")], "malformed", True),
        ([message(use("a") | {"name": 5})], "malformed", True),
        ([message(SEALED | {"data": float("nan")})], "malformed", True),
        ([{"choices": []}], "malformed", False),
        ([{"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}], "stream_error", True),
        ([start(0, text("")), delta(0, "text_delta", text="x" * turns.REPLY_BYTES)], "too_large", False),
        ([message(*[use("a")] * (turns.MOST_CALLS + 1))], "too_large", False),
        ([start(0, text(""))] * (turns.MOST_PARTS + 1), "too_large", False),
    ],
)
def test_what_is_not_a_whole_reply_is_an_error(events, kind, transient):
    with pytest.raises(ModelError) as caught:
        decoded(*events)
    assert (caught.value.kind, caught.value.transient) == (kind, transient)


@pytest.mark.parametrize("mark", [{"type": "ephemeral"}, {"type": "ephemeral", "ttl": "1h"}, None])
async def test_cache_marks_are_on_the_tools_the_system_and_the_ends_of_two_requests(asking, model, mark):
    ask = asking(api="anthropic", extra_body={} if mark == {"type": "ephemeral"} else {"cache_control": mark})
    model.always(call("look"))
    first = await ask(request())
    await ask(request(first, await ask(request(first))))
    body = sent(model)
    ends = [body["tools"][-1], body["system"][-1], *(each["content"][-1] for each in body["messages"])]
    assert [each.get("cache_control") for each in ends] == [mark, mark, None, None, mark, None, mark]
    assert "cache_control" not in body


async def test_a_probe_is_neither_cached_nor_given_a_budget_above_its_limit(asking, model):
    model.script("OK")
    await asking(api="anthropic", extra_body=BUDGET)(Request([Block(Message.user("Say OK."))], max_tokens=16))
    assert sent(model).keys() == {"model", "stream", "max_tokens", "messages"}
    assert b"cache_control" not in model.requests[0].raw


@pytest.mark.parametrize(
    ("name", "extra_body", "options", "choice"),
    [
        ("claude-haiku-4-5", {}, {"requires_call": True}, {"type": "any"}),
        (
            "us.anthropic.claude-opus-5",
            {},
            {"requires_call": True, "required_tool": "look"},
            {"type": "tool", "name": "look"},
        ),
        ("claude-opus-4-8", {"thinking": {"type": "adaptive"}}, {"requires_call": True}, {"type": "any"}),
        ("claude-haiku-4-5", BUDGET, {"requires_call": True}, None),
        ("claude-haiku-4-5", BUDGET, {"forbids_calls": True}, {"type": "none"}),
        ("claude-opus-5-5", {}, {"requires_call": True}, None),
        ("claude-opus-5-5", {}, {"forbids_calls": True, "tools": None}, None),
    ],
)
async def test_the_choice_of_tool_is_sent_where_the_model_takes_it(asking, model, name, extra_body, options, choice):
    model.script("OK")
    await asking(api="anthropic", name=name, extra_body=extra_body)(request(**options))
    assert sent(model).get("tool_choice") == choice


async def test_a_model_that_refuses_a_forced_call_is_still_told_to_make_none(asking, model):
    ask = asking(api="anthropic", name="claude-opus-4-8")
    model.script(http_error(400, "Thinking may not be enabled when tool_choice forces tool use."), "OK", "OK")
    await ask(request(requires_call=True))
    await ask(request(forbids_calls=True))
    assert [each.body.get("tool_choice") for each in model.requests] == ["any", None, "none"]


async def test_refused_argument_names_are_mapped_there_and_back(asking, model):
    names = ["$top", "@top", "top", "filter[id]", "城市", "x" * 65, ""]
    tools = Block(Tool("look", "", json.dumps({"properties": {name: {} for name in names}, "required": ["$top"]})))
    ask = asking(api="anthropic")
    model.script(lambda asked: Call("look", dict.fromkeys(asked.tools["look"]["parameters"]["properties"], 1)), "OK")
    reply = await ask(request(tools=tools))
    assert json.loads(reply.calls[0].arguments) == dict.fromkeys(names, 1)
    await ask(request(reply, tools=tools))
    schema = sent(model)["tools"][0]["input_schema"]
    assert list(sent(model)["messages"][1]["content"][-1]["input"]) == list(schema["properties"])
    assert "`$top`" in schema["properties"][schema["required"][0]]["description"]


async def test_without_tools_earlier_calls_are_told_in_words(asking, model):
    ask = asking(api="anthropic")
    model.script(call("look", city="Oslo"), "OK")
    await ask(request(await ask(request()), tools=None))
    assert "Oslo" in model.requests[1].texts("assistant")[0] and '"ok"' in model.requests[1].texts("user")[1]


async def test_thinking_that_is_refused_for_good_is_left_out_of_that_conversation_alone(asking, model):
    ask, refusal = (
        asking(api="anthropic"),
        http_error(400, "messages.1.content.0: Invalid `signature` in `thinking` block"),
    )
    model.script(call("look"), "Another.", refusal, refusal, "OK", "OK", refusal)
    first, other = await ask(request()), await ask(request())
    await ask(request(first))
    await ask(request(other))
    assert [b'"signature"' in each.raw for each in model.requests[2:]] == [True, True, False, True]
    with pytest.raises(ModelError, match="Invalid `signature`"):
        await ask(request(first))


async def test_max_tokens_has_a_default_that_gives_way_to_the_models_limit(asking, model):
    refusal = http_error(400, "max_tokens: 32000 > 8192, which is the maximum allowed number of output tokens for m")
    model.script(refusal, "OK", "OK", refusal)
    await asking(api="anthropic")(request())
    await asking(api="anthropic", context_window=8000, extra_body=BUDGET)(request())
    with pytest.raises(ModelError, match="8192"):
        await asking(api="anthropic", max_tokens=32000)(request())
    assert [sent(model, number)["max_tokens"] for number in range(3)] == [32000, 8192, 4000]


async def test_only_a_refusal_of_temperature_itself_drops_it(asking, model):
    ask = asking(api="anthropic", temperature=0)
    model.script(http_error(400, "tools.0.custom.input_schema.properties.temperature: invalid"))
    with pytest.raises(ModelError):
        await ask(request())
    model.script(http_error(400, "`temperature` is deprecated for this model."), Http(200, message(text("OK"))))
    assert (await ask(request())).text == "OK"
    assert ["temperature" in sent(model, number) for number in range(3)] == [True, True, False]


async def test_a_refused_output_schema_is_left_out_and_others_are_not(asking, model):
    ask = asking(api="anthropic", name="claude-opus-5-5", extra_body={"output_config": {"effort": "low"}})
    model.script(http_error(400, "The compiled grammar is too large."), "{}", "{}")
    await ask(request(schema=SCHEMA))
    await ask(request(schema=SCHEMA | {"required": []}))
    form = {"type": "json_schema", "schema": SCHEMA | {"additionalProperties": False}}
    assert sent(model, 0)["output_config"] == {"effort": "low", "format": form}
    assert ["format" in sent(model, number)["output_config"] for number in (1, 2)] == [False, True]


async def test_the_default_limit_gives_way_to_a_small_window(asking, model):
    refusal = http_error(400, "'max_tokens' is too large: 32000. This model's maximum context length is 8192 tokens.")
    ask = asking(api="anthropic")
    model.script(refusal, "OK", refusal)
    await ask(request())
    with pytest.raises(ModelError) as caught:
        await ask(request())
    assert (sent(model)["max_tokens"], caught.value.kind) == (2048, "context_length")


async def test_thinking_is_off_for_another_models_turn_where_the_server_demands_it(asking, model):
    ask, foreign = asking(api="anthropic", extra_body=BUDGET), decoded(message(use("a")))
    model.script(http_error(400, "messages.1.content.0.type: Expected `thinking` or `redacted_thinking`"))
    model.always("OK")
    answer = await ask(request(foreign))
    await ask(request(foreign, answer))
    assert [sent(model, number)["thinking"]["type"] for number in range(3)] == ["enabled", "disabled", "enabled"]


def test_a_stream_without_a_stop_reason_is_whole_only_if_its_calls_were_closed():
    begun, closed, stop = start(0, use("a")), {"type": "content_block_stop", "index": 0}, {"type": "message_stop"}
    assert len(decoded(begun, closed, stop).calls) == 1
    with pytest.raises(ModelError, match="in the middle"):
        decoded(begun, stop)
