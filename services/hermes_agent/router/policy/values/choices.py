"""`one_of`, `hosts` and `pattern`: constraints that list or describe the values that pass."""

from collections.abc import Sequence

import jsonschema_rs

from hermes_agent.config import hosts
from hermes_agent.router.policy.values import Violation
from hermes_wire import jsontext


class OneOf:
    """Passes a value that equals a choice as JSON values do: 1 is 1.0, and neither is "1" or true."""

    def __init__(self, choices: Sequence[object]) -> None:
        self._shown = jsontext.dump(list(choices))[:500]
        self._choices = {(isinstance(choice, bool), choice) for choice in choices}

    def __call__(self, value: object) -> None:
        if isinstance(value, dict) or (isinstance(value, bool), value) not in self._choices:
            raise Violation(f"must be one of {self._shown}")


class Hosts(hosts.Hosts):
    """Passes a URL whose host is listed, and is one that every HTTP client would agree on."""

    def __call__(self, value: object) -> None:
        try:
            self.check(value)
        except ValueError as error:
            raise Violation(str(error)) from None


class Pattern:
    """Passes text that matches as a whole. The engine takes linear time, so no value can make it hang."""

    def __init__(self, pattern: str) -> None:
        """Raises ValueError."""
        self._shown = pattern
        try:
            _compile(pattern)  # It must be valid alone, or `a)|(b` would escape the anchors.
            self._whole = _compile(f"^(?:{pattern})$")
        except jsonschema_rs.ValidationError:
            raise ValueError("must be a regular expression, without look-around or back-references") from None

    def __call__(self, value: object) -> None:
        if not (isinstance(value, str) and self._whole.is_valid(value)):
            raise Violation(f"must be text that matches {self._shown}")


def _compile(pattern: str) -> jsonschema_rs.Validator:
    return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=jsonschema_rs.RegexOptions())
