"""Parses a description in JSON or YAML into JSON values.

OpenAPI asks for YAML 1.2, and PyYAML's loaders read 1.1, in which `no` is false and `2024-01-01` a date. So values are
built here from the parser's events, which also bounds their depth and what aliases expand to.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import yaml

MAX_DEPTH = 100
MAX_VALUES = 5_000_000  # This bounds YAML with its aliases expanded.
VALUE_CHARACTERS = 32  # A longer text counts as several values.

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS = {
    spelling: value
    for word, value in {"true": True, "false": False, "null": None, "~": None, "": None}.items()
    for spelling in (word, word.title(), word.upper())
}
_NUMBER = re.compile(r"[-+]?(0|[1-9][0-9]{0,99}|(?=\.[0-9]))(\.[0-9]*)?([eE][-+]?[0-9]{1,3})?")


def parse(content: bytes) -> Any:
    """The content's value. Raises ValueError, whose message completes "The description ..." """
    with suppress(ValueError, RecursionError):  # Bad JSON is left to YAML, whose errors name the line.
        value = json.loads(content, object_pairs_hook=_without_repeats)
        # JSON can spell half of a surrogate pair, as when a summary was cut short, and no message can carry that.
        return json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    try:
        return _Builder(yaml.parse(content, _PARSER)).document()
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        if "nesting depth" in str(error.problem):  # The parser looks ahead, and meets its own bound first.
            raise ValueError(f"is over the limit of {MAX_DEPTH} levels, on line {line}") from None
        hint = ", such as a tab or a Markdown fence" if "cannot start any token" in str(error.problem) else ""
        raise ValueError(f"is neither JSON nor YAML: line {line}: {error.problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        raise ValueError(f"is not UTF-8 text, at byte {error.position}: {error.reason}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return mapping


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int, int]] = {}  # Each has its value, size and depth.
        self._values = self._deepest = 0

    def document(self) -> Any:
        starts = (event for event in self._events if isinstance(event, yaml.DocumentStartEvent))
        found = [value for _ in starts if (value := self._value(next(self._events), 0)) is not None]
        if len(found) > 1:
            raise ValueError("holds several YAML documents")
        return found[0] if found else None

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise _fault(event, "has an alias of something that is not complete above it")
            value, size, levels = self._anchors[str(event.anchor)]
            self._count(event, size, depth + levels)
            return value
        before, deepest, self._deepest = self._values, self._deepest, depth
        self._count(event, 1 + len(getattr(event, "value", "")) // VALUE_CHARACTERS, depth)
        if isinstance(event, yaml.MappingStartEvent):
            value = self._mapping(depth + 1)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, depth + 1) for item in self._members()]
        else:
            value = _scalar(event)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before, self._deepest - depth
        self._deepest = max(self._deepest, deepest)
        return value

    def _count(self, event: Any, values: int, depth: int) -> None:
        self._values, self._deepest = self._values + values, max(self._deepest, depth)
        if depth > MAX_DEPTH or self._values > MAX_VALUES:
            raise _fault(event, f"is over the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values")

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                raise _fault(key, "has a key that is not text")
            if key.value in own:
                raise _fault(key, f"gives the key `{key.value[:80]}` twice")
            self._values += len(key.value) // VALUE_CHARACTERS
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _fault(key, "merges something that is not a mapping")
                merged = source | merged
        return merged | own


def _scalar(event: Any) -> Any:
    text = event.value
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if number := _NUMBER.fullmatch(text):
        return float(text) if number[2] or number[3] else int(text)
    return _WORDS.get(text, text)


def _fault(event: Any, problem: str) -> ValueError:
    return ValueError(f"{problem}, on line {event.start_mark.line + 1}")
