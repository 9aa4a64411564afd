"""What the services ask of a database.

SQL is what SQLite and PostgreSQL share, with `?` for each value, `{now}` for the database's own clock in seconds since
the epoch, and `{skip_locked}` at the end of a SELECT that picks rows to claim.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

from hermes_wire.errors import SetupError

Row = tuple[Any, ...]
Value = str | int | float | None


class StoreError(Exception):
    """The store did not answer, or failed. A write may still have been committed. The message names the cause."""


class Conflict(Exception):
    """Another writer came first: a key was taken, or a required statement found no row. Nothing was written."""


class Statement(NamedTuple):
    """If it is `required` and returns no row, the whole write is undone."""

    sql: str
    values: Sequence[Value] = ()
    required: bool = False


class Database(Protocol):
    name: str

    async def migrate(self, component: str, versions: Sequence[Sequence[str]]) -> None:
        """Bring a component's tables to the last version. Raises SetupError for a store from a newer release."""

    async def read(self, sql: str, *values: Value) -> list[Row]: ...

    async def write(self, statements: Sequence[Statement]) -> list[list[Row]]:
        """All or nothing, and on disk when this returns each statement's rows. Each sees what others had committed."""

    async def close(self) -> None: ...


def newer_format(store: str, component: str, found: int, known: int) -> SetupError:
    return SetupError(
        f"{store[0].upper()}{store[1:]} holds {component} in format {found}, "
        f"and this Hermes knows formats up to {known}. Upgrade Hermes; the store is unchanged."
    )
