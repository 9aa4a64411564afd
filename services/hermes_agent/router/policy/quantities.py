"""Reads what a total's expressions give: exact amounts, and the keys that tell its counts apart."""

import re
from decimal import Decimal
from typing import Any

from hermes_agent.router.policy.values import Violation
from hermes_agent.store.amounts import DIGITS, EXACT, key_text

NUMBER = re.compile(r"[+-]?([0-9]{1,60}(\.[0-9]{0,60})?|\.[0-9]{1,60})([eE][+-]?[0-9]{1,3})?")
SMALLEST = Decimal(f"1e-{DIGITS}")


def number(value: Any) -> Decimal:
    """A number, or decimal text, as it is written. Raises Violation."""
    if isinstance(value, Decimal):
        return value
    if isinstance(value, int | float | str) and NUMBER.fullmatch(text := str(value).strip()):
        return Decimal(text)
    raise Violation("is not a number")


def amount(value: Any) -> Decimal:
    """A number that a total can hold. Raises Violation."""
    if (found := number(value)) < 0:
        raise Violation("is negative")
    if found >= 10**DIGITS or EXACT.quantize(found, SMALLEST) != found:
        raise Violation(f"has more than {DIGITS} digits before or after its point")
    return found


def long_integers_as_text(value: Any) -> Any:
    """The value with text in place of each integer that CEL's 64 bits cannot hold."""
    if isinstance(value, list):
        return [long_integers_as_text(item) for item in value]
    if isinstance(value, dict):
        return {name: long_integers_as_text(item) for name, item in value.items()}
    return str(value) if isinstance(value, int) and abs(value) >= 2**63 else value


def key(value: Any) -> str:
    """A text that is the same for 5, 5.0 and "5". Raises Violation."""
    try:
        return key_text(value)
    except ValueError as error:
        raise Violation(str(error)) from None
