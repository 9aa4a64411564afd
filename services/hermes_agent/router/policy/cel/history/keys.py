"""Groups entries by one side of `==`, so that the comparison is run for a few of them and known for the rest."""

import contextlib
import math
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from types import NoneType
from typing import Any, Generic, TypeVar

from hermes_agent.cel.json_values import Unreadable

T = TypeVar("T")


@dataclass(frozen=True)
class Key:
    """A value. Two with the same `form` and `exact` compare alike with any other."""

    form: Hashable  # This gives the type, and for a list or an object, the keys and types inside it.
    exact: Hashable
    loose: Hashable  # Values share this if a lenient tool could take one for the other, as with 7 and "7".

    @classmethod
    def of(cls, value: Any) -> "Key":
        form, exact = _frozen(value, type), _frozen(value, _hashable)
        if isinstance(value, list | dict):
            # An unreadable part compares with nothing, so whatever holds one has a form of its own.
            form = _frozen(value, lambda leaf: object() if isinstance(leaf, Unreadable) else type(leaf))
        elif isinstance(value, str | int | float):
            with contextlib.suppress(ValueError):
                number = float({"true": 1, "false": 0}.get(str(value).strip().lower(), value))
                return cls(form, exact, "nan" if math.isnan(number) else number)
        return cls(form, exact, exact)


ERROR = Key(None, None, None)


@dataclass
class ByKey(Generic[T]):
    """Holds something for each key, with the position of the first entry that has the key."""

    _forms: dict[Hashable, dict[Hashable, dict[Hashable, tuple[int, T]]]] = field(default_factory=dict)

    def get(self, key: Key, position: int, make: Callable[[], T]) -> T:
        alike = self._forms.setdefault(key.form, {}).setdefault(key.loose, {})
        if key.exact not in alike:
            alike[key.exact] = position, make()
        return alike[key.exact][1]

    def compared(
        self, key: Key, compare: Callable[[int], bool | None], is_wanted: Callable[[bool | None], bool]
    ) -> Iterator[tuple[T, bool | None]]:
        """Yields each wanted outcome of the comparison with a key. `compare` runs it for the entry at a position."""
        for form, groups in self._forms.items():
            near = groups.get(key.loose, {})
            if form == key.form:
                near = {key.exact: near[key.exact]} if key.exact in near else {}
            far = (each for group in groups.values() for exact, each in group.items() if exact not in near)
            for position, held in near.values():
                if is_wanted(outcome := compare(position)):
                    yield held, outcome
            are_alike, is_known = _compare_alike(form, key.form), False
            for position, held in far:
                if not is_known:
                    outcome, is_known = compare(position), are_alike
                if is_wanted(outcome):
                    yield held, outcome
                elif are_alike:
                    break


def _compare_alike(form: Hashable, other: Hashable) -> bool:
    """Whether the forms settle the comparison of two values that are neither the same nor alike."""
    if form == other or None in (form, other) or _are_unequal(form, other):
        return True
    are_objects = isinstance(form, frozenset) and isinstance(other, frozenset)
    return not (are_objects or isinstance(form, tuple) or isinstance(other, tuple))


def _are_unequal(form: Any, other: Any) -> bool:
    """Whether the forms differ somewhere in length, in keys or in being null, which outweighs any error elsewhere."""
    if isinstance(form, tuple) and isinstance(other, tuple):
        return len(form) != len(other) or any(map(_are_unequal, form, other))
    if isinstance(form, frozenset) and isinstance(other, frozenset):
        ours, theirs = dict(form), dict(other)
        return ours.keys() != theirs.keys() or any(_are_unequal(ours[name], theirs[name]) for name in ours)
    return form != other and NoneType in (form, other) and object not in (type(form), type(other))


def _frozen(value: Any, leaf: Callable[[Any], Any]) -> Any:
    if isinstance(value, list):
        return tuple(_frozen(item, leaf) for item in value)
    if isinstance(value, dict):
        return frozenset((name, _frozen(item, leaf)) for name, item in value.items())
    return leaf(value)


def _hashable(leaf: Any) -> Hashable:
    return leaf if isinstance(leaf, Hashable) else repr(leaf)
