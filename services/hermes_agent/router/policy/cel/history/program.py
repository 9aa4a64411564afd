"""Runs an expression that reads `history`, with a query in place of each use of it."""

import copy
import threading
from typing import Any
from weakref import WeakKeyDictionary

from cel_expr_python import cel

from hermes_agent.cel import cel_tree, library
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.library import Program, TooManySteps
from hermes_agent.router.policy.cel.history.entries import Entries
from hermes_agent.router.policy.cel.history.queries import Query, query_for
from hermes_agent.router.policy.cel.history.scope import Memory, Part, Scope
from hermes_agent.router.policy.history import History


class HistoryProgram:
    def __init__(self, checked: Node, entries: Entries) -> None:
        self._checked, self._entries = checked, entries
        self._queries: list[tuple[Query, list[str]]] = []  # Each has the outer loop variables that it reads.
        self._program = self._compile(checked.expr, "").program
        self._memories: WeakKeyDictionary[History, tuple[threading.Lock, Memory]] = WeakKeyDictionary()

    def run(self, variables: dict[str, Any], history: History) -> Any:
        """Raises Failed. Threads take turns for one history, since they share what is known of it."""
        lock, memory = self._memories.setdefault(history, (threading.Lock(), Memory()))
        with lock:
            scope = Scope(history.calls, len(history.calls), self._entries, memory, variables)

            def answer(number: int, values: list[Any]) -> Any:
                query, names = self._queries[number]
                outer = scope.variables
                scope.variables = outer | dict(zip(names, library.as_input(values), strict=True))
                try:
                    return library.as_input(query(scope))
                finally:
                    scope.variables = outer

            scope.functions.append(cel.Function(library.QUERY, library.QUERY_PARAMETERS, False, answer, cel.Type.DYN))
            try:
                return self._program.run(variables, scope.functions)
            finally:
                scope.functions.clear()  # The collector cannot see a cycle through the library's object.
                if scope.is_late:  # A query that was cut short has no answer, whatever CEL made of that.
                    raise TooManySteps

    def _compile(self, node: Node, entry: str) -> Part:
        named = cel_tree.fields_read(node, entry) if entry else set()
        self._lift(root := copy.deepcopy(node))
        fields = [name for name in self._entries.fields if named is None or name in named]
        return Part(Program(self._checked, root), entry, fields)

    def _lift(self, node: Node) -> None:
        if (query := query_for(node, self._compile)) is None:
            for child in cel_tree.children(node):
                self._lift(child)
            return
        names = sorted(name for name in cel_tree.free_names(node) if name.startswith("@"))
        values = cel_tree.list_of(*(cel_tree.new(ident={"name": name}) for name in names))
        node.CopyFrom(cel_tree.call(library.QUERY, cel_tree.new(constant={"int": len(self._queries)}), values))
        self._queries.append((query, names))
