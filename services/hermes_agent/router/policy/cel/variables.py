"""The values of an expression's variables for one call, apart from `history`."""

from collections.abc import Collection
from typing import Any

from hermes_agent.cel import cel_tree, library
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.json_values import UNREADABLE
from hermes_agent.router.arguments.shapes import Steps
from hermes_agent.router.policy.cel.projection import Projection
from hermes_agent.router.policy.cel.usage import Usage
from hermes_agent.router.policy.facts import Facts
from hermes_agent.router.policy.values import Violation
from hermes_wire import jsontext


class Variables:
    def __init__(self, root: Node, usage: Usage) -> None:
        self.names = cel_tree.free_names(root)
        self._fields = {name: cel_tree.fields_read(root, name) for name in ("arguments", "context")}
        self._argument_paths = [read.steps for read in usage.reads if read.variable == "arguments"]
        self._claims, self._lookups = Projection(usage.paths("claims")), Projection(usage.paths("lookup"))

    def of(self, facts: Facts, lookups: dict[str, Any]) -> dict[str, Any]:
        """Raises Violation if the tool might read the call's arguments or context differently from CEL."""
        arguments, declared, caller = facts.arguments.values, facts.tool.schema.names, facts.caller
        # To a parser that ignores case, such as Go's, `Force` sets the argument `force`.
        absent = {name.casefold() for name in declared if name not in arguments}
        if any(key.casefold() in absent and key not in declared for key in arguments) or any(
            _in_another_case(arguments, path, declared) for path in self._argument_paths
        ):
            raise Violation("cannot be judged, because an argument's name is in the wrong case")
        values: dict[str, Any] = {"tool": facts.tool.name, "user": caller.user, "agent": caller.agent}
        values |= {"roles": list(caller.roles), "@unreadable": UNREADABLE}
        if "arguments" in self.names:
            values["arguments"] = _unambiguous(arguments, self._fields["arguments"])
        if "context" in self.names:
            values["context"] = _unambiguous(jsontext.parse(caller.context_json or "{}"), self._fields["context"])
        if "claims" in self.names:
            values["claims"] = self._claims.of(jsontext.parse(caller.claims_json or "{}"))
        if "lookup" in self.names:
            values["lookup"] = {name: self._lookups.member(name).of(result) for name, result in lookups.items()}
        if "now" in self.names:
            values["now"] = library.timestamp(facts.now)
        return values


def _in_another_case(value: Any, steps: Steps, declared: Collection[str] = ()) -> bool:
    """Whether a name that the expression selects is there only in another case, which `has` would not see."""
    if steps and isinstance(value, list) and not isinstance(steps[0], str):
        return len(steps) > 1 and any(_in_another_case(item, steps[1:]) for item in value)
    if not (steps and isinstance(value, dict) and isinstance(name := steps[0], str)):
        return False
    if name in value:
        return _in_another_case(value[name], steps[1:])
    return any(key.casefold() == name.casefold() and key not in declared for key in value)


def _unambiguous(value: Any, fields: set[str] | None = None) -> Any:
    """What the expression can see of the value, if CEL and the tool are sure to read that alike.

    The CEL library ends a string at its first NUL, and some parsers take keys that differ in case for one key.
    """
    if isinstance(value, str) and "\0" in value:
        raise Violation("cannot be judged, because a value holds a NUL character")
    if isinstance(value, list):
        return [_unambiguous(item) for item in value]
    if isinstance(value, dict):
        if len({_unambiguous(key).casefold() for key in value}) < len(value):
            raise Violation("cannot be judged, because two keys differ only in case")
        return {key: _unambiguous(item) for key, item in value.items() if fields is None or key in fields}
    return value
