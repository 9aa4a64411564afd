"""Builds a reply from streamed chunks. Providers disagree about `index` and `id`, so neither is trusted alone."""

import copy
import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from hermes_agent.decision.loop.steps import Replied, ToolCall
from hermes_agent.decision.models.errors import ModelError, from_event
from hermes_agent.mesh import exact_json
from hermes_wire import jsontext, limits

REPLY_BYTES = limits.JSON_BYTES + limits.MIB
MOST_CALLS = 1024

_REASONING = ("reasoning_content", "reasoning")
_THOUGHT_LISTS = ("reasoning_details", "thinking_blocks")  # These are OpenRouter's and LiteLLM's.
_THOUGHT_TEXTS = ("text", "summary", "thinking")
_NAME_IN_MARKUP = re.compile(r"""(?:<function=|"name": ?")([\w.-]{1,128})""")
_NOT_SENT_BACK = {"role", "content", "tool_calls", "function_call", "refusal", "annotations", "audio", "index"}
# Other providers' words for a reply that ran out of tokens, and for one that their server gave up on.
_FINISH_REASONS = {
    "max_tokens": "length",
    "model_length": "length",
    "abort": "error",
    "insufficient_system_resource": "error",
}


@dataclass
class _Call:
    """A tool call, as far as it has arrived."""

    index: object
    id: str = ""
    name: str = ""
    arguments: list[str] = field(default_factory=list)
    extra: dict[str, Any] = field(default_factory=dict)
    named_again: bool = False  # Its name came again after whole arguments: an echo, unless more arguments follow.
    last_character: str = ""  # It spares parsing long arguments again at every piece.

    def extend(self, piece: str) -> None:
        self.arguments.append(piece)
        self.last_character = piece.rstrip()[-1:] or self.last_character

    def is_whole(self) -> bool:
        try:
            return self.last_character == "}" and isinstance(jsontext.parse(_joined(self.arguments)), dict)
        except ValueError:
            return False


class Accumulator:
    def __init__(self) -> None:
        self.finish_reason = ""
        self.size = 0  # The model has produced this many bytes.
        self._text: list[str] = []
        self._calls: list[_Call] = []
        self._thoughts: dict[str, list[str]] = {}
        self._extra: dict[str, Any] = {}
        self._usage: dict[str, Any] = {}
        self._is_summed_up = False  # The last chunk had only the usage, which follows a whole reply.

    def add(self, chunk: Any) -> str:
        """Takes a chunk, or a whole completion, and returns the text in it. Raises ModelError."""
        try:
            if chunk.get("error"):
                raise from_event(chunk["error"])
            usage, choices = chunk.get("usage"), chunk.get("choices")
            self._is_summed_up = bool(usage) and not choices
            if usage:
                self._usage = dict(usage)
            if not choices:
                return ""
            # Most chunks hold only a little text, or a little of the last call's arguments. They take a short way.
            delta = choices[0].get("delta")
            if delta and len(delta) == 1 and not choices[0].get("finish_reason"):
                text = delta.get("content")
                if type(text) is str and text.isascii() and 0 < len(text) <= REPLY_BYTES - self.size:
                    self.size += len(text)
                    self._text.append(text)
                    return text
                if self._extend_last_call(delta.get("tool_calls")):
                    return ""
            return self._add_choice(choices[0])
        except (AttributeError, LookupError, TypeError, ValueError):
            raise ModelError("malformed", "sent something that is not a chat completion.", transient=True) from None

    def take_refused_call(self, written: object) -> None:
        """Ends the reply with what the endpoint refused to pass on as a call, as Groq does. Raises ModelError.

        The call is then checked like any other, so the model is told what is wrong with it.
        """
        text = written if isinstance(written, str) else ""
        named = _NAME_IN_MARKUP.search(text)
        function: dict[str, Any] = {"name": named[1] if named else "unreadable_call", "arguments": json.dumps(text)}
        with suppress(ValueError, RecursionError, KeyError):
            call = exact_json.parse_object(text)
            function = {"name": str(call["name"]), "arguments": call["arguments"]}
        self._calls, self.finish_reason = [], "tool_calls"
        self._add_call({"function": function})

    def reply(self, *, has_ended: bool = False, takes_arguments: Callable[[str], bool] = lambda _: True) -> Replied:
        """Returns the whole reply. Raises ModelError unless it has a finish reason, or another sign of its end."""
        if not self.finish_reason and self.size and (has_ended or self._is_summed_up):
            is_cut = any(
                not call.is_whole() if call.arguments else call.name and takes_arguments(call.name)
                for call in self._calls
            )
            self.finish_reason = "error" if is_cut else "stop"
        if not self.finish_reason or self.finish_reason == "error":
            what = "stopped in the middle of its reply." if self.size else "sent an empty reply."
            raise ModelError("incomplete", what, transient=True)
        calls = tuple(
            ToolCall(id=call.id, tool=call.name, arguments=_joined(call.arguments).strip() or "{}", extra=call.extra)
            for call in self._calls
            if call.name or call.arguments
        )
        thoughts = {key: "".join(pieces) for key, pieces in self._thoughts.items()}
        text, extra = _joined(self._text), _strict_json(self._extra | thoughts)
        if not calls and not text.strip() and self.finish_reason not in ("stop", "length", "content_filter"):
            raise ModelError("empty", f"sent an empty reply (finish reason {self.finish_reason}).", transient=True)
        read, written, total = (
            _tokens(self._usage.get(f"{part}_tokens")) for part in ("prompt", "completion", "total")
        )
        return Replied(
            text=text,
            reasoning=next((extra[key] for key in _REASONING if isinstance(extra.get(key), str)), ""),
            calls=calls,
            finish_reason=self.finish_reason,
            input_tokens=read,
            cached_input_tokens=self._detail("cached_tokens", "prompt_cache_hit_tokens"),
            cache_write_tokens=self._detail("cache_write_tokens", "cache_creation_input_tokens"),
            output_tokens=max(written, total - read) if read else written,  # Some count thinking only in the total.
            extra=extra,
        )

    def _detail(self, name: str, other_name: str) -> int:
        """Returns a count from the details of the input tokens. DeepSeek and LiteLLM put it beside them instead."""
        details = self._usage.get("prompt_tokens_details")
        usual = details.get(name) if isinstance(details, dict) else None
        return _tokens(usual or self._usage.get(other_name))

    def _extend_last_call(self, parts: Any) -> bool:
        """Takes parts that are nothing but more arguments for the last call, and returns whether they were."""
        if not (parts and self._calls) or (call := self._calls[-1]).named_again:
            return False
        piece = (parts[0].get("function") or {}).get("arguments")
        if not (piece and type(piece) is str and parts == [{"index": call.index, "function": {"arguments": piece}}]):
            return False
        call.extend(self._counted(piece))
        return True

    def _add_choice(self, choice: dict[str, Any]) -> str:
        whole = not choice.get("delta") and choice.get("message")
        delta = whole or choice.get("delta") or {}
        if reason := choice.get("finish_reason") or (whole and "stop"):
            reason = _joined([reason])[:64].lower()
            self.finish_reason = _FINISH_REASONS.get(reason, reason)
        for key, value in delta.items():
            if key in _REASONING and isinstance(value, str):
                self._thoughts.setdefault(key, []).append(self._counted(value))
            elif key in _THOUGHT_LISTS and isinstance(value, list):
                self._add_thoughts(key, value)
            elif key not in _NOT_SENT_BACK and value is not None:
                self._merge(self._extra, key, value)
        for position, part in enumerate(delta.get("tool_calls") or ()):
            self._add_call(part | {"index": position} if whole else part)
        text = delta.get("content") or delta.get("refusal") or ""
        if isinstance(text, list):
            text = "".join(part["text"] for part in text if part.get("type") == "text")
        if text != "":
            self._text.append(self._counted(text))
        return text if text.isascii() else _joined([text])

    def _add_thoughts(self, key: str, pieces: list[Any]) -> None:
        """Joins the pieces of each thought, since its signature holds only for the whole."""
        thoughts = self._extra.setdefault(key, [])
        for piece in pieces:
            self._counted(str(piece))
            if not (thoughts and _continues(thoughts[-1], piece)):
                thoughts.append(copy.copy(piece))
                continue
            for name, value in piece.items():
                if name in _THOUGHT_TEXTS and isinstance(value, str):
                    thoughts[-1][name] = (thoughts[-1].get(name) or "") + value
                elif value or name not in thoughts[-1]:
                    thoughts[-1][name] = value

    def _add_call(self, part: dict[str, Any]) -> None:
        function = part.get("function") or {}
        name, arguments = _joined([function.get("name") or ""]), function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else exact_json.dump(arguments, allow_nan=True, separators=(", ", ": "))
        index, call_id = part.get("index"), _joined([str(part.get("id") or "")])
        call = self._repeated(index, call_id, name, arguments)
        if call is None:
            call = self._call_for(index, call_id, name, arguments)
            if name != call.name:
                call.name += self._counted(name)
            if arguments:
                call.extend(self._counted(arguments))
        if extra := {k: v for k, v in part.items() if k not in ("index", "id", "type", "function") and v is not None}:
            self._counted(str(extra))
            call.extra |= _strict_json(extra)

    def _repeated(self, index: object, call_id: str, name: str, arguments: str) -> _Call | None:
        """Returns the whole call that this part only repeats, if any. Taken for a new call, it would run twice."""
        same = (call for call in self._calls if call_id and (call.index, call.id, call.name) == (index, call_id, name))
        return next((call for call in same if call.is_whole() and "".join(call.arguments) == arguments), None)

    def _call_for(self, index: object, call_id: str, name: str, arguments: str) -> _Call:
        """Returns the call that this part continues, or a new one."""
        same_index = [call for call in self._calls if index is None or call.index == index]
        if not same_index and not name:
            same_index = self._calls  # This provider's index counts chunks, not calls.
        same_id = [call for call in same_index if call_id and call.id == call_id]
        call = next(reversed(same_id or same_index), None)
        if call and call.named_again:
            name = name or call.name
        if call and name and call.name:
            # A name comes again either with every piece of one call, or to begin the next call.
            another_id, another_name = bool(call_id and call.id and call_id != call.id), name != call.name
            if call.is_whole():
                begins_another = another_id or another_name or arguments.lstrip().startswith("{")
                call.named_again = not begins_another
            else:
                begins_another = another_name if call.arguments else another_id
            call = None if begins_another else call
        if call is None:
            if len(self._calls) >= MOST_CALLS:
                raise ModelError("too_large", f"sent more than the limit of {MOST_CALLS} calls in one reply.")
            self._calls.append(call := _Call(index, name=self._counted(name)))
        call.id = call.id or self._counted(call_id)
        return call

    def _merge(self, fields: dict[str, Any], key: str, value: Any) -> None:
        if key not in _REASONING and fields.get(key) == value:
            return  # It is a label or a signature that comes with every chunk.
        self._counted(str(value))
        if isinstance(value, str | list) and isinstance(fields.get(key), type(value)):
            fields[key] += value
        else:
            self.size += 0 if key in fields else len(key)
            fields[key] = copy.copy(value)  # A list will grow in place.

    def _counted(self, text: str) -> str:
        self.size += len(text) if text.isascii() else len(text.encode(errors="surrogatepass"))
        if self.size > REPLY_BYTES:
            raise ModelError("too_large", f"sent a reply over the limit of {REPLY_BYTES // limits.MIB} MiB.")
        return text


def _continues(thought: Any, piece: Any) -> bool:
    if not (isinstance(thought, dict) and isinstance(piece, dict)) or "data" in thought or "data" in piece:
        return False  # Encrypted reasoning comes whole.
    if any(thought.get(key) != piece.get(key) for key in ("type", "index")):
        return False
    if thought.get("id") and piece.get("id") and thought["id"] != piece["id"]:
        return False
    is_signed_anew = piece.get("signature") != thought.get("signature") and (
        piece.get("signature") or any(map(piece.get, _THOUGHT_TEXTS))
    )
    return not (thought.get("signature") and is_signed_anew)


def _joined(pieces: list[str]) -> str:
    """Joins text, and any surrogate pair that was split. A lone half cannot be stored, so it is replaced."""
    text = "".join(pieces)
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _strict_json(fields: dict[str, Any]) -> dict[str, Any]:
    """Returns the provider's fields, or none if they are not strict JSON and so could not be sent back."""
    try:
        return jsontext.parse_object(_joined([exact_json.dump(fields)])) if fields else {}
    except (ValueError, RecursionError):
        return {}


def _tokens(tokens: object) -> int:
    return tokens if isinstance(tokens, int) and 0 <= tokens < 2**31 else 0
