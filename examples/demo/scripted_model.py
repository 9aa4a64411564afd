"""A stand-in for a model. It follows a script, by default the demo's, on the tools' real results."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from examples.demo.loopback import serve_posts

NAME = "scripted"

Json = dict[str, Any]
Script = Callable[[list[Json]], Json]


@contextmanager
def serve(script: Script | None = None) -> Iterator[str]:
    """Give the base URL of an OpenAI-compatible endpoint. A script makes the next message from the results so far."""
    with serve_posts("/v1/chat/completions", "text/event-stream", partial(_complete, script or _next_message)) as url:
        yield f"{url}/v1"


def settings(base_url: str) -> dict[str, str]:
    return {"LLM_BASE_URL": base_url, "LLM_MODEL": NAME, "LLM_API_KEY": "none"}


def _next_message(results: list[Json]) -> Json:
    match results:
        case []:
            return call("get_weather", city="Shanghai")
        case [{"data": forecast}]:
            return call("set_reminder", time="08:00", text=f"Weather in {forecast['city']}: {forecast['weather']}.")
        case [_, {"data": reminder}]:
            return {"content": f"I set a reminder for {reminder['time']}. It says: {reminder['text']}"}
        case _:
            return {"content": f"A tool call failed: {results[-1].get('error')}"}


def call(tool: str, **arguments: object) -> Json:
    function = {"name": tool, "arguments": json.dumps(arguments, ensure_ascii=False)}
    return {"tool_calls": [{"index": 0, "id": f"call_{tool}", "type": "function", "function": function}]}


def _complete(script: Script, request: bytes) -> bytes:
    history = json.loads(request)["messages"]
    message = script([json.loads(entry["content"]) for entry in history if entry["role"] == "tool"])
    reason = "tool_calls" if "tool_calls" in message else "stop"
    choice = {"index": 0, "delta": {"role": "assistant", **message}, "finish_reason": reason}
    chunk = {"id": NAME, "object": "chat.completion.chunk", "created": 0, "model": NAME, "choices": [choice]}
    return f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
