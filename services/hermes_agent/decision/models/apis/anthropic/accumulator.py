"""Builds a reply from the events of Anthropic's Messages API, or from a whole message."""

from dataclasses import dataclass, field
from typing import Any

from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.apis.anthropic.encoder import API
from hermes_agent.decision.models.apis.turns import Json
from hermes_agent.decision.models.errors import ModelError, from_event

_FIELD_OF_DELTA = {
    "text_delta": "text",
    "thinking_delta": "thinking",
    "signature_delta": "signature",
    "input_json_delta": "partial_json",
}
_FINISH_REASONS = {
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "content_filter",
}
_MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RecursionError)


@dataclass
class _Block:
    """A content block, as far as it has arrived."""

    start: Json
    deltas: dict[str, list[str]] = field(default_factory=dict)

    def joined(self, name: str) -> str:
        return turns.storable("".join([self.start.get(name) or "", *self.deltas.get(name, ())]))


class Accumulator:
    def __init__(self) -> None:
        self.begun = False  # This says whether the model has produced anything.
        self._blocks: list[_Block] = []
        self._by_index: dict[object, _Block] = {}
        self._open_calls: set[object] = set()  # These are the indexes of calls whose end has not come.
        self._usage: Json = {}
        self._stop_reason = self._explanation = ""
        self._limit = turns.SizeLimit()

    def add(self, event: Any) -> str:
        """Takes an event, or a whole message, and returns the text in it. Raises ModelError."""
        try:
            kind = event.get("type")
            if kind == "content_block_delta":
                return self._add_delta(event.get("index"), event["delta"])
            if event.get("error"):
                raise from_event(event["error"])
            if kind == "content_block_start":
                if event["content_block"]["type"] == "tool_use":
                    self._open_calls.add(event.get("index"))
                return self._start(event.get("index"), event["content_block"])
            if kind == "message_start":
                return self._add_message(event["message"])
            if kind == "message_delta":
                return self._add_message(event["delta"] | {"usage": event.get("usage")})
            if kind == "content_block_stop":
                self._open_calls.discard(event.get("index"))
            elif kind == "message_stop" and not self._open_calls:
                self._stop_reason = self._stop_reason or "end_turn"
            elif kind == "message":
                return self._add_message(event | {"stop_reason": event.get("stop_reason") or "end_turn"})
            elif kind is None and "choices" in event:
                raise ModelError("malformed", "answered with a chat completion. Give it `api: chat`.")
        except _MALFORMED:
            raise _malformed() from None
        return ""

    def reply(self, checksum: int) -> Replied:
        """Returns the reply to the conversation with this checksum. Raises ModelError unless it is complete."""
        if self._stop_reason in ("", "pause_turn"):
            what = "stopped in the middle of its reply." if self.begun else "sent an empty reply."
            raise ModelError("incomplete", what, transient=True)
        try:
            turn = self._turn()
            extra = turn.extra(API, checksum=checksum)
            thoughts = [block.joined("thinking") for block in self._blocks]
        except _MALFORMED:
            raise _malformed() from None
        fresh, cached, written, output = (
            turns.tokens(self._usage.get(f"{kind}_tokens"))
            for kind in ("input", "cache_read_input", "cache_creation_input", "output")
        )
        return Replied(
            text=turn.text or self._explanation,
            reasoning="\n\n".join(filter(None, thoughts)),
            calls=tuple(turn.calls),
            finish_reason=_FINISH_REASONS.get(self._stop_reason, "stop"),
            input_tokens=fresh + cached + written,
            cached_input_tokens=cached,
            cache_write_tokens=written,
            output_tokens=output,
            extra=extra,
        )

    def _add_message(self, message: Json) -> str:
        # Counts are totals so far. A later event may hold null or 0 for one that it does not repeat.
        usage = message.get("usage") or {}
        if usage.get("input_tokens") == 0 and usage.get("cache_read_input_tokens"):
            self._usage.pop("input_tokens", None)
        self._usage |= {key: count for key, count in usage.items() if key.endswith("put_tokens") and count}
        self._stop_reason = str(message.get("stop_reason") or self._stop_reason)
        if self._stop_reason == "refusal" and (details := message.get("stop_details")):
            self._explanation = turns.storable(self._limit.count(details.get("explanation") or ""))
        return "".join(self._start(index, block) for index, block in enumerate(message.get("content") or ()))

    def _start(self, index: object, start: Json) -> str:
        self.begun = True
        self._blocks.append(block := _Block(self._limit.count_part(start)))
        self._by_index[index] = block
        return block.joined("text") if start["type"] == "text" else ""

    def _add_delta(self, index: object, delta: Json) -> str:
        if (name := _FIELD_OF_DELTA.get(delta["type"])) is None:
            return ""
        self._by_index[index].deltas.setdefault(name, []).append(piece := self._limit.count(delta[name]))
        return turns.storable(piece) if name == "text" else ""

    def _turn(self) -> turns.Turn:
        turn = turns.Turn()
        for block in self._blocks:
            start, kind = block.start, block.start["type"]
            if kind == "text":
                turn.add_text(block.joined("text"), {})
            elif kind == "tool_use":
                turn.add_call(start.get("id"), start["name"], block.joined("partial_json") or start.get("input"), {})
            elif kind == "thinking":
                turn.add_reasoning(start | {name: block.joined(name) for name in ("thinking", "signature")})
            elif kind == "redacted_thinking":
                turn.add_reasoning(start)
        return turn


def _malformed() -> ModelError:
    return ModelError("malformed", "sent something that is not of Anthropic's Messages API.", transient=True)
