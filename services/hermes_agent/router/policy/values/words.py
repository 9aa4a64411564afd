"""Writes JSON values as bytes in which one plain search finds a whole value, whole words or a number."""

import hashlib
import re
from decimal import Decimal
from typing import Any

# Each character of these scripts is a word, since no space shows where one ends, or endings are attached.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_BREAKS = r'\s"`()\[\]{}<>|,;«»¿¡\u060c\u061f\u0964\u2014\u2018\u201a-\u2026\u2190-\u21ff\u2600-\u27bf\u3000-\u303f'
_BREAKS += r"\uff01\uff08\uff09\uff0c\uff1a\uff1b\uff1f\U0001f300-\U0001faff"
_CURRENCIES = r"$¢£¥\u20a0-\u20bf\uffe5"
_JOINS = rf".:!?'\u2019*#%&=@{_CURRENCIES}"  # These belong to a word only inside it.
_LETTER = rf"[^{_BREAKS}{_JOINS}{_UNSPACED}]"
_TOKEN = re.compile(
    rf"""(?<![:=])[A-Za-z_]++(?=:\w|=[^\s=])                # A label, as in id:A-17, is a word of its own.
    | (?:-[{_CURRENCIES}]|\.{{1,2}})? {_LETTER}++ (?:
        (?!['\u2019]s\b(?![.@-]\w)) [{_JOINS}]++ {_LETTER}++   # A word goes on past a join, unless it is Ana's.
        | (?<=\d) (?:[,\u00a0\u2009\u202f]\d|[百千万萬亿億]) {_LETTER}*+
        | (?:(?<=[/\\_-])|[.@]) [{_UNSPACED}]++ {_LETTER}*+    # A path or a host may have a part in such a script.
    )*+
    | .""",
    re.VERBOSE | re.DOTALL,
)
_NUMBER = re.compile(r"\+?(-?(?:0|[1-9][0-9]{0,2}(?:,[0-9]{3})+|[1-9][0-9]*)(?:\.[0-9]+)?)")

# No text in UTF-8 has the bytes that these are written as.
_GAP, _END, _EXACT = "\udcff", "\udcfe", "\udcfd"


def haystack(value: Any) -> bytes:
    """All that a source's value vouches for. Keys are not among it."""
    parts: list[str] = []
    _add(value, parts)
    return _encoded(_END.join(["", *parts, ""]))


def needle(value: Any) -> bytes | None:
    """What a haystack must hold to vouch for the value. Nothing vouches for one that is blank or empty."""
    if not isinstance(value, str):
        return None if value == {} else _encoded(f"{_END}{_add(value, [])}{_END}")
    words = _spaced(_TOKEN.findall(value))
    if value == value.strip() and any(map(str.isalnum, value)):
        return _encoded(words)
    return _encoded(f"{_END}{words}{_END}") if value.strip() else None  # Such text passes only as a whole value.


def digits(number: float | str) -> str:
    """A number in one spelling, so that 50, 50.0 and 5e1 are alike."""
    text = number if isinstance(number, str) else format(Decimal(repr(number)), "f")
    return text.rstrip("0").rstrip(".") if "." in text else text


def _add(value: Any, parts: list[str]) -> str:
    """Adds the parts for a value and for all within it. Returns the one that stands for exactly this value."""
    if isinstance(value, str):
        tokens = _TOKEN.findall(value)
        numbers = filter(None, map(_NUMBER.fullmatch, set(tokens)))
        parts += [_EXACT + digits(number[1].replace(",", "")) for number in numbers]
        parts += [_EXACT + word for word in ("true", "false") if word in tokens]
        own = _spaced(tokens)
    elif isinstance(value, list):
        return ascii([_add(item, parts) for item in value])
    elif isinstance(value, dict):
        members = sorted((key, _add(item, parts)) for key, item in value.items())
        own = f"{_EXACT}#{hashlib.blake2b(ascii(members).encode(), digest_size=12).hexdigest()}"
    elif value is None or isinstance(value, bool):
        own = _EXACT + str(value).lower()
    else:
        parts.append(_spaced([digits(value)]))  # An id that one tool gives as a number, another may take as text.
        own = _EXACT + digits(value)
    parts.append(own)
    return own


def _spaced(tokens: list[str]) -> str:
    return _GAP.join(["", *tokens, ""])


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
