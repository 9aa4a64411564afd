"""What the services ask of a database."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

Row = tuple[Any, ...]
Value = str | int | float | None


class StoreError(Exception):
    """The store did not do what was asked. The message names the store and the cause."""


class Statement(NamedTuple):
    """SQL with a `?` for each value."""

    sql: str
    values: Sequence[Value] = ()


class Database(Protocol):
    async def migrate(self, component: str, versions: Sequence[Sequence[str]]) -> None:
        """Bring a component's tables to the last version. Raises SetupError for a store from a newer release."""

    async def read(self, sql: str, *values: Value) -> list[Row]: ...

    async def write(self, statements: Sequence[Statement]) -> None:
        """All or nothing, and on disk when this returns."""

    async def close(self) -> None: ...
