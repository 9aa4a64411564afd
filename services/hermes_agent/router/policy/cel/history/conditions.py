"""Takes a predicate over an entry apart, by what each part reads."""

import itertools
import math

from hermes_agent.cel import cel_tree, equality
from hermes_agent.cel.cel_tree import Node

MAX_CLAUSES = 16  # A predicate is split into at most this many alternatives.

_CALL = {"arguments", "context", "claims", "lookup", "history", "now", "tool", "user", "agent", "roles"}


def reads_entry(node: Node, entry: str) -> bool:
    return entry in cel_tree.free_names(node)


def reads_call(node: Node, entry: str) -> bool:
    """Whether it reads anything that may differ from one call to the next, such as an outer loop's variable."""
    return any(name in _CALL or name.startswith("@") for name in cel_tree.free_names(node) - {entry, "@unreadable"})


def negated(node: Node) -> Node:
    return node.call.args[0] if node.call.function == "!_" else cel_tree.call("!_", node)


def conjuncts(node: Node) -> list[Node]:
    """The parts that must all be true. In CEL, one that is false outweighs errors in the others, in any order."""
    return [part for each in parts for part in conjuncts(each)] if (parts := _joined_by("_&&_", node)) else [node]


def clauses(parts: list[Node], entry: str) -> list[list[Node]]:
    """Conjuncts as alternatives, each a list of conjuncts. Only an `||` that compares entry and call is split."""
    choices = []
    for part in parts:
        either = _joined_by("_||_", part) if reads_entry(part, entry) and reads_call(part, entry) else []
        choices.append([clause for each in either for clause in clauses(conjuncts(each), entry)] or [[part]])
    if math.prod(map(len, choices)) > MAX_CLAUSES:
        return [parts]
    return [[part for clause in chosen for part in clause] for chosen in itertools.product(*choices)]


def sides(node: Node, entry: str) -> tuple[Node, Node] | None:
    """For `==` or `!=` between the entry alone and the call alone, the entry's side and the call's."""
    function, operands = equality.parts(_unsigned(node))
    for own, other in (operands, operands[::-1]) if function in ("_==_", "_!=_") else ():
        if not reads_call(own, entry) and not reads_entry(other, entry):
            return own, other
    return None


def is_window(node: Node, entry: str) -> bool:
    """Whether it holds for the entries on one side of a moment, as `now - c.time < duration("10m")` does."""
    node, passes = _unsigned(node), {"_<_", "_<=_", "_>_", "_>=_"}
    if node.call.function not in passes or not reads_entry(node, entry):
        return False
    while node.call.function in passes:
        node, *others = (each for each in node.call.args if reads_entry(each, entry))
        if others:
            return False
        passes = {"_+_", "_-_", "int"}
    return bool(node.select.field == "time" and node.select.operand.ident.name == entry and not node.select.test_only)


def _unsigned(node: Node) -> Node:
    return _unsigned(node.call.args[0]) if node.call.function == "!_" else node


def _joined_by(operator: str, node: Node) -> list[Node]:
    """The operands, if the node is this operator or the negation of the other one."""
    if node.call.function == operator:
        return list(node.call.args)
    if node.call.function == "!_" and (inner := node.call.args[0]).call.function in {"_&&_", "_||_"} - {operator}:
        return list(map(negated, inner.call.args))
    return []
