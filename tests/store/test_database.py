"""What both stores promise."""

import asyncio
import time

import pytest

from hermes_agent.store import Conflict, Statement, StoreError
from tests.support.stores import execute, opened

NOTES = ["CREATE TABLE notes (id BIGINT PRIMARY KEY, text TEXT NOT NULL DEFAULT '', amount DOUBLE PRECISION)"]


@pytest.fixture
async def database(project, either_store):
    async with opened(project, {"notes": [NOTES]}) as store:
        yield store.database


@pytest.fixture
async def replica(project, database):
    async with opened(project, {}) as store:
        yield store.database


def insert(*ids):
    return [Statement("INSERT INTO notes (id) VALUES (?)", [each]) for each in ids]


async def test_values_come_back_as_they_were_written(database, replica):
    rows = [(1, "", None), (2**63 - 1, "北京 🌧 'a' ? {now} $1 \\", 1766676723.123456)]
    await database.write([Statement("INSERT INTO notes VALUES (?, ?, ?)", row) for row in rows])
    assert await replica.read("SELECT * FROM notes ORDER BY id") == rows


async def test_a_statement_sees_those_before_it_and_returns_its_own_rows(database):
    changing = Statement("UPDATE notes SET text = ? WHERE id = ? RETURNING id, text", ["new", 2], required=True)
    results = await database.write([*insert(1, 2), changing, Statement("SELECT count(*) FROM notes")])
    assert results == [[], [], [(2, "new")], [(2,)]]


@pytest.mark.parametrize(
    ("last", "error"),
    [
        (Statement("INSERT INTO notes (id) VALUES (1)"), Conflict),
        (Statement("SELECT 1 FROM notes WHERE id = 9", required=True), Conflict),
        (Statement("INSERT INTO notes (id, text) VALUES (3, NULL)"), StoreError),
        (Statement("SELECT 1 FROM missing"), StoreError),
    ],
    ids=["taken key", "no row", "other constraint", "bad SQL"],
)
async def test_a_write_that_fails_is_undone_whole(database, last, error):
    await database.write(insert(1))
    with pytest.raises(error):
        await database.write([*insert(2), last])
    await database.write(insert(4))
    assert await database.read("SELECT id FROM notes ORDER BY id") == [(1,), (4,)]


async def test_a_failed_write_spares_those_made_at_the_same_time(database):
    writes = [insert(n, n if n == 20 else n + 100) for n in range(40)]
    results = await asyncio.gather(*map(database.write, writes), return_exceptions=True)
    assert {n: type(result) for n, result in enumerate(results) if result != [[], []]} == {20: Conflict}
    assert {row for (row,) in await database.read("SELECT id FROM notes")} == {
        n + offset for n in range(40) if n != 20 for offset in (0, 100)
    }


@pytest.mark.parametrize(
    "sql",
    [
        "INSERT INTO notes (id, text) VALUES (2, ?) RETURNING id",
        "UPDATE notes SET text = ? WHERE id = 1 AND text = '' RETURNING id",
    ],
    ids=["insert", "update"],
)
async def test_of_writers_that_race_exactly_one_wins(database, replica, sql):
    await database.write(insert(1))
    writes = [each.write([Statement(sql, [str(n)], required=True)]) for n, each in enumerate([database, replica] * 6)]
    results = await asyncio.gather(*writes, return_exceptions=True)
    (winner,) = [n for n, result in enumerate(results) if not isinstance(result, Conflict)]
    assert await database.read("SELECT text FROM notes WHERE text <> ''") == [(str(winner),)]


async def test_a_write_whose_caller_is_cancelled_is_whole_or_absent(database):
    for n in range(8):
        writing = asyncio.ensure_future(database.write(insert(n, n + 100)))
        await asyncio.sleep(n / 2000)
        writing.cancel()
        await asyncio.wait([writing])
    stored = {row for (row,) in await execute(database, "SELECT id FROM notes")}
    assert {n for n in stored if n < 100} == {n - 100 for n in stored if n >= 100}


async def test_the_clock_is_in_seconds_since_the_epoch(database):
    before = time.time()
    [(now,)] = await database.read("SELECT {now}")
    assert before - 1 < now < time.time() + 1


async def test_a_closed_store_says_so(project, either_store):
    async with opened(project, {}) as store:
        pass
    with pytest.raises(StoreError, match="closed"):
        await store.database.read("SELECT 1")
