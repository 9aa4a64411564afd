"""Neutral requests, for tests of the adapters."""

import json

from hermes_agent.decision.loop.messages import (
    Block,
    CallPart,
    Message,
    ReasoningPart,
    Request,
    ResultPart,
    TextPart,
    Tool,
)

START = [Block(Message("system", [TextPart("Be brief.")])), Block(Message.user("Go."))]
TOOLS = Block(Tool("look", "Look.", "{}"))
SCHEMA = {"type": "object", "properties": {"sky": {"type": "string"}}, "required": ["sky"]}


def request(*replies, tools=TOOLS, schema=None, **options):
    """The request that follows these replies, each of whose calls has a result."""
    messages = [*START, *map(round_of, replies)]
    return Request(messages, tools, output_schema_json=json.dumps(schema) if schema else "", **options)


def round_of(reply):
    calls = [CallPart(call.id, call.tool, call.arguments, {}) for call in reply.calls]
    said = Message("assistant", [ReasoningPart(reply.extra), TextPart(reply.text), *calls])
    results = [ResultPart(call.id, '{"status":"ok"}') for call in calls]
    return Block(said, Message("tool", results) if calls else Message.user("Go on."))


def sent(model, number=-1):
    """The body of one of the scripted model's requests, as it arrived."""
    return json.loads(model.requests[number].raw)
