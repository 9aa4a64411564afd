"""An expression over what a run knows at its start."""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any

from hermes_agent.cel.json_values import is_plain

TEXTS = ("user", "actor", "agent", "session", "trigger")
VARIABLES = (*TEXTS, "roles", "claims", "context")


class RunExpression:
    """Raises ValueError if the source is faulty."""

    def __init__(self, source: str, is_condition: bool) -> None:
        self._program, self._names = None, {source.strip()}
        if not is_condition and source.strip() in TEXTS:
            return  # The CEL library is slow to import.
        from hermes_agent.cel import cel_tree, equality, library

        tree = library.checked_tree(source, is_condition=is_condition, texts=TEXTS)
        names = cel_tree.free_names(tree.expr)
        if of_a_call := sorted(names.intersection(library.VARIABLES).difference(VARIABLES)):
            raise ValueError(f"uses `{of_a_call[0]}`, and can use only {', '.join(VARIABLES)}")
        self._names = names.intersection(VARIABLES)
        self._fields = {name: cel_tree.fields_read(tree.expr, name) for name in self._names}
        comparisons = (node for node in cel_tree.walk(tree.expr) if node.call.function in ("_==_", "_!=_", "@in"))
        equality.rewrite(tree, {node.id: () for node in comparisons})
        self._program = library.Program(tree, tree.expr, TEXTS)

    def value(self, variables: Mapping[str, Any]) -> Any:
        """What it gives, or None if a value is missing, unreadable or of another type."""
        if self._program is None:
            return variables[next(iter(self._names))]
        from hermes_agent.cel.library import Failed

        read = {name: _only(variables[name], fields) for name, fields in self._fields.items()}
        with contextlib.suppress(Failed):
            return self._program.run(read) if is_plain(read) else None
        return None


@functools.lru_cache(maxsize=512)
def compiled(source: str, *, is_condition: bool) -> RunExpression:
    """Raises ValueError."""
    return RunExpression(source, is_condition)


def _only(value: Any, fields: set[str] | None) -> Any:
    """The value without the fields that are not read, so that those cannot make it unreadable."""
    return {name: value[name] for name in fields & value.keys()} if fields and isinstance(value, dict) else value
