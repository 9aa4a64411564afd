"""JSON whose numbers keep their digits on the way to the router, which alone knows whether a tool needs them all."""

import json
import math
import os
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import pydantic_core

from hermes_wire import jsontext

_MARK = os.urandom(16).hex()  # `json` cannot write raw text, so a long number is written as a string between two marks.


@dataclass(frozen=True)
class LongNumber:
    """A number as it was written, which a float may not hold exactly."""

    text: str

    def __float__(self) -> float:
        return float(self.text)

    @property
    def is_rounded(self) -> bool:
        """Whether its float is written as another number."""
        try:
            return Decimal(repr(float(self))) != Decimal(self.text)
        except InvalidOperation:  # The exponent is too large even for a Decimal.
            return True


def parse_float(text: str) -> float | LongNumber:
    """Reads a number with a fraction or an exponent. One that overflows is infinity, which `dump` refuses."""
    number = float(text)
    return number if math.isinf(number) or _fits(number, text) else LongNumber(text)


def _fits(number: float, text: str) -> bool:
    if len(text) <= 15 and 1e-300 < abs(number) < 1e15:  # Any 15 digits fit, and this is quick.
        return True
    return abs(number) < 2**53 and (repr(number) == text or not LongNumber(text).is_rounded)


def _require_fit(text: str) -> None:
    if not _fits(float(text), text):
        raise OverflowError


parse = json.JSONDecoder(parse_float=parse_float).decode  # It is as lenient as `json.loads`.
_scan = json.JSONDecoder(parse_float=_require_fit).raw_decode


def parse_object(text: str) -> dict[str, Any]:
    """As strict as `jsontext.parse_object`. Raises ValueError."""
    value = jsontext.parse_object(text)
    return value if fits_floats(text) else parse(text)


def fits_floats(text: str) -> bool:
    """Whether valid JSON has neither a long number nor one that overflows."""
    try:
        _scan(text.lstrip())
    except OverflowError:
        return False
    return True


def dump(value: Any, *, allow_nan: bool = False, separators: tuple[str, str] = (",", ":")) -> str:
    """Writes JSON, also of whatever pydantic can write. Raises ValueError."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=allow_nan, separators=separators, default=_jsonable)
    return text.replace(f'"{_MARK}', "").replace(f'{_MARK}"', "")


def _jsonable(value: Any) -> Any:
    return f"{_MARK}{value.text}{_MARK}" if isinstance(value, LongNumber) else pydantic_core.to_jsonable_python(value)
