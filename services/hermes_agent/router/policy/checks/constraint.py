"""A rule's constraint on one argument: finds every value that its dotted path reaches, and checks each."""

from collections.abc import Callable, Collection, Iterator
from typing import Any

from hermes_agent.config import Config, Constraint
from hermes_agent.config.document import Place
from hermes_agent.router.arguments import paths
from hermes_agent.router.policy.values import Violation
from hermes_agent.router.policy.values.choices import OneOf, Pattern
from hermes_agent.router.policy.values.folders import Under
from hermes_agent.router.policy.values.hosts import Hosts

Check = Callable[[object], None]

SLOW_CHECKS = 1000  # values of one argument under `under` or `sql`
SQL_CHARACTERS = 65_536  # of all of them together

_ABSENT = object()


class ArgumentConstraint:
    def __init__(self, path: str, settings: Constraint, config: Config, place: Place) -> None:
        """Raises ConfigError."""
        self.path, self.optional, self.settings = path, settings.optional, settings
        self.needs_text = bool(settings.model_fields_set & {"pattern", "hosts", "under", "sql"})
        self.slow = settings.under is not None or settings.sql is not None
        self._parses = settings.sql is not None
        self._parts = path.split(".")
        if not all(self._parts) or set(path) & set("[]*"):
            raise config.document.error(place, "must be a name, or names joined by dots. Lists need no mark.")
        self._checks: list[Check] = []
        makers: dict[str, Callable[[], Check]] = {
            "one_of": lambda: OneOf(settings.one_of or ()),
            "pattern": lambda: Pattern(settings.pattern or ""),
            "hosts": lambda: Hosts(settings.hosts or ()),
            "under": lambda: Under(settings.under or (), config.folder),
            "sql": lambda: _read_only_sql(settings),
        }
        for key, make in makers.items():
            try:
                self._checks += [make()] if key in settings.model_fields_set else []
            except ValueError as error:
                raise config.document.error((*place, key), f"{error}.") from None

    def __call__(self, arguments: dict[str, Any], declared: Collection[str]) -> None:
        """Raises Violation, with the place's name in front. `declared` are the schema's top-level names."""
        found = list(self._values(arguments, declared))
        if self.slow and len(found) > SLOW_CHECKS:
            raise Violation(f"`{self.path}` must hold at most {SLOW_CHECKS:,} values")
        if self._parses and len(found) > 1 and sum(len(str(value)) for _, value in found) > SQL_CHARACTERS:
            raise Violation(f"`{self.path}` must hold at most {SQL_CHARACTERS:,} characters of SQL in all")
        for place, value in found:
            try:
                if value is _ABSENT and not self.optional:
                    raise Violation("must be given, because policy constrains it")
                for check in () if value is _ABSENT else self._checks:
                    check(value)
            except Violation as violation:
                raise Violation(f"{paths.name(place)} {violation}") from None

    def _values(self, arguments: dict[str, Any], declared: Collection[str]) -> Iterator[tuple[paths.Path, Any]]:
        """An argument's own name may have a dot in it, so both readings are checked, and the declared one is needed."""
        if len(self._parts) == 1:
            yield from _reach(arguments, self._parts, ())
            return
        for parts, needed in ((self._parts, self.path not in declared), ([self.path], self.path in declared)):
            yield from (each for each in _reach(arguments, parts, ()) if needed or each[1] is not _ABSENT)


def _reach(value: Any, parts: list[str], place: paths.Path) -> Iterator[tuple[paths.Path, Any]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _reach(item, parts, (*place, index))
    elif value is None and (parts or isinstance(place[-1], str)):
        yield (*place, *parts), _ABSENT
    elif not parts:
        yield place, value
    elif not isinstance(value, dict):  # such as an object sent as text, which the tool might parse
        raise Violation(f"{paths.name(place)} must be an object")
    elif any(key != parts[0] and _loosely(key) == _loosely(parts[0]) for key in value):
        raise Violation(f"{paths.name((*place, parts[0]))} must be given under exactly that name, and once")
    else:
        yield from _reach(value.get(parts[0]), parts[1:], (*place, parts[0]))


def _loosely(key: str) -> str:
    """As the laxest JSON parsers compare keys: Go's ignores case, and C's stop at a NUL."""
    return key.partition("\0")[0].casefold()


def _read_only_sql(settings: Constraint) -> Check:
    from hermes_agent.router.policy.values.sql import ReadOnlySql  # slow to import, and often not needed

    return ReadOnlySql(settings.sql_functions)
