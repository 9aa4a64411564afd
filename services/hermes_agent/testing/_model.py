"""An OpenAI-compatible server that gives the replies of a script, and records what it was asked."""

import collections
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from hermes_agent.testing import _completions
from hermes_agent.testing._completions import Call, Json, Stream
from hermes_agent.testing._web import Exchange, WebServer


@dataclass
class Request:
    """A request that the model received. `headers` has lower-case names, and `raw` is the body as it arrived."""

    body: Json
    headers: dict[str, str]
    raw: bytes = field(repr=False)

    @property
    def messages(self) -> list[Json]:
        return list(self.body["messages"])

    @property
    def tools(self) -> dict[str, Json]:
        """The functions on offer, by name."""
        return {tool["function"]["name"]: tool["function"] for tool in self.body.get("tools", ())}

    @property
    def observations(self) -> list[Any]:
        """The tool messages, parsed."""
        return [json.loads(text) for text in self.texts("tool")]

    def texts(self, role: str) -> list[Any]:
        return [message.get("content") for message in self.messages if message["role"] == role]


Parts = str | Call | Sequence[str | Call]
Reply = Parts | Callable[[Request], Parts]


class ScriptedModel:
    """Listens on loopback until it is closed, and answers each request with the next reply.

    A reply is text, a `call(...)`, a list of those, or a function from the request to one of them. A request that the
    script cannot answer gets HTTP 400, and the `with` block then ends with an AssertionError that says why.

    Attributes:
        url: The endpoint's base URL.
        env: The LLM_* variables that point Hermes at it.
        requests: What it has been asked, oldest first.
    """

    name = _completions.MODEL
    api_key = "scripted-api-key"

    def __init__(self, *replies: Reply) -> None:
        self.requests: list[Request] = []
        self._faults: list[str] = []
        self._script = collections.deque(replies)
        self._standing_reply: Reply | None = None
        self._server = WebServer(self._answer)
        self.url = f"{self._server.url}/v1"
        self.env = {"LLM_API": "chat", "LLM_BASE_URL": self.url, "LLM_MODEL": self.name, "LLM_API_KEY": self.api_key}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close()
        if self._faults and (kind is None or issubclass(kind, Exception)):
            raise AssertionError("\n".join(self._faults))

    def script(self, *replies: Reply) -> None:
        """Add replies, one for each request to come."""
        self._script.extend(replies)

    def always(self, reply: Reply) -> None:
        """Set the reply to every request once the script has run out."""
        self._standing_reply = reply

    def close(self) -> None:
        self._server.close()

    def _answer(self, exchange: Exchange) -> None:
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
            stream = self._shape(chosen(request) if callable(chosen) else chosen)
        except Exception as error:  # It may come from a test's own function, in a thread that no runner watches.
            fault = f"The scripted model cannot answer request {len(self.requests)}: {type(error).__name__}: {error}"
            self._faults.append(fault)
            return exchange.send(400, {"error": {"message": fault, "type": "invalid_request_error"}})
        return self._send(exchange, request, stream)

    def _choose(self, request: Request) -> Reply:
        try:
            return self._script.popleft()
        except IndexError:
            if self._standing_reply is None:
                last = json.dumps(request.messages[-1:], ensure_ascii=False)[1:-1][:300]
                raise LookupError(f"the script has no reply left. The last message was {last}") from None
            return self._standing_reply

    def _shape(self, chosen: Parts) -> Stream:
        return _completions.stream(chosen if isinstance(chosen, list | tuple) else [chosen])

    def _send(self, exchange: Exchange, request: Request, stream: Stream) -> None:
        if not request.body.get("stream"):
            return exchange.send(200, stream.whole())
        exchange.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in stream.events():
            exchange.send_chunk(event)
        return self._finish(exchange, request, stream)

    def _finish(self, exchange: Exchange, request: Request, stream: Stream) -> None:
        with_usage = bool((request.body.get("stream_options") or {}).get("include_usage"))
        for event in (*stream.last_events(with_usage=with_usage), b""):
            exchange.send_chunk(event)
