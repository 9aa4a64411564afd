"""Finds the entries for which all of some conjuncts are true.

A conjunct that reads only the entry is run once in the entry's life. Those that pass go into an index, which has a
level for each equality with the call, and lists of positions at the bottom. A window of time is found in such a list
by bisection. Only conjuncts of no such kind are run for each entry that remains.
"""

import bisect
import functools
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.library import Failed
from hermes_agent.router.policy.cel.history import conditions
from hermes_agent.router.policy.cel.history.keys import ERROR, ByKey, Key
from hermes_agent.router.policy.cel.history.scope import Compile, Part, Scope

Span = tuple[Sequence[int], range]  # The positions at these places of the list match.


@dataclass
class _Level:
    below: ByKey["_Level"] = field(default_factory=ByKey)
    positions: list[int] = field(default_factory=list)  # These are in order of time if the search has a window.


@dataclass
class _Index:
    length: int = 0
    passed: _Level = field(default_factory=_Level)
    failed: _Level = field(default_factory=_Level)  # A conjunct gave an error for these entries, and none was false.


@dataclass(frozen=True)
class _Equality:
    test: Part
    of_entry: Part
    of_call: Part


class Search:
    def __init__(self, conjuncts: list[Node], entry: str, compile_part: Compile) -> None:
        self.of_entry: list[Part] = []
        self.of_call: list[Part] = []
        self.equalities: list[_Equality] = []
        self.windows: list[Part] = []
        self.others: list[Part] = []
        for node in conjuncts:
            part = compile_part(node, entry)
            if not conditions.reads_call(node, entry):
                self.of_entry.append(part)
            elif not conditions.reads_entry(node, entry):
                self.of_call.append(part)
            elif sides := conditions.sides(node, entry):
                self.equalities.append(_Equality(part, *(compile_part(side, entry) for side in sides)))
            else:
                (self.windows if conditions.is_window(node, entry) else self.others).append(part)
        self.of_entry.sort(key=lambda part: not {"arguments", "result"}.isdisjoint(part.fields))

    def spans(self, scope: Scope) -> Iterator[Span | None]:
        """Yields the matches, and None for an entry whose answer is an error, though not for every such entry."""
        if (outcome := _all(part.truth(scope) for part in self.of_call)) is False:
            return
        index, walk = self._index(scope), _Walk(self, scope)
        yield from walk.down(index.passed, 0, outcome)
        yield from walk.down(index.failed, 0, None)

    def _index(self, scope: Scope) -> _Index:
        index: _Index = scope.memory.indexes.get(self) or scope.memory.indexes.setdefault(self, _Index())
        started = time.thread_time()
        for position in range(index.length, scope.length):
            self._add(index, scope, position)
            index.length = position + 1
        scope.deadline += time.thread_time() - started
        return index

    def _add(self, index: _Index, scope: Scope, position: int) -> None:
        known: dict[str, Any] = {}
        if (outcome := _all(part.truth(scope, position, known) for part in self.of_entry)) is False:
            return
        level = index.passed if outcome else index.failed
        for each in self.equalities:
            level = level.below.get(_key(each.of_entry, scope, position, known), position, _Level)
        bisect.insort(level.positions, position, key=(lambda at: scope.calls[at].time) if self.windows else None)


class _Walk:
    """One descent through an index. An outcome of None means that a conjunct on the way gave an error."""

    def __init__(self, search: Search, scope: Scope) -> None:
        self._search, self._scope, self._has_failed = search, scope, False
        self._keys = [_key(each.of_call, scope) for each in search.equalities]

    def down(self, level: _Level, depth: int, outcome: bool | None) -> Iterator[Span | None]:
        def is_wanted(own: bool | None) -> bool:
            return own is not False and bool((outcome and own) or not self._has_failed)

        if not is_wanted(True):
            return
        if depth < len(self._keys):
            compare = functools.partial(self._search.equalities[depth].test.truth, self._scope)
            for below, own in level.below.compared(self._keys[depth], compare, is_wanted):
                yield from self.down(below, depth + 1, outcome and own)
            return
        for places, own in self._within(level.positions):
            if not is_wanted(True):
                return
            if outcome and own:
                yield level.positions, places
            elif is_wanted(own):
                self._has_failed = True
                yield None

    def _within(self, positions: list[int]) -> Iterator[tuple[range, bool | None]]:
        """Yields places in the list, with the outcome there of the windows and the conjuncts that have no index."""
        places, remaining = range(len(positions)), list(self._search.others)
        for window in self._search.windows:
            if (inside := self._bisect(window, positions, places)) is None:
                remaining.append(window)
            else:
                places = inside
        if places and not remaining:
            yield places, True
        for at in reversed(places) if remaining else ():  # What a rule looks for is more often recent.
            yield range(at, at + 1), _all(part.truth(self._scope, positions[at]) for part in remaining)

    def _bisect(self, window: Part, positions: list[int], places: range) -> range | None:
        """The places that are inside a window, or None if it gives an error."""
        if not places:
            return places
        first, last = (window.truth(self._scope, positions[at]) for at in (places[0], places[-1]))
        if first is None or last is None:
            return None
        if first == last:
            return places if first else range(0)
        edge = bisect.bisect(places, False, key=lambda at: window.truth(self._scope, positions[at]) == last)
        return places[edge:] if last else places[:edge]


def _all(outcomes: Iterable[bool | None]) -> bool | None:
    """CEL's `&&`."""
    result: bool | None = True
    for outcome in outcomes:
        if outcome is False:
            return False
        result = result and outcome
    return result


def _key(part: Part, scope: Scope, position: int | None = None, known: dict[str, Any] | None = None) -> Key:
    try:
        return Key.of(part.value(scope, position, known))
    except Failed:
        return ERROR
