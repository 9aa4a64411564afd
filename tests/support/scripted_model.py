"""The scripted model that ships, made to refuse what a provider would, and to fail as one can.

model.script(call("get_weather", city="北京"), "It is sunny.")
"""

import json
import threading
from dataclasses import dataclass, field
from typing import Any, Literal

from hermes_agent import testing
from hermes_agent.testing import _completions
from hermes_agent.testing._completions import Call, call
from hermes_agent.testing._model import Request
from tests.support import anthropic_api, provider_rules, responses_api

__all__ = ["Call", "Http", "Request", "ScriptedModel", "Stream", "call", "http_error", "reply", "unstreamed"]

_OTHER_APIS = {"/v1/messages": anthropic_api, "/v1/responses": responses_api}
_ENDING_EVENTS = ("message_delta", "response.completed", "response.incomplete")


@dataclass
class Stream(_completions.Stream):
    """A reply made of deltas.

    Attributes:
        end: What follows the deltas. `done` is the normal end. `stall` sends nothing more until `model.release()`,
            and then ends normally. `cut` drops the connection. `eof` ends the body properly with no finish reason.
    """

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
    return Stream(**vars(_completions.stream(parts)) | options)


def unstreamed(*parts):
    """Text and calls as one JSON body, as from a server that ignores `stream`."""
    return Http(200, reply(*parts).whole())


class ScriptedModel(testing.ScriptedModel):
    """A reply may also be a Stream or an Http.

    A request that a hosted provider would refuse, or that the script has no reply for, gets a 400 and is noted in
    `faults`. The fixture fails a test that leaves any there.

    It also speaks the Responses API and Anthropic's. Such a request has the form of Chat Completions in `body`, so
    that one script serves all three, and `raw` is what was sent. `refused` lists those with unreadable reasoning.
    """

    def __init__(self):
        super().__init__()
        self.faults, self.refused = self._faults, []
        self.settings = {"base_url": self.url, "name": self.name, "api_key": self.api_key}
        self._released = threading.Event()

    def release(self):
        """Let stalled streams go on, now and later."""
        self._released.set()

    def close(self):
        self.release()
        super().close()

    def _answer(self, exchange):
        if (api := _OTHER_APIS.get(exchange.path)) is None:
            return super()._answer(exchange)
        body, headers = json.loads(exchange.body), {name.lower(): value for name, value in exchange.headers.items()}
        try:
            self.requests.append(request := Request(api.as_chat(body), headers, exchange.body))
            chosen = self._choose(request)
            chosen = self._shape(chosen(request) if callable(chosen) else chosen)
        except Exception as error:
            (self.refused if isinstance(error, provider_rules.Refusal) else self.faults).append(repr(error))
            return exchange.send(400, http_error(400, str(error), type="invalid_request_error").body)
        if isinstance(chosen, Http):
            return self._send(exchange, request, chosen)
        exchange.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in api.events(body, chosen):
            if event["type"] in _ENDING_EVENTS and not self._goes_on(exchange, chosen):
                return None
            exchange.send_chunk(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())
        return exchange.send_chunk(b"")

    def _choose(self, request):
        if faults := provider_rules.faults(request.body):
            raise ValueError("; ".join(faults))
        return super()._choose(request)

    def _shape(self, chosen):
        return chosen if isinstance(chosen, Stream | Http) else Stream(**vars(super()._shape(chosen)))

    def _send(self, exchange, request, chosen):
        if isinstance(chosen, Http):
            body = http_error(chosen.status).body if chosen.body is None else chosen.body
            return exchange.send(chosen.status, body, chosen.headers)
        return super()._send(exchange, request, chosen)

    def _finish(self, exchange, request, stream):
        if self._goes_on(exchange, stream):
            super()._finish(exchange, request, stream)

    def _goes_on(self, exchange, stream):
        """Stalls or breaks the stream, if its `end` says so. Returns whether its normal end is still to be sent."""
        if stream.end == "stall":
            self._released.wait()
        if stream.end == "cut":
            exchange.close_connection = True
        elif stream.end == "eof":
            exchange.send_chunk(b"")
        return stream.end in ("done", "stall")
