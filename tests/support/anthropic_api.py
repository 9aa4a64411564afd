"""Anthropic's Messages API for the scripted model, which thinks before every reply.

Its thinking is bound to everything before it, as that of the newest models is.
"""

import json
import re
import zlib

from tests.support.provider_rules import Refusal

_ID = re.compile(r"[\w-]+", re.ASCII)
_ARGUMENT = re.compile(r"[\w.-]{1,64}", re.ASCII)
_STOP_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}


def unmarked(value):
    """The value without its cache marks."""
    if isinstance(value, dict):
        return {key: unmarked(each) for key, each in value.items() if key != "cache_control"}
    return [unmarked(each) for each in value] if isinstance(value, list) else value


def signature(body, messages):
    start = unmarked([body.get("tools"), body.get("system"), body["messages"][:messages]])
    return f"signed-{zlib.crc32(json.dumps(start, sort_keys=True).encode())}"


def as_chat(body):
    """The request in the form of Chat Completions. Raises ValueError for a fault, or Refusal."""
    if faults := list(_faults(body)):
        raise ValueError("; ".join(faults))
    messages = [{"role": "system", "content": block["text"]} for block in body.get("system", ())]
    for place, message in enumerate(body["messages"]):
        said = {"role": message["role"], "content": ""}
        for block in message["content"]:
            match block["type"]:
                case "text":
                    said["content"] += block["text"]
                case "tool_use":
                    function = {"name": block["name"], "arguments": json.dumps(block["input"])}
                    said.setdefault("tool_calls", []).append(
                        {"id": block["id"], "type": "function", "function": function}
                    )
                case "tool_result":
                    messages.append({"role": "tool", "tool_call_id": block["tool_use_id"], "content": block["content"]})
                case "thinking" if block["signature"] != signature(body, place):
                    raise Refusal(f"messages.{place}.content.0: Invalid `signature` in `thinking` block.")
        messages += [said] if said["content"] or "tool_calls" in said else []
    chat = {"model": body["model"], "messages": messages}
    if "tools" in body:
        functions = ({"name": tool["name"], "parameters": tool["input_schema"]} for tool in body["tools"])
        chat["tools"] = [{"type": "function", "function": function} for function in functions]
    if choice := body.get("tool_choice"):
        chat["tool_choice"] = choice["type"]
    return chat


def _faults(body):
    if not body.get("max_tokens"):
        yield "`max_tokens` is missing"
    if json.dumps(body).count('"cache_control":') > 4:
        yield "there are more than 4 cache marks"
    for tool in body.get("tools", ()):
        yield from (
            f"the argument {n!r} is refused" for n in tool["input_schema"]["properties"] if not _ARGUMENT.fullmatch(n)
        )
    for place, message in enumerate(body["messages"]):
        kinds = [block["type"] for block in message["content"]]
        if message["role"] not in ("user", "assistant") or not kinds or kinds[-1] == "thinking":
            yield f"message {place} has a wrong role, is empty or ends in thinking"
        if "tool_use" in kinds and "tools" not in body:
            yield f"message {place} has a call, and there are no tools"
        for block in message["content"]:
            if not block.get("text", "text").strip() or not _ID.fullmatch(block.get("id", "id")):
                yield f"message {place} has a blank text or an invalid id"


def events(body, stream):
    """The events of a reply."""
    read, written = stream.usage or (0, 0)
    yield {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": read, "output_tokens": 1}}}
    thought = [("thinking_delta", "thinking", "Let me see."), ("signature_delta", "signature", signature(body, None))]
    blocks = [({"type": "thinking", "thinking": ""}, thought)]
    if pieces := [("text_delta", "text", delta["content"]) for delta in stream.deltas if delta.get("content")]:
        blocks.append(({"type": "text", "text": ""}, pieces))
    for call in stream.message.get("tool_calls", ()):
        start = {"type": "tool_use", "id": call["id"], "name": call["function"]["name"], "input": {}}
        blocks.append((start, [("input_json_delta", "partial_json", call["function"]["arguments"])]))
    for index, (start, deltas) in enumerate(blocks):
        yield {"type": "content_block_start", "index": index, "content_block": start}
        for kind, name, piece in deltas:
            yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, name: piece}}
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": _STOP_REASONS[stream.finish_reason]}
    yield {"type": "message_delta", "delta": stop, "usage": {"output_tokens": written}}
    yield {"type": "message_stop"}
