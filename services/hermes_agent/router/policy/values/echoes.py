"""Tells whether a value in a tool's result could be one that the model gave that call, however the tool rewrote it."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any

from hermes_agent.router.policy.history import NOT_KEPT, PastCall
from hermes_agent.router.policy.values.words import digits
from hermes_wire import jsontext

LONG_CHARACTERS = 6  # A value this long does not turn up in an argument by chance, as 1 does in A-17.

_RUN = re.compile(r"[0-9]+|[a-z]+|[^\W_]")


def is_echo(value: Any, call: PastCall) -> bool:
    """Whether the value, or one within it, is in the call's arguments, but for case, spacing and punctuation."""
    if call.arguments_json == NOT_KEPT:
        return True
    given = {name: each for name, each in jsontext.parse_object(call.arguments_json).items() if name not in call.bound}
    texts = [*_texts(given), *(key for each in given.values() for key in _keys(each))]
    runs = _runs(" ".join(texts))
    return any(_is_among(text, texts, runs) for text in _texts(value) if text)


def _is_among(text: str, texts: list[str], runs: list[str]) -> bool:
    if not (wanted := "".join(_runs(text))):
        return any(text.strip() in each for each in texts)
    if len(wanted) >= LONG_CHARACTERS:
        return wanted in "".join(runs)
    spaced = " ?".join(wanted.lstrip("0") or "0")  # A tool may add or drop leading zeros.
    return bool(re.search(f" (?:0 ?){{0,32}}{spaced} ", f" {' '.join(runs)} "))


def _runs(text: str) -> list[str]:
    """The runs of digits and of letters, without case or accents."""
    plain = unicodedata.normalize("NFKD", text).casefold()
    return _RUN.findall(plain if plain.isascii() else "".join(c for c in plain if not unicodedata.combining(c)))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts(item)
    elif value is not None:
        yield str(value) if isinstance(value, str | bool) else digits(value)


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _keys(item)
