import asyncio
import stat

import pytest

from hermes_agent.store import Sqlite, Statement, StoreError
from hermes_tools._wire.errors import SetupError

FIRST = ["CREATE TABLE notes (id INTEGER PRIMARY KEY)"]
SECOND = ["ALTER TABLE notes ADD COLUMN text TEXT NOT NULL DEFAULT 'none'"]


@pytest.fixture
async def database(tmp_path):
    opened = Sqlite(tmp_path / "store.db")
    await opened.migrate("notes", [FIRST])
    yield opened
    await opened.close()


def insert(*ids):
    return [Statement("INSERT INTO notes (id) VALUES (?)", [each]) for each in ids]


async def test_a_failed_write_changes_nothing_and_spares_those_committed_with_it(database):
    writes = [insert(n, n if n == 20 else n + 100) for n in range(40)]
    results = await asyncio.gather(*map(database.write, writes), return_exceptions=True)
    assert [n for n, result in enumerate(results) if isinstance(result, StoreError)] == [20]
    assert await database.read("SELECT count(*), sum(id = 20) FROM notes") == [(78, 0)]


async def test_an_older_store_is_migrated_and_a_newer_one_is_refused(database):
    await database.write(insert(1))
    await database.migrate("notes", [FIRST, SECOND])
    with pytest.raises(SetupError, match="in format 2, and this Hermes knows formats up to 1"):
        await database.migrate("notes", [FIRST])
    assert await database.read("SELECT * FROM notes") == [(1, "none")]


async def test_several_may_open_a_new_store_at_once(tmp_path):
    async def use(number):
        database = await asyncio.to_thread(Sqlite, tmp_path / "shared.db")
        await database.migrate("notes", [FIRST, SECOND])
        await database.write(insert(number))
        rows = await database.read("SELECT id FROM notes")
        await database.close()
        return len(rows)

    assert max(await asyncio.gather(*map(use, range(6)))) == 6
    assert stat.S_IMODE((tmp_path / "shared.db").stat().st_mode) == 0o600


def test_a_file_that_is_no_store_is_named_and_left_alone(tmp_path):
    (path := tmp_path / "store.db").write_text("my notes\n" * 100)
    with pytest.raises(SetupError, match=r"store\.db: file is not a database"):
        Sqlite(path)
    assert path.read_text() == "my notes\n" * 100
