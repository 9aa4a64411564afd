"""The part of a JSON value that an expression reads. What it does not read can neither break it nor slow it."""

from typing import Any

from hermes_agent.cel import cel_tree
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.json_values import UNREADABLE, has_plain_keys, is_plain
from hermes_agent.router.arguments.shapes import ITEM, MEMBER, Steps
from hermes_agent.router.policy.cel.usage import WHOLE

VARIABLES = ("claims", "history", "lookup")  # CEL sees these only through a projection.


class Projection:
    """What is read at one place and under it, given the paths from there."""

    def __init__(self, paths: frozenset[Steps]) -> None:
        self._paths, first = paths, {path[0] for path in paths if path}
        self._is_whole = WHOLE in first
        self.reads_every = not first.isdisjoint((WHOLE, ITEM, MEMBER))  # It reads each item, key or character.
        self.names = {step for step in first if isinstance(step, str)}
        self._folded = {name.casefold() for name in self.names}
        self._under: dict[tuple[str | int, ...], Projection] = {}

    def item(self) -> "Projection":
        return self._follow(ITEM, MEMBER)

    def member(self, name: str) -> "Projection":
        return self._follow(name, MEMBER) if name in self.names else self._follow(MEMBER)

    def of(self, value: Any) -> Any:
        """The value without the members that are not read, and with UNREADABLE for each doubtful part that is."""
        if self._is_whole:
            return value if is_plain(value) else UNREADABLE
        if isinstance(value, list):
            return list(map(self.item().of, value)) if self.reads_every else []
        if not isinstance(value, dict):
            return value if is_plain(value) else UNREADABLE if self.reads_every else type(value)()
        # `has` would miss a name that is there in another case, though some parsers take the two for one.
        in_another_case = any(key.casefold() in self._folded for key in value.keys() - self.names)
        if in_another_case or (self.reads_every and not has_plain_keys(value)):
            return UNREADABLE
        return {key: self.member(key).of(value[key]) for key in value if self.reads_every or key in self.names}

    def _follow(self, *steps: str | int) -> "Projection":
        if self._is_whole:
            return self
        if steps not in self._under:
            self._under[steps] = Projection(frozenset(path[1:] for path in self._paths if path and path[0] in steps))
        return self._under[steps]


def guard_type_tests(checked: Node) -> None:
    """Makes `type(x)` fail for UNREADABLE, whose type would differ from that of the value that it stands for."""
    for node in reversed(list(cel_tree.walk(checked.expr))):
        if node.call.function == "type":
            its_type = cel_tree.call("type", cel_tree.new(ident={"name": "@unreadable"}))
            error = cel_tree.call("_[_]", cel_tree.list_of(), cel_tree.new(constant={"int": 0}))
            node.CopyFrom(cel_tree.call("_?_:_", cel_tree.call("_==_", node, its_type), error, node))
