"""`when`: a CEL expression over the call. Anything but true denies."""

import copy
import functools
import re
from collections.abc import Collection
from typing import Any, Self

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings
from google.protobuf.message import DecodeError

from hermes_agent.router.arguments.shapes import Steps
from hermes_agent.router.policy.cel import cel_tree, equality
from hermes_agent.router.policy.cel.lint import Tolerated, open_comparisons
from hermes_agent.router.policy.cel.usage import Guards, Usage
from hermes_agent.router.policy.values import NotMet, Violation
from hermes_wire import jsontext
from hermes_wire.proto.v1 import tool_pb2


class Condition:
    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        self.source = " ".join(source.split())
        try:
            compiled = _environment().compile(source)
            self._checked = compiled.serialize()
            tree = cel_tree.parse(self._checked)
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:\d+:| \(in container ''\)", "", str(error).partition("\n")[0])
            raise ValueError(f"is not valid CEL, at column {cause[:300]}") from None
        except DecodeError:
            raise ValueError("is nested too deeply") from None
        if compiled.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise ValueError("must give true or false")
        self.usage = Usage(tree)
        self._paths = [read.steps for read in self.usage.reads if read.variable == "arguments"]
        self._fields = {variable: _fields_read(tree.expr, variable) for variable in ("arguments", "context")}
        self._tolerated: Tolerated = tuple(open_comparisons(self.usage, {}))
        self._programs: dict[Tolerated, cel.Expression] = {(): compiled}
        self._parts: dict[int, cel.Expression] = {}

    def tolerating(self, tolerated: Tolerated) -> Self:
        """The condition for a tool whose schema leaves only these comparisons' types to be checked in each call."""
        fitted = copy.copy(self)
        fitted._tolerated = tolerated
        return fitted

    def matters(self, guards: Guards, tool: str) -> bool:
        """Whether a part can decide a call of this tool. It cannot if the tool's name alone settles a guard."""
        for node, decisive in guards:
            if node not in self._parts:
                tree = cel_tree.parse(self._checked)
                tree.expr.CopyFrom(copy.deepcopy(next(each for each in cel_tree.walk(tree.expr) if each.id == node)))
                self._parts[node] = _environment().deserialize(cel_tree.serialize(tree))
            try:
                if self._parts[node].eval(data={"tool": tool}).value() is decisive:
                    return False
            except RuntimeError:  # It takes too many steps, so it settles nothing.
                continue
        return True

    def __call__(
        self, tool: str, arguments: dict[str, Any], declared: Collection[str], caller: tool_pb2.CallContext
    ) -> None:
        # To a parser that ignores case, such as Go's, `Force` sets the argument `force`.
        folded = {name.casefold() for name in declared if name not in arguments}
        if any(key.casefold() in folded and key not in declared for key in arguments) or any(
            _in_another_case(arguments, path, declared) for path in self._paths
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
        program = self._program()
        try:
            result = program.eval(data=facts)
        except RuntimeError:
            raise Violation("cannot be judged, because it takes too many steps") from None
        if result.type() != cel.Type.BOOL:
            raise Violation("cannot be judged, because a value is missing, too large or of another type")
        if result.value() is not True:
            raise NotMet("is not met")

    def _program(self) -> cel.Expression:
        if (program := self._programs.get(self._tolerated)) is None:
            equality.rewrite(tree := cel_tree.parse(self._checked), dict(self._tolerated))
            program = self._programs[self._tolerated] = _environment(strict=True).deserialize(cel_tree.serialize(tree))
        return program


@functools.cache
def _environment(*, strict: bool = False) -> cel.Env:
    """Only rewritten programs get the strict comparison, so that no policy comes to call it by name."""
    text, json_object = cel.Type.STRING, cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {"tool": text, "user": text, "agent": text, "roles": cel.Type.List(text)}
    variables |= {"arguments": json_object, "context": json_object}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), *[equality.extension()] * strict])


def _fields_read(root: cel_tree.Node, variable: str) -> set[str] | None:
    """None unless every mention of the variable selects one field by name."""
    nodes = list(cel_tree.walk(root))
    fields = [node.select.field for node in nodes if node.select.operand.ident.name == variable]
    return set(fields) if len(fields) == sum(node.ident.name == variable for node in nodes) else None


def _in_another_case(value: Any, steps: Steps, declared: Collection[str] = ()) -> bool:
    """Whether a name that the expression selects is there only in another case, which `has` would not see."""
    if steps and isinstance(value, list) and not isinstance(steps[0], str):
        return len(steps) > 1 and any(_in_another_case(item, steps[1:]) for item in value)
    if not (steps and isinstance(value, dict) and isinstance(name := steps[0], str)):
        return False
    if name in value:
        return _in_another_case(value[name], steps[1:])
    return any(key.casefold() == name.casefold() and key not in declared for key in value)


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
