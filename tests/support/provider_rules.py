"""What hosted providers refuse in a chat request."""

import json
import re

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,63}")
_ROLES = ("system", "developer", "user", "assistant", "tool")


class Refusal(Exception):
    """A 400 that is no fault of the client, which can learn of its cause only by trying."""


def faults(body):
    """Every reason to answer this request with 400."""
    try:
        return [*_in_settings(body), *_in_tools(body), *_in_messages(body["messages"])]
    except (AttributeError, KeyError, TypeError) as error:
        return [f"the request is malformed: {error!r}"]


def _in_settings(body):
    for key in ("model", "messages"):
        if not body.get(key):
            yield f"`{key}` is missing or empty"
    for key, needed in (("tool_choice", "tools"), ("parallel_tool_calls", "tools"), ("stream_options", "stream")):
        if key in body and not body.get(needed):
            yield f"`{key}` is allowed only with `{needed}`"


def _in_tools(body):
    if "tools" not in body:
        return
    if not 1 <= len(body["tools"]) <= 128:
        yield f"there must be 1 to 128 tools, not {len(body['tools'])}"
    names = set()
    for tool in body["tools"]:
        name = tool["function"]["name"]
        if not _NAME.fullmatch(name) or name in names:
            yield f"the tool name {name!r} is invalid or repeated"
        if tool["type"] != "function" or tool["function"].get("parameters", {"type": "object"}).get("type") != "object":
            yield f"tool {name!r} must be a function whose parameters are an object"
        names.add(name)


def _in_messages(messages):
    used, unanswered = set(), set()
    for place, message in enumerate(messages):
        role, calls = message["role"], message.get("tool_calls")
        if role not in _ROLES:
            yield f"message {place} has the role {role!r}"
        if not isinstance(message.get("content"), str | list) and not (calls and message.get("content") is None):
            yield f"message {place} has no text as its content"
        if role == "tool":
            if message["tool_call_id"] not in unanswered:
                yield f"message {place} answers no open tool call"
            unanswered.discard(message["tool_call_id"])
            continue
        if unanswered:
            yield f"tool calls {sorted(unanswered)} have no answer before message {place}"
            unanswered.clear()
        if calls is not None and (role != "assistant" or not calls):
            yield f"message {place} has empty or misplaced `tool_calls`"
        for call in calls or ():
            if not call["id"] or call["id"] in used:
                yield f"the tool call id {call['id']!r} is empty or repeated"
            if call["type"] != "function" or not _NAME.fullmatch(call["function"]["name"]):
                yield f"tool call {call['id']!r} has an invalid type or name"
            if not _is_json_object(call["function"]["arguments"]):
                yield f"the arguments of tool call {call['id']!r} are not the JSON text of an object"
            used.add(call["id"])
            unanswered.add(call["id"])
    if unanswered:
        yield f"tool calls {sorted(unanswered)} have no answer"


def _is_json_object(text):
    try:
        return isinstance(text, str) and isinstance(json.loads(text, parse_constant=int), dict)  # int refuses NaN
    except ValueError:
        return False
