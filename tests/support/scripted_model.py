"""An OpenAI-compatible server that gives the replies of a script, and records what it was asked.

model.script(call("get_weather", city="北京"), "It is sunny.")
"""

import collections
import itertools
import json
import threading
from dataclasses import dataclass, field
from typing import Any, Literal

from tests.support import provider_rules
from tests.support.web import WebServer

_call_numbers = itertools.count(1)


@dataclass
class Call:
    """A tool call. Arguments given as text are sent as they are. Without an id it gets a new one each time."""

    name: str
    arguments: Any = field(default_factory=dict)
    id: str | None = None


def call(name, /, **arguments):
    return Call(name, arguments)


@dataclass
class Stream:
    """A reply made of these deltas.

    Attributes:
        usage: Input and output tokens, or None to report none.
        end: What follows the deltas. `done` is the normal end. `stall` sends nothing more until `model.release()`,
            and then ends normally. `cut` drops the connection. `eof` ends the body properly with no finish reason.
    """

    deltas: list[dict]
    finish_reason: str | None = "stop"
    usage: tuple[int, int] | None = (10, 5)
    end: Literal["done", "stall", "cut", "eof"] = "done"


@dataclass
class Http:
    """A response that is sent as it is. By default its body is an error in OpenAI's shape."""

    status: int
    body: Any = None
    headers: dict = field(default_factory=dict)


def http_error(status, message="Scripted failure.", *, headers=None, **fields):
    """`fields` go into the error object, such as code="context_length_exceeded"."""
    return Http(status, {"error": {"message": message, "type": "error", **fields}}, headers or {})


def reply(*parts, **options):
    """Text and calls, streamed in small pieces. The options are those of Stream."""
    text, calls = _sort(parts)
    deltas = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    for index, made in enumerate(calls):
        deltas.append({"tool_calls": [made | {"index": index, "function": made["function"] | {"arguments": ""}}]})
        for piece in _pieces(made["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    return Stream(deltas, **{"finish_reason": "tool_calls" if calls else "stop", **options})


def unstreamed(*parts):
    """Text and calls as one JSON body, as from a server that ignores `stream`."""
    text, calls = _sort(parts)
    message = {"role": "assistant", "content": text or None} | ({"tool_calls": calls} if calls else {})
    return Http(200, _completion(message, "tool_calls" if calls else "stop", (10, 5)))


@dataclass
class Request:
    """`headers` has lower-case names, and `raw` is the body as it arrived."""

    body: dict
    headers: dict
    raw: bytes = field(repr=False)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def tools(self):
        """The functions on offer, by name."""
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", ())}

    @property
    def observations(self):
        """The tool messages, parsed."""
        return [json.loads(text) for text in self.texts("tool")]

    def texts(self, role):
        return [message.get("content") for message in self.messages if message["role"] == role]


class ScriptedModel:
    """A reply is text, a Call, a list of those, a Stream, an Http, or a function from the Request to one of them.

    A request that a hosted provider would refuse, or that the script has no reply for, gets a 400 and is noted in
    `faults`. The fixture fails a test that leaves any there.
    """

    name = "scripted"
    api_key = "scripted-api-key"

    def __init__(self):
        self.requests = []
        self.faults = []
        self._script = collections.deque()
        self._standing_reply = None
        self._released = threading.Event()
        self._server = WebServer(self._answer)
        self.url = f"{self._server.url}/v1"
        self.settings = {"base_url": self.url, "name": self.name, "api_key": self.api_key}
        self.env = {"LLM_BASE_URL": self.url, "LLM_MODEL": self.name, "LLM_API_KEY": self.api_key}

    def script(self, *replies):
        """Add replies, one for each request to come."""
        self._script.extend(replies)

    def always(self, reply):
        """The reply to every request once the script has run out."""
        self._standing_reply = reply

    def release(self):
        """Let stalled streams go on, now and later."""
        self._released.set()

    def close(self):
        self.release()
        self._server.close()

    def _answer(self, exchange):
        route = f"{exchange.command} {exchange.path}"
        if route == "GET /v1/models":
            return exchange.send(200, {"object": "list", "data": [{"id": self.name, "object": "model"}]})
        if route != "POST /v1/chat/completions":
            return exchange.send(404, {"error": {"message": f"There is no {route}."}})
        try:
            headers = {name.lower(): value for name, value in exchange.headers.items()}
            request = Request(json.loads(exchange.body), headers, exchange.body)
            self.requests.append(request)
            chosen = self._choose(request)
        except Exception as error:  # also from a test's own function, whose thread pytest does not watch
            self.faults.append(f"request {len(self.requests)}: {error!r}")
            chosen = http_error(400, str(error), type="invalid_request_error")
        if isinstance(chosen, Http):
            body = http_error(chosen.status).body if chosen.body is None else chosen.body
            return exchange.send(chosen.status, body, chosen.headers)
        if not request.body.get("stream"):
            return exchange.send(200, _completion(_joined(chosen.deltas), chosen.finish_reason, chosen.usage))
        return self._stream(exchange, chosen, (request.body.get("stream_options") or {}).get("include_usage"))

    def _choose(self, request):
        if faults := provider_rules.faults(request.body):
            raise ValueError("; ".join(faults))
        try:
            chosen = self._script.popleft()
        except IndexError:
            if (chosen := self._standing_reply) is None:
                raise ValueError("the script has no reply left") from None
        if callable(chosen):
            chosen = chosen(request)
        if isinstance(chosen, Stream | Http):
            return chosen
        return reply(*chosen) if isinstance(chosen, list) else reply(chosen)

    def _stream(self, exchange, stream, with_usage):
        def send(**fields):
            event = _envelope("chat.completion.chunk", **fields)
            exchange.send_chunk(f"data: {json.dumps(event)}\n\n".encode())

        exchange.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for delta in stream.deltas:
            send(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
        if stream.end == "cut":
            exchange.close_connection = True
            return
        if stream.end == "stall":
            self._released.wait()
        if stream.end != "eof":
            send(choices=[{"index": 0, "delta": {}, "finish_reason": stream.finish_reason}])
            if with_usage and stream.usage:
                send(choices=[], usage=_usage(*stream.usage))
            exchange.send_chunk(b"data: [DONE]\n\n")
        exchange.send_chunk(b"")


def _sort(parts):
    """The text, and the calls in the API's shape."""
    calls = [
        {
            "id": f"call_{next(_call_numbers)}" if part.id is None else part.id,
            "type": "function",
            "function": {"name": part.name, "arguments": _as_text(part.arguments)},
        }
        for part in parts
        if not isinstance(part, str)
    ]
    return "".join(part for part in parts if isinstance(part, str)), calls


def _as_text(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)


def _pieces(text):
    size = max(4, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _joined(deltas):
    """The message that well-formed deltas add up to."""
    calls = {}
    for part in (part for delta in deltas for part in delta.get("tool_calls", ())):
        empty = {"id": part.get("id"), "type": "function", "function": {"name": "", "arguments": ""}}
        function = calls.setdefault(part["index"], empty)["function"]
        for key, piece in part["function"].items():
            function[key] += piece
    message = {"role": "assistant", "content": "".join(delta.get("content") or "" for delta in deltas) or None}
    return message | ({"tool_calls": list(calls.values())} if calls else {})


def _completion(message, finish_reason, usage):
    choice = {"index": 0, "message": message, "finish_reason": finish_reason}
    return _envelope("chat.completion", choices=[choice], usage=usage and _usage(*usage))


def _envelope(kind, **fields):
    return {"id": "chatcmpl-scripted", "object": kind, "created": 0, "model": ScriptedModel.name, **fields}


def _usage(read, written):
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
