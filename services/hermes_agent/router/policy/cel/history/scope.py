"""What the parts of an expression share while it is evaluated for one call."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from cel_expr_python import cel

from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.library import Failed, Program
from hermes_agent.router.policy.cel.history.entries import Entries
from hermes_agent.router.policy.history import PastCall

MAX_SECONDS = 5  # This is the processor time that one evaluation may spend on entries that no index answers for.


class OutOfTime(Exception):
    """The evaluation has used its time. Unlike Failed, this is no answer for an entry."""


@dataclass
class Memory:
    """What one expression has worked out from the beginning of one history."""

    entries: dict[int, dict[str, Any]] = field(default_factory=dict)  # These are converted fields, by position.
    indexes: dict[object, Any] = field(default_factory=dict)  # Each search has its own.


@dataclass
class Scope:
    calls: Sequence[PastCall]
    length: int  # Calls that end during the evaluation are left out, so that all of its parts see the same history.
    entries: Entries
    memory: Memory
    variables: dict[str, Any]
    functions: list[cel.Function] = field(default_factory=list)
    deadline: float = field(default_factory=lambda: time.thread_time() + MAX_SECONDS)

    @property
    def is_late(self) -> bool:
        return time.thread_time() > self.deadline


@dataclass(frozen=True)
class Part:
    """A part of an expression that is run by itself, with its own limit on steps. It may read one entry."""

    program: Program
    entry: str = ""  # This is the variable that holds the entry.
    fields: Sequence[str] = ()

    def value(self, scope: Scope, position: int | None = None, known: dict[str, Any] | None = None) -> Any:
        """Raises Failed and OutOfTime. With `known`, which then holds the entry's fields, time is not limited."""
        if known is None and scope.is_late:
            raise OutOfTime
        if position is not None:
            known = scope.memory.entries.setdefault(position, {}) if known is None else known
            scope.variables[self.entry] = scope.entries.read(scope.calls[position], self.fields, known)
        return self.program.run(scope.variables, scope.functions)

    def truth(self, scope: Scope, position: int | None = None, known: dict[str, Any] | None = None) -> bool | None:
        """None stands for an error, or a value that is neither true nor false."""
        try:
            value = self.value(scope, position, known)
        except Failed:
            return None
        return value if isinstance(value, bool) else None


Compile = Callable[[Node, str], Part]  # This takes an expression and the name of its entry.
