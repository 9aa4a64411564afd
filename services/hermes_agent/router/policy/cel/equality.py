"""`==`, `!=` and `in` that fail on values of two types, where CEL's own would call them unequal and go on."""

import contextlib
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from cel_expr_python import cel

from hermes_agent.router.arguments.shapes import KIND_OF, NULL
from hermes_agent.router.policy.cel import cel_tree
from hermes_agent.router.policy.cel.cel_tree import Node

_FUNCTION = "strict_equality"


def extension() -> cel.CelExtension:
    """Declares the comparison. It takes one list, as the library cannot call Python with a `dyn` parameter."""
    overload = cel.Overload(_FUNCTION, cel.Type.BOOL, [cel.Type.LIST], impl=lambda operands: _compare(*operands))
    return cel.CelExtension(_FUNCTION, [cel.FunctionDecl(_FUNCTION, [overload])])


def rewrite(checked: Node, tolerated: Mapping[int, Collection[str]]) -> None:
    """Makes the comparisons at these nodes strict. Each may still compare the kinds given for it with each other."""
    nodes = list(cel_tree.walk(checked.expr))
    last_id = max(node.id for node in nodes)
    for node in reversed(nodes):  # Inner nodes come first, because an outer one is rewritten by copying them.
        if node.id in tolerated:
            operands = type(node)(id=(last_id := last_id + 1))
            operands.list.elements.extend(node.call.args)
            for text in (node.call.function, ",".join(tolerated[node.id])):
                operands.list.elements.add(id=(last_id := last_id + 1)).constant.string = text
            node.call.function = _FUNCTION
            del node.call.args[:]
            node.call.args.append(operands)
    for index in reversed(range(len(checked.references))):
        if checked.references[index].id in tolerated:
            del checked.references[index]


def _compare(left: Any, right: Any, operator: str, kinds: str) -> bool:
    """Compares, or raises. That gives an error value, which `||` and `&&` ignore only if their other side decides."""
    tolerated = set(kinds.split(","))
    if operator != "@in":
        return _equal(left, right, tolerated) == (operator == "_==_")
    if not isinstance(right, list | dict):
        raise TypeError
    return _among(left, list(right), tolerated)


def _equal(left: Any, right: Any, tolerated: set[str]) -> bool:
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(_equal(a, b, set()) for a, b in zip(left, right, strict=True))
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(_equal(left[key], right[key], set()) for key in left)
    _check_kinds(left, [right], tolerated)
    _check_kinds(right, [left], tolerated)
    return bool(left == right)


def _among(value: Any, items: list[Any], tolerated: set[str]) -> bool:
    if isinstance(value, list | dict):
        return any(_equal(value, item, tolerated) for item in items)
    if value in items and any(item == value and isinstance(item, bool) == isinstance(value, bool) for item in items):
        return True
    _check_kinds(value, items, tolerated)
    return False


def _check_kinds(value: Any, others: list[Any], tolerated: set[str]) -> None:
    """Raises for two kinds, null aside, unless they are tolerated and no tool could read one value as the other."""
    kinds = {KIND_OF.get(each, each.__name__) for each in {type(value), *map(type, others)}} - {NULL}
    if value is not None and len(kinds) > 1 and (kinds - tolerated or any(each in others for each in _readings(value))):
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
