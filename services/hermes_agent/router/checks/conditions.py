"""`when`: a CEL expression over the call. Anything but true denies."""

import functools
import re
from collections.abc import Collection
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from hermes_agent.router.checks import NotMet, Violation
from hermes_tools._proto.v1 import tool_pb2
from hermes_tools._wire import jsontext

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_ARGUMENT = re.compile(r"(?<![\w.])arguments((?:\.[A-Za-z_]\w*+(?!\())+)")


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        self.source = " ".join(source.split())
        self.argument_paths = sorted({found[1:] for found in _ARGUMENT.findall(_QUOTED.sub("''", source))})
        self._fields = {variable: _fields_read(source, variable) for variable in ("arguments", "context")}
        try:
            self._program = _environment().compile(source)
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:\d+:| \(in container ''\)", "", str(error).partition("\n")[0])
            raise ValueError(f"is not valid CEL, at column {cause[:300]}") from None
        if self._program.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("must give true or false")

    def __call__(
        self, tool: str, arguments: dict[str, Any], declared: Collection[str], caller: tool_pb2.CallContext
    ) -> None:
        # To a parser that ignores case, such as Go's, `Force` sets the argument `force`.
        folded = {name.casefold() for name in declared if name not in arguments}
        if any(key.casefold() in folded and key not in declared for key in arguments) or any(
            _in_another_case(arguments, path.split("."), declared) for path in self.argument_paths
        ):
            raise Violation("cannot be judged, because an argument's name is in the wrong case")
        facts = {
            "tool": tool,
            "arguments": _plain(arguments, self._fields["arguments"]),
            "user": caller.user,
            "roles": list(caller.roles),
            "agent": caller.agent,
            "context": _plain(jsontext.parse(caller.context_json or "{}"), self._fields["context"]),
        }
        try:
            result = self._program.eval(data=facts)
        except RuntimeError:
            raise Violation("cannot be judged, because it takes too many steps") from None
        if result.type() != cel.Type.BOOL:
            raise Violation("cannot be judged, because a value is missing, too large or of another type")
        if result.value() is not True:
            raise NotMet("is not met")


@functools.cache
def _environment() -> cel.Env:
    text, json_object = cel.Type.STRING, cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {"tool": text, "user": text, "agent": text, "roles": cel.Type.List(text)}
    variables |= {"arguments": json_object, "context": json_object}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings()])


def _fields_read(source: str, variable: str) -> set[str] | None:
    """None unless every mention of the variable selects one field by name."""
    fields = re.findall(rf"\b{variable}\b(?:\.([A-Za-z_]\w*+)(?!\s*[(/]))?", source)
    return set(fields) if all(fields) else None


def _in_another_case(value: Any, parts: list[str], declared: Collection[str] = ()) -> bool:
    """Whether a name that the expression selects is there only in another case, which `has` would not see."""
    if not parts or not isinstance(value, dict):
        return False
    if parts[0] in value:
        return _in_another_case(value[parts[0]], parts[1:])
    return any(key.casefold() == parts[0].casefold() and key not in declared for key in value)


def _plain(value: Any, fields: set[str] | None = None) -> Any:
    """What the expression can see of the value, if CEL and the tool are sure to read that alike.

    The CEL library ends a string at its first NUL, and some parsers take keys that differ in case for one key.
    """
    if isinstance(value, str) and "\0" in value:
        raise Violation("cannot be judged, because a value holds a NUL character")
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        if len({_plain(key).casefold() for key in value}) < len(value):
            raise Violation("cannot be judged, because two keys differ only in case")
        return {key: _plain(item) for key, item in value.items() if fields is None or key in fields}
    return value
