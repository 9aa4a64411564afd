"""Queries of a SQLite file, each on a connection of its own that cannot write."""

import asyncio
import math
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from hermes_agent.toolservers.standard.rows import ONLY_SELECT, RESULT_BYTES, TOO_LARGE, Rows, too_slow
from hermes_tools import ToolError

_FETCHED_BYTES = 32 * RESULT_BYTES  # This bounds a row, which is fetched whole before its size can be checked.
_READING_PRAGMAS = ("table_info", "table_xinfo", "foreign_key_list", "index_list", "index_info", "data_version")
# A read-only connection would still run these. VACUUM INTO begins with an ATTACH.
_REFUSED = (sqlite3.SQLITE_ATTACH, sqlite3.SQLITE_DETACH, sqlite3.SQLITE_TRANSACTION, sqlite3.SQLITE_SAVEPOINT)


class Sqlite:
    dialect = "SQLite"
    tables = """
        SELECT name AS "table", (SELECT group_concat(trim(name || ' ' || type), ', ') FROM pragma_table_info(t.name))
            AS columns
        FROM sqlite_master t WHERE type IN ('table', 'view') AND substr(name, 1, 7) != 'sqlite_'
            AND instr(lower(name), lower(?)) ORDER BY name
    """

    def __init__(self, path: Path, seconds: float) -> None:
        self._path, self._seconds = path, seconds

    async def select(self, sql: str, max_rows: int, *arguments: str) -> Rows:
        return await asyncio.to_thread(self._select, sql, max_rows, arguments, time.monotonic() + self._seconds)

    def _select(self, sql: str, max_rows: int, arguments: tuple[str, ...], deadline: float) -> Rows:
        if not self._path.is_file():
            raise ToolError(f"There is no database file {self._path.name}.")
        try:
            with closing(
                sqlite3.connect(f"{self._path.as_uri()}?mode=ro", self._seconds, isolation_level=None, uri=True)
            ) as connection:
                connection.execute("PRAGMA query_only = ON")  # This also covers temporary tables.
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, RESULT_BYTES)
                connection.set_authorizer(_authorize)
                connection.set_progress_handler(lambda: time.monotonic() > deadline, 1000)
                connection.text_factory = lambda text: text.decode(errors="replace")
                share = _FETCHED_BYTES // _width(connection, sql, arguments)
                connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, min(share, RESULT_BYTES))
                cursor = connection.execute(sql, arguments)
                if not cursor.description:
                    raise ToolError(ONLY_SELECT)
                rows = Rows((column[0] for column in cursor.description), max_rows)
                for row in cursor:
                    if not rows.add([_plain(value) for value in row]):
                        break
                return rows
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", None)
            if code == sqlite3.SQLITE_INTERRUPT:
                raise too_slow(self._seconds) from None
            known = {
                sqlite3.SQLITE_AUTH: ONLY_SELECT,
                sqlite3.SQLITE_READONLY: ONLY_SELECT,
                sqlite3.SQLITE_TOOBIG: TOO_LARGE,
            }
            raise ToolError(known.get(code or 0, f"SQLite: {error}")) from None


def _width(connection: sqlite3.Connection, sql: str, arguments: tuple[str, ...]) -> int:
    """How many columns a statement gives, without running it."""
    with suppress(sqlite3.Error):  # Running it will say what is wrong.
        program = connection.execute(f"EXPLAIN {sql}", arguments)
        return max((int(count) for _, opcode, _, count, *_ in program if opcode == "ResultRow"), default=1)
    return 1


def _authorize(action: int, first: str | None, second: str | None, *_: str | None) -> int:
    refused = (
        action in _REFUSED
        or (action == sqlite3.SQLITE_PRAGMA and str(first).lower() not in _READING_PRAGMAS)
        or (action == sqlite3.SQLITE_FUNCTION and second in ("load_extension", "fts3_tokenizer"))
    )
    return sqlite3.SQLITE_DENY if refused else sqlite3.SQLITE_OK


def _plain(value: Any) -> Any:
    """The value for JSON. Bytes and infinities, which JSON lacks, are spelt as PostgreSQL spells them."""
    if isinstance(value, bytes):
        return f"\\x{value.hex()}"
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return value
