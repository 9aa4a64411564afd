"""An import's `fields`: keeps the named parts of a result."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

Tree: TypeAlias = "dict[str, Tree] | None"  # None keeps the whole value.


def selector(paths: Sequence[str]) -> Callable[[Any], Any]:
    """A function that keeps these paths of a result. `items.price` is that key of `items`, or of each of its rows."""
    tree: dict[str, Tree] = {}
    for path in sorted(paths, key=len, reverse=True):  # The shortest come last, so that `a` wins over `a.b`.
        *parents, last = path.split(".")
        node = tree
        for key in parents:
            node = node.setdefault(key, {})  # type: ignore[assignment]
        node[last] = None
    return lambda result: _kept(result, tree)


def _kept(value: Any, tree: Tree) -> Any:
    if tree is None:
        return value
    if isinstance(value, list):
        return [_kept(item, tree) for item in value]
    return {key: _kept(value[key], tree[key]) for key in value if key in tree} if isinstance(value, dict) else None
