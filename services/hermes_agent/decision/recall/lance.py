"""A FactStore in a LanceDB folder. Each table holds vectors of one size, and its name has the format and the size."""

import asyncio
import dataclasses
import fcntl
import os
import re
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import Any

import lancedb
import pyarrow

from hermes_agent.facts import Fact
from hermes_agent.store.database import newer_format

FORMAT = 1
MAX_FRAGMENTS = 30  # Each write makes a fragment, and each fragment slows a search.

_TABLE = re.compile(r"facts_v([0-9]+)_([0-9]+)")
_FIELDS = [field.name for field in dataclasses.fields(Fact)]


async def connect(folder: Path) -> "LanceFacts":
    """Opens the folder. Other processes may write to it too, so every read looks for their changes."""
    return LanceFacts(await lancedb.connect_async(folder, read_consistency_interval=timedelta(0)), folder)


class LanceFacts:
    def __init__(self, connection: Any, folder: Path) -> None:
        self._connection, self._folder = connection, folder
        self._open: dict[int, Any] = {}
        self._lock = asyncio.Lock()

    async def put(self, facts: Sequence[Fact]) -> None:
        async with self._writing():
            size, tables = len(facts[0].vector), await self._tables()
            table = tables.get(size) or await self._create(size)
            rows = pyarrow.Table.from_pylist([vars(fact) for fact in facts], await table.schema())
            upsert = table.merge_insert(["scope", "id"]).when_matched_update_all().when_not_matched_insert_all()
            await upsert.execute(rows)
            for other in (tables[other] for other in tables if other != size):
                await other.delete(_with_ids(facts[0].scope, [fact.id for fact in facts]))
            if (await table.stats())["fragment_stats"]["num_fragments"] > MAX_FRAGMENTS:
                with suppress(RuntimeError):  # Another process is optimizing. The facts are stored already.
                    await table.optimize(cleanup_older_than=timedelta(minutes=10))

    async def nearest(self, scope: str, model: str, vector: Sequence[float], most: int) -> list[Fact]:
        if (table := (await self._tables()).get(len(vector))) is None:
            return []
        search = table.query().nearest_to(vector).distance_type("dot")
        return _facts(await search.where(f"{_unexpired(scope)} AND model = {_quoted(model)}").limit(most).to_list())

    async def newest(self, scope: str, most: int, *, other_than: str = "") -> list[Fact]:
        found: list[Fact] = []
        for table in (await self._tables()).values():
            wanted = table.query().where(f"{_unexpired(scope)} AND model <> {_quoted(other_than)}")
            times = await wanted.select(["id", "time"]).to_arrow()
            if ids := times.sort_by([("time", "descending")])["id"][:most].to_pylist():
                found += _facts(await table.query().where(_with_ids(scope, ids)).to_list())
        return sorted(found, key=lambda fact: -fact.time)[:most]

    async def delete(self, scope: str, ids: Sequence[str] | None) -> int:
        return await self._delete(f"scope = {_quoted(scope)}" if ids is None else _with_ids(scope, ids))

    async def delete_expired(self) -> None:
        await self._delete(f"expires <= {time.time()}")

    async def purge(self) -> None:
        """A deletion only marks a row, and compaction skips a file with few marks. So every row is written anew."""
        async with self._writing(alone=True):
            for table in (await self._tables()).values():
                await table.update(updates_sql={"expires": "expires"})
                await asyncio.sleep(0.002)  # Every earlier version is now old enough.
                await table.optimize(cleanup_older_than=timedelta(milliseconds=1), delete_unverified=True)

    async def close(self) -> None:
        self._connection.close()

    @asynccontextmanager
    async def _writing(self, *, alone: bool = False) -> AsyncIterator[None]:
        """Processes write side by side, except with one that is `alone`, which would delete their unfinished files."""
        async with self._lock:
            self._folder.mkdir(parents=True, exist_ok=True)
            handle = os.open(self._folder, os.O_RDONLY)
            try:
                while not _try_lock(handle, fcntl.LOCK_EX if alone else fcntl.LOCK_SH):
                    await asyncio.sleep(0.02)
                yield
            finally:
                os.close(handle)

    async def _delete(self, where: str) -> int:
        deleted = 0
        async with self._writing():
            for table in (await self._tables()).values():
                if found := await table.query().where(where).select(["id"]).to_arrow():
                    await table.delete(where)
                    deleted += len(found["id"].unique())
        return deleted

    async def _tables(self) -> dict[int, Any]:
        for name in filter(None, map(_TABLE.fullmatch, (await self._connection.list_tables()).tables)):
            if int(name[1]) > FORMAT:
                raise newer_format("the memory folder", "facts", int(name[1]), FORMAT)
            if int(name[2]) not in self._open:
                self._open[int(name[2])] = await self._connection.open_table(name[0])
        return dict(self._open)

    async def _create(self, size: int) -> Any:
        seconds, vector = pyarrow.float64(), pyarrow.list_(pyarrow.float32(), size)
        types = {"time": seconds, "expires": seconds, "vector": vector}
        schema = pyarrow.schema([(name, types.get(name, pyarrow.string())) for name in _FIELDS])
        return await self._connection.create_table(f"facts_v{FORMAT}_{size}", schema=schema, exist_ok=True)


def _try_lock(handle: int, mode: int) -> bool:
    try:
        fcntl.flock(handle, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _unexpired(scope: str) -> str:
    return f"scope = {_quoted(scope)} AND expires > {time.time()}"


def _with_ids(scope: str, ids: Sequence[str]) -> str:
    return f"scope = {_quoted(scope)} AND id IN ({', '.join(map(_quoted, ids or ['']))})"


def _facts(rows: list[dict[str, Any]]) -> list[Fact]:
    return [Fact(**{name: row[name] for name in _FIELDS}) for row in rows]
