"""OpenAI's Responses API for the scripted model, which reasons before every reply and stores nothing."""

import itertools

from tests.support.provider_rules import Refusal

_INCOMPLETE = {"length": "max_output_tokens", "content_filter": "content_filter"}
_numbers = itertools.count(1)


def as_chat(body):
    """The request in the form of Chat Completions. Raises ValueError for a fault, or Refusal."""
    if faults := list(_faults(body)):
        raise ValueError("; ".join(faults))
    messages = [{"role": "system", "content": body["instructions"]}] if "instructions" in body else []
    for item in body["input"]:
        match item["type"]:
            case "message":
                text = item["content"] if isinstance(item["content"], str) else item["content"][0]["text"]
                messages.append({"role": item["role"], "content": text})
            case "function_call":
                messages += [] if messages[-1]["role"] == "assistant" else [{"role": "assistant", "content": None}]
                function = {"name": item["name"], "arguments": item["arguments"]}
                call = {"id": item["call_id"], "type": "function", "function": function}
                messages[-1].setdefault("tool_calls", []).append(call)
            case "function_call_output":
                messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
            case "reasoning" if item.get("encrypted_content") != item["id"][::-1]:
                raise Refusal(f"The encrypted content for item {item['id']} could not be verified.")
    chat = {"model": body["model"], "messages": messages}
    if "tools" in body:
        chat["tools"] = [{"type": "function", "function": tool} for tool in body["tools"]]
    return chat | ({"tool_choice": body["tool_choice"]} if "tool_choice" in body else {})


def _faults(body):
    if body.get("store", True):
        yield "the provider is asked to store the response"
    if any(tool.get("strict", True) for tool in body.get("tools", ())):
        yield "a tool is strict, which makes its optional arguments required"
    reasoned = {item["id"].split("_")[1] for item in body["input"] if item["type"] == "reasoning"}
    replied = {item["id"].split("_")[1] for item in body["input"] if item["type"] != "reasoning" and "id" in item}
    if reasoned != replied:
        yield f"the replies {sorted(reasoned ^ replied)} have reasoning without an item, or an item without reasoning"
    if any(len(item.get("call_id", "")) > 64 for item in body["input"]):
        yield "a call's id is too long"


def events(body, stream):
    """The events of a reply."""
    number = next(_numbers)
    items = [{"type": "reasoning", "id": f"rs_{number}", "summary": [], "encrypted_content": f"rs_{number}"[::-1]}]
    if text := stream.message.get("content"):
        content = [{"type": "output_text", "text": text}]
        items.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
    for place, call in enumerate(stream.message.get("tool_calls", ())):
        items.append({"type": "function_call", "id": f"fc_{number}_{place}", "call_id": call["id"], **call["function"]})
    yield {"type": "response.created", "response": {"status": "in_progress", "error": None, "output": []}}
    for item in items:
        yield {"type": "response.output_item.added", "item": {"type": item["type"], "id": item["id"]}}
        for delta in stream.deltas if item["type"] == "message" else ():
            yield {"type": "response.output_text.delta", "delta": delta.get("content", "")}
        yield {"type": "response.output_item.done", "item": item}
    reason, usage = _INCOMPLETE.get(stream.finish_reason), stream.usage or (0, 0)
    response = {"status": "incomplete" if reason else "completed", "incomplete_details": reason and {"reason": reason}}
    response |= {"output": items, "usage": {"input_tokens": usage[0], "output_tokens": usage[1]}}
    yield {"type": f"response.{response['status']}", "response": response}
