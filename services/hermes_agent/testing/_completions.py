"""Text and tool calls in the shapes of the Chat Completions API."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

MODEL = "scripted"

Json = dict[str, Any]

_call_numbers = itertools.count(1)


@dataclass
class Call:
    """A tool call. Arguments given as text are sent as they are. Without an id it gets a new one each time."""

    name: str
    arguments: Any = field(default_factory=dict)
    id: str | None = None


def call(name: str, /, **arguments: object) -> Call:
    """A reply that calls the tool `name`."""
    return Call(name, arguments)


@dataclass
class Stream:
    """A reply as deltas, and as the message that they add up to. `usage` is the input and output tokens, if any."""

    deltas: list[Json]
    message: Json
    finish_reason: str | None = "stop"
    usage: tuple[int, int] | None = (10, 5)

    def events(self) -> Iterator[bytes]:
        for delta in self.deltas:
            yield _event(choices=[{"index": 0, "delta": delta, "finish_reason": None}])

    def last_events(self, *, with_usage: bool) -> Iterator[bytes]:
        yield _event(choices=[{"index": 0, "delta": {}, "finish_reason": self.finish_reason}])
        if with_usage and self.usage:
            yield _event(choices=[], usage=_usage(*self.usage))
        yield b"data: [DONE]\n\n"

    def whole(self) -> Json:
        """Returns the reply as one body, for a request that does not ask for a stream."""
        choice = {"index": 0, "message": self.message, "finish_reason": self.finish_reason}
        return _envelope("chat.completion", choices=[choice], usage=self.usage and _usage(*self.usage))


def stream(parts: Sequence[object]) -> Stream:
    """Splits text and calls into small deltas. Raises TypeError."""
    for part in parts:
        if not isinstance(part, str | Call):
            raise TypeError(f"a reply is text, a call(...) or a list of those, not {part!r:.100}")
    text, calls = "".join(part for part in parts if isinstance(part, str)), [p for p in parts if isinstance(p, Call)]
    deltas: list[Json] = [{"role": "assistant"}, *({"content": piece} for piece in _pieces(text))]
    message: Json = {"role": "assistant", "content": text or None}
    for index, made in enumerate(calls):
        call_id = f"call_{next(_call_numbers)}" if made.id is None else made.id
        whole = made.arguments if isinstance(made.arguments, str) else json.dumps(made.arguments, ensure_ascii=False)
        head = {"id": call_id, "type": "function"}
        deltas.append({"tool_calls": [head | {"function": {"name": made.name, "arguments": ""}, "index": index}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": piece}}]} for piece in _pieces(whole)]
        message.setdefault("tool_calls", []).append(head | {"function": {"name": made.name, "arguments": whole}})
    return Stream(deltas, message, "tool_calls" if calls else "stop")


def _pieces(text: str) -> list[str]:
    size = max(4, len(text) // 8)
    return [text[start : start + size] for start in range(0, len(text), size)]


def _event(**fields: object) -> bytes:
    return f"data: {json.dumps(_envelope('chat.completion.chunk', **fields))}\n\n".encode()


def _envelope(kind: str, **fields: object) -> Json:
    return {"id": "chatcmpl-scripted", "object": kind, "created": 0, "model": MODEL, **fields}


def _usage(read: int, written: int) -> Json:
    return {"prompt_tokens": read, "completion_tokens": written, "total_tokens": read + written}
