"""What a store of long-term facts must do. `memory.store` can name a class of your own."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

__all__ = ["Fact", "FactStore", "Purgeable"]


@dataclass(frozen=True, kw_only=True)
class Fact:
    """One remembered statement.

    Attributes:
        id: Hex digits, unique within the scope.
        scope: Hex digits that stand for a namespace and a user. No method may ever cross scopes.
        time: When it was last said, in seconds since the epoch, as is `expires`.
        model: The embedding model that made `vector`, a unit vector. Models may differ in their vectors' size.
    """

    id: str
    scope: str
    text: str
    time: float
    expires: float
    model: str
    vector: Sequence[float]


class FactStore(Protocol):
    """A store of facts, made once with no arguments. It returns no expired fact. Any exception counts as an outage."""

    async def put(self, facts: Sequence[Fact]) -> None:
        """Add one or more facts of one scope and model. Each replaces any that has its id."""

    async def nearest(self, scope: str, model: str, vector: Sequence[float], most: int) -> list[Fact]:
        """The `most` facts of this model that have the greatest dot product with the vector, in any order."""

    async def newest(self, scope: str, most: int, *, other_than: str = "") -> list[Fact]:
        """The `most` newest facts, newest first, less those whose model is `other_than`."""

    async def delete(self, scope: str, ids: Sequence[str] | None) -> int:
        """Delete these facts, or with None all of the scope. Returns how many there were."""

    async def delete_expired(self) -> None:
        """Delete the expired facts of every scope."""

    async def close(self) -> None: ...


@runtime_checkable
class Purgeable(Protocol):
    """What a FactStore may add, if a deleted fact stays in its files."""

    async def purge(self) -> None:
        """Take every deleted fact off the disk. It is called at the end of each erasure of a user."""
