"""`==`, `!=` and `in` that fail on values of two types, where CEL's own would call them unequal and go on."""

import contextlib
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from cel_expr_python import cel

from hermes_agent.cel import cel_tree
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.json_values import KIND_OF, KINDS, NULL, NUMBER, TEXT, Unreadable

_FUNCTION = "strict_equality"


def extension() -> cel.CelExtension:
    """Declares the comparison. It takes one list, as the library cannot call Python with a `dyn` parameter."""
    overload = cel.Overload(_FUNCTION, cel.Type.BOOL, [cel.Type.LIST], impl=lambda operands: _compare(*operands))
    return cel.CelExtension(_FUNCTION, [cel.FunctionDecl(_FUNCTION, [overload])])


def rewrite(checked: Node, tolerated: Mapping[int, Collection[str]]) -> None:
    """Makes the comparisons at these nodes strict. Each may still compare the kinds given for it with each other."""
    # Inner nodes come first, because an outer one is rewritten by copying them.
    for node in reversed(list(cel_tree.walk(checked.expr))):
        if node.id in tolerated:
            texts = (node.call.function, ",".join(tolerated[node.id]))
            operands = cel_tree.list_of(*node.call.args, *(cel_tree.new(constant={"string": text}) for text in texts))
            node.CopyFrom(cel_tree.call(_FUNCTION, operands))


def parts(node: Node) -> tuple[str, list[Node]]:
    """The function and the operands of a call, as they were before any `rewrite`."""
    if node.call.function != _FUNCTION:
        return node.call.function, cel_tree.operands(node)
    left, right, operator, _ = node.call.args[0].list.elements
    return operator.constant.string, [left, right]


def equals(left: Node, right: Node, like: Node) -> Node:
    """The node for `left == right`, which is as strict as the comparison `like`."""
    if like.call.function != _FUNCTION:
        return cel_tree.call("_==_", left, right)
    operator, kinds = cel_tree.new(constant={"string": "_==_"}), like.call.args[0].list.elements[3]
    return cel_tree.call(_FUNCTION, cel_tree.list_of(left, right, operator, kinds))


def _compare(left: Any, right: Any, operator: str, kinds: str) -> bool:
    """Compares, or raises. That gives an error value, which `||` and `&&` ignore only if their other side decides."""
    tolerated = set(kinds.split(","))
    if operator != "@in":
        return _equal(left, right, tolerated) == (operator == "_==_")
    if not isinstance(right, list | dict):
        raise TypeError
    return _among(left, list(right), tolerated)


def _equal(left: Any, right: Any, tolerated: set[str]) -> bool:
    inner = tolerated if tolerated >= KINDS else set()
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and not _any_pair(False, zip(left, right, strict=True), inner)
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and not _any_pair(False, ((left[k], right[k]) for k in left), inner)
    _check_kinds(left, right, tolerated)
    return bool(left == right)


def _among(value: Any, items: list[Any], tolerated: set[str]) -> bool:
    kinds = {KIND_OF.get(each) for each in {type(value), *map(type, items)}}
    if kinds - {NULL} in ({TEXT}, {NUMBER}):
        return value in items
    return _any_pair(True, ((value, item) for item in items), tolerated)


def _any_pair(equal: bool, pairs: Iterable[tuple[Any, Any]], tolerated: set[str]) -> bool:
    """Whether some pair is equal, or unequal. A pair that does not compare raises only if no other one decides."""
    has_failed = False
    for left, right in pairs:
        try:
            if _equal(left, right, tolerated) == equal:
                return True
        except TypeError:
            has_failed = True
    if has_failed:
        raise TypeError
    return False


def _check_kinds(left: Any, right: Any, tolerated: set[str]) -> None:
    """Raises for two kinds, null aside, unless they are tolerated and no tool could read one value as the other."""
    if isinstance(left, Unreadable) or isinstance(right, Unreadable):
        raise TypeError
    kinds = {KIND_OF.get(each, each.__name__) for each in (type(left), type(right))} - {NULL}
    if len(kinds) > 1 and (kinds - tolerated or right in _readings(left) or left in _readings(right)):
        raise TypeError


def _readings(value: Any) -> Iterator[Any]:
    """Yields the values of other kinds that a lenient tool could take this one for."""
    if isinstance(value, str):
        for read in (int, float, {"true": True, "false": False}.__getitem__):
            with contextlib.suppress(ValueError, KeyError):
                yield read(value.strip().lower())
    elif isinstance(value, int | float):
        yield from (value, str(value).lower(), str(value).removesuffix(".0"))  # To Python, True is also 1.
    elif isinstance(value, list):
        for item in value:
            yield from (item, *_readings(item))
