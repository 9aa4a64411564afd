"""Builds a reply from the events of OpenAI's Responses API, or from a whole response."""

from typing import Any

from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.apis.responses.encoder import API
from hermes_agent.decision.models.apis.turns import Json
from hermes_agent.decision.models.errors import ModelError, from_event

_TEXT_DELTAS = ("response.output_text.delta", "response.refusal.delta")
_ENDS = ("response.completed", "response.incomplete", "response.failed")
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


class Accumulator:
    """Takes the reply from its finished items. Deltas are shown as they come, and stand in for an unfinished item."""

    def __init__(self) -> None:
        self.begun = False  # This says whether the model has produced anything.
        self._done: list[Json] = []
        self._open: Json | None = None
        self._deltas: list[str] = []
        self._response: Json | None = None
        self._has_shown_text = False
        self._deltas_limit, self._items_limit = turns.SizeLimit(), turns.SizeLimit()

    def add(self, event: Any) -> str:
        """Takes an event, or a whole response, and returns the text in it. Raises ModelError."""
        try:
            kind = event.get("type")
            if kind in _TEXT_DELTAS:
                self.begun = self._has_shown_text = True
                self._deltas.append(text := self._deltas_limit.count(event["delta"]))
                return turns.storable(text)
            if kind == "error" or event.get("error"):
                raise from_event(event.get("error") or event)
            if kind == "response.function_call_arguments.delta":
                self._deltas.append(self._deltas_limit.count(event["delta"]))
            elif kind == "response.output_item.added":
                self.begun, self._open, self._deltas = True, self._deltas_limit.count_part(event["item"]), []
            elif kind == "response.output_item.done":
                self.begun, self._open, self._deltas = True, None, []
                self._done.append(self._items_limit.count_part(event["item"]))
            elif kind in _ENDS:
                return self._end({"status": kind.removeprefix("response.")} | event["response"])
            elif kind is None and "output" in event:
                return self._end({"status": "completed"} | event)
            elif kind is None and "choices" in event:
                raise ModelError("malformed", "answered with a chat completion. Give it `api: chat`.")
            elif isinstance(delta := event.get("delta"), str):
                self._deltas_limit.count(delta)  # It is reasoning, which could otherwise go on without end.
        except _MALFORMED:
            raise _malformed() from None
        return ""

    def reply(self, max_tokens: int = 0) -> Replied:
        """Returns the reply to a request with this limit, or 0 for none. Raises ModelError unless it is complete."""
        if self._response is None or self._response["status"] not in ("completed", "incomplete"):
            what = "stopped in the middle of its reply." if self.begun else "sent an empty reply."
            raise ModelError("incomplete", what, transient=True)
        try:
            return self._reply(self._response, max_tokens)
        except _MALFORMED:
            raise _malformed() from None

    def _end(self, response: Json) -> str:
        if response.get("error"):
            raise from_event(response["error"])
        listed, limit = response.get("output") or [], turns.SizeLimit()
        if len(listed) > len(self._done):
            self._done = [limit.count_part(item) for item in listed]
        elif self._open is not None or self._deltas:
            self._done.append(self._unfinished())
        self._response, self.begun = response, self.begun or bool(self._done)
        messages = (item for item in self._done if item["type"] == "message" and not self._has_shown_text)
        return turns.storable("".join(map(_text, messages)))

    def _unfinished(self) -> Json:
        item, written = self._open or {"type": "message"}, "".join(self._deltas)
        if item["type"] == "function_call":
            return item | {"arguments": written, "status": "incomplete"}
        return {"type": "message", "content": [{"type": "output_text", "text": written}]}

    def _reply(self, response: Json, max_tokens: int) -> Replied:
        turn, thoughts, is_refusal = turns.Turn(), [], False
        for item in self._done:
            if item["type"] == "message":
                turn.add_text(_text(item), _present(item, "id", "phase"))
                is_refusal = is_refusal or any(part.get("refusal") for part in item.get("content") or ())
            elif item["type"] == "function_call":
                own = _present(item, "id") if str(item.get("id")).startswith("fc") else {}
                turn.add_call(item.get("call_id"), item["name"], item.get("arguments"), own)
                if item.get("status") == "incomplete":
                    break  # The loop takes only a reply's last call for cut off.
            elif item["type"] == "reasoning":
                thoughts += [part["text"] for part in item.get("content") or item.get("summary") or ()]
                if item.get("encrypted_content") or item.get("content"):  # The provider has kept no other.
                    kept = {name: value for name, value in item.items() if value is not None and name != "status"}
                    turn.add_reasoning({"summary": []} | kept)
        usage = response.get("usage") or {}
        details, output = usage.get("input_tokens_details") or {}, turns.tokens(usage.get("output_tokens"))
        # llama.cpp calls every response complete, and has no `incomplete_details`.
        is_at_limit = "incomplete_details" not in response and 0 < max_tokens <= output
        if is_refusal or (response.get("incomplete_details") or {}).get("reason") == "content_filter":
            finish_reason = "content_filter"
        elif is_at_limit or any(each.get("status") == "incomplete" for each in (response, *self._done)):
            finish_reason = "length"
        else:
            finish_reason = "tool_calls" if turn.calls else "stop"
        return Replied(
            text=turn.text,
            reasoning=turns.storable("\n\n".join(thoughts)),
            calls=tuple(turn.calls),
            finish_reason=finish_reason,
            input_tokens=turns.tokens(usage.get("input_tokens")),
            cached_input_tokens=turns.tokens(details.get("cached_tokens")),
            cache_write_tokens=turns.tokens(details.get("cache_write_tokens")),
            output_tokens=output,
            extra=turn.extra(API),
        )


def _text(message: Json) -> str:
    return "".join(part.get("text") or part.get("refusal") or "" for part in message.get("content") or ())


def _present(item: Json, *names: str) -> Json:
    return {name: item[name] for name in names if item.get(name)}


def _malformed() -> ModelError:
    return ModelError("malformed", "sent something that is not of the Responses API.", transient=True)
