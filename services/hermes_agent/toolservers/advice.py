"""Warnings of what in tools' descriptions makes a model choose badly. None stops a tool from being served."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Described = tuple[str, str, Mapping[str, Any]]  # A tool is given as its name, description and schema.

MAX_WARNINGS = 20
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")  # In Chinese and Japanese, a character is a word.
_FILLERS = frozenset({"a", "an", "the", "of", "for", "its", "given"})
_LONG_DESCRIPTION_WORDS = 6  # Beyond this length, one more word does not tell two descriptions apart.


def warnings(tools: Iterable[Described]) -> list[str]:
    tools = list(tools)
    found = [*_undescribed(tools), *_alike(tools)]
    shown = MAX_WARNINGS - 1
    return found if len(found) <= MAX_WARNINGS else [*found[:shown], f"There are {len(found) - shown:,} more."]


def _undescribed(tools: list[Described]) -> Iterator[str]:
    for name, description, schema in tools:
        if not description.strip():
            yield f"`{name}` has no description."
        if bare := [key for key, part in schema.get("properties", {}).items() if not _says_enough(part)]:
            yield f"`{name}` does not describe `{'`, `'.join(key[:60] for key in bare[:10])}`."


def _says_enough(schema: Any) -> bool:
    return isinstance(schema, dict) and any(schema.get(key) for key in ("description", "enum", "const", "$ref"))


def _alike(tools: list[Described]) -> Iterator[str]:
    """Warn of descriptions that differ by a word at most. Order counts: "from A to B" is not "from B to A"."""
    first: dict[tuple[str, ...], str] = {}
    for name, description, _ in tools:
        words = tuple(word for word in _WORD.findall(description[:500].casefold()) if word not in _FILLERS)
        if words and (other := first.setdefault(words, name)) != name:
            yield f"`{other}` and `{name}` are described alike."
    for words, name in first.items():
        shorter = (words[:at] + words[at + 1 :] for at in range(len(words)) if len(words) > _LONG_DESCRIPTION_WORDS)
        if twin := next(filter(None, map(first.get, shorter)), None):
            yield f"`{twin}` and `{name}` are described alike."
