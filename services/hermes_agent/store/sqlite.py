"""SQLite, off the event loop. Writes that wait together share one synced commit."""

import asyncio
import contextlib
import functools
import os
import queue
import re
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any, TypeVar

from hermes_agent.store import ids
from hermes_agent.store.amounts import EXACT, as_text
from hermes_agent.store.database import (
    FORMATS_TABLE,
    Conflict,
    Row,
    Statement,
    StoreError,
    Value,
    for_dialect,
    newer_format,
)
from hermes_wire.errors import SetupError

Result = TypeVar("Result")
Work = Callable[[sqlite3.Connection], Any]
Job = tuple[Work, "asyncio.Future[Any]"]

BUSY_SECONDS = 20  # Another process may hold the write lock for this long.
GATHER_SECONDS = 0.0015  # After a shared commit, a write waits for others, this long for each that was in it.
LONGEST_GATHER_SECONDS = 0.005
CHECKPOINT_MILLISECONDS = 500  # A checkpoint holds up writers while it waits for readers, so it soon gives up.


class Sqlite:
    def __init__(self, path: Path) -> None:
        """Blocks, so call it in a thread. Raises SetupError."""
        try:
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
        except FileExistsError:
            pass  # The file is not opened here, since closing any handle on it would drop this process's locks.
        except OSError as error:
            raise SetupError(f"Cannot make the store {path}: {error.strerror}.") from None
        if sqlite3.sqlite_version_info < (3, 35):
            raise SetupError(f"Hermes needs SQLite 3.35 or newer, and this Python has {sqlite3.sqlite_version}.")
        self.name, self._path = f"the store {path}", path
        self.write_failed = False
        try:
            self._writer = _Worker(path, _connect(path), transactional=True)
            self._reader = _Worker(path, _connect(path), transactional=False)
        except sqlite3.Error as error:
            raise SetupError(f"Cannot open the store {path}: {error}.") from None

    async def checkpoint(self) -> None:
        def truncate(connection: sqlite3.Connection) -> None:
            connection.execute(f"PRAGMA busy_timeout = {CHECKPOINT_MILLISECONDS}")
            try:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
            finally:
                connection.execute(f"PRAGMA busy_timeout = {BUSY_SECONDS * 1000}")

        await self._reader.submit(truncate)

    async def migrate(self, component: str, versions: Sequence[Sequence[str]]) -> None:
        def upgrade(connection: sqlite3.Connection) -> None:
            connection.execute(FORMATS_TABLE)
            row = connection.execute("SELECT version FROM formats WHERE component = ?", (component,)).fetchone()
            if (found := row[0] if row else 0) > len(versions):
                raise newer_format(self.name, component, found, len(versions))
            for number, statements in enumerate(versions[found:], found + 1):
                for statement in statements:
                    connection.execute(for_dialect(statement, "sqlite"))
                connection.execute("REPLACE INTO formats VALUES (?, ?)", (component, number))

        await self._writer.submit(upgrade)

    async def formats(self) -> dict[str, int]:
        exists = await self.read("SELECT 1 FROM sqlite_master WHERE name = 'formats'")
        return dict(await self.read("SELECT * FROM formats")) if exists else {}

    async def read(self, sql: str, *values: Value) -> list[Row]:
        return await self._reader.submit(lambda connection: connection.execute(_to_dialect(sql), values).fetchall())

    async def write(self, statements: Sequence[Statement]) -> list[list[Row]]:
        try:
            return await self._writer.submit(lambda connection: [_execute(connection, each) for each in statements])
        except StoreError:
            self.write_failed = True
            raise

    async def purge(self) -> None:
        try:
            is_busy = await asyncio.to_thread(_rewrite, self._path)
        except sqlite3.Error as error:
            raise StoreError(f"The store {self._path} cannot be rewritten without what is deleted: {error}.") from None
        if is_busy:
            raise StoreError(f"Another program is reading {self._path}, so its WAL still holds what is deleted.")

    async def close(self) -> None:
        await self._reader.close()
        await self._writer.close()


@functools.cache
def _to_dialect(sql: str) -> str:
    sql = for_dialect(sql, "sqlite")
    sql = re.sub(r"\{decimal: (\S+) ([+-]) (\S+)\}", r"exact_sum(\1, '\2', \3)", sql)
    sql = re.sub(r"\{decimal: (\S+) \+ (\S+) <= (\S+) \+ (\S+)\}", r"exact_at_most(\1, \2, \3, \4)", sql)
    return sql.replace("{now}", "((julianday('now') - 2440587.5) * 86400)").replace("{skip_locked}", "")


def _exact_sum(left: str, sign: str, right: str) -> str:
    return as_text((EXACT.add if sign == "+" else EXACT.subtract)(Decimal(left), Decimal(right)))


def _exact_at_most(*operands: str) -> bool:
    first, second, third, fourth = map(Decimal, operands)
    return EXACT.add(first, second) <= EXACT.add(third, fourth)


def _execute(connection: sqlite3.Connection, statement: Statement) -> list[Row]:
    try:
        rows = connection.execute(_to_dialect(statement.sql), statement.values).fetchall()
    except sqlite3.IntegrityError as error:
        if "UNIQUE" in str(error):
            raise Conflict from None
        raise
    if statement.required and not rows:
        raise Conflict(statement)
    return rows


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False)
    deadline = time.monotonic() + BUSY_SECONDS
    while True:  # A change of journal mode does not wait for another process that is making the same change.
        try:
            connection.execute("PRAGMA journal_mode = WAL").fetchall()
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA secure_delete = ON")
    connection.create_function("exact_sum", 3, _exact_sum, deterministic=True)
    connection.create_function("exact_at_most", 4, _exact_at_most, deterministic=True)
    connection.create_function("id_number", 1, ids.number, deterministic=True)
    connection.create_function("from_hex", 1, bytes.fromhex, deterministic=True)
    connection.create_function("to_hex", 2, lambda data, group: data.hex(" ", group), deterministic=True)
    return connection


def _rewrite(path: Path) -> bool:
    """Writes the file anew and empties its WAL. Returns whether a reader prevented the latter.

    `secure_delete` is not enough: it misses the copies that moving rows between pages leaves behind.
    """
    with contextlib.closing(_connect(path)) as connection:
        connection.execute("VACUUM")
        deadline = time.monotonic() + BUSY_SECONDS
        while (is_busy := connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]) and (
            time.monotonic() < deadline
        ):
            time.sleep(0.01)  # A checkpoint does not wait for another that is under way.
        return bool(is_busy)


class _Worker:
    """A thread with a connection. It takes every job that is waiting as one batch."""

    def __init__(self, path: Path, connection: sqlite3.Connection, *, transactional: bool) -> None:
        self._path, self._connection, self._transactional = path, connection, transactional
        self._jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._closed = False
        self._thread = threading.Thread(target=self._work, name="hermes-store", daemon=True)
        self._thread.start()

    def submit(self, work: Callable[[sqlite3.Connection], Result]) -> "asyncio.Future[Result]":
        if self._closed:
            raise StoreError(f"The store {self._path} is closed.")
        future: asyncio.Future[Result] = asyncio.get_running_loop().create_future()
        self._jobs.put((work, future))
        return future

    async def close(self) -> None:
        self._closed = True
        self._jobs.put(None)
        while self._thread.is_alive():  # A thread pool could not join it while the interpreter exits.
            await asyncio.sleep(0.001)

    def _work(self) -> None:
        count = 1
        while True:
            first = self._jobs.get()
            if self._transactional and (count > 1 or self._jobs.qsize()):
                time.sleep(min(GATHER_SECONDS * count, LONGEST_GATHER_SECONDS))
            taken = [first, *(self._jobs.get() for _ in range(self._jobs.qsize()))]
            count = len(taken)
            if batch := [job for job in taken if job]:
                results = self._run([work for work, _ in batch])
                futures = [future for _, future in batch]
                with contextlib.suppress(RuntimeError):  # The loop has closed, and nobody waits.
                    futures[0].get_loop().call_soon_threadsafe(_deliver, futures, results)
            if None in taken:
                self._connection.close()
                return

    def _run(self, batch: list[Work]) -> list[Any]:
        """Each job's result, or its exception."""
        try:
            with self._connection:
                if self._transactional:
                    self._connection.execute("BEGIN IMMEDIATE")
                return [work(self._connection) for work in batch]
        except Exception as error:
            busy = getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
            if len(batch) > 1 and not busy:  # One job's error must not fail the others.
                return [self._run([work])[0] for work in batch]
            if isinstance(error, sqlite3.Error):
                return [StoreError(f"The store {self._path} failed: {error}.") for _ in batch]
            return [error]


def _deliver(futures: "list[asyncio.Future[Any]]", results: list[Any]) -> None:
    for future, result in zip(futures, results, strict=True):
        if not future.done():
            future.set_exception(result) if isinstance(result, Exception) else future.set_result(result)
