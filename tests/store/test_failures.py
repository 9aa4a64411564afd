"""A full disk and a lost connection."""

import asyncio
import itertools
import traceback

import pytest

from hermes_agent.store import Statement, StoreError
from hermes_agent.store.postgres import Postgres
from hermes_wire.errors import SetupError
from tests.support.ports import free_address
from tests.support.stores import execute, opened
from tests.support.waiting import eventually_async

NOTES = {"notes": [["CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT)"]]}
PASSWORD = "hunter2-secret"


def note(database, number, text=""):
    return execute(database, "INSERT INTO notes VALUES (?, ?)", number, text)


async def stored(database):
    return {number for (number,) in await database.read("SELECT id FROM notes")}


def all_that_is_shown(error):
    return "".join(traceback.format_exception(error))


@pytest.fixture
async def remote(project, postgres):
    project.configure(store=postgres.new_database().replace("postgres@", f"postgres:{PASSWORD}@"))
    async with opened(project, NOTES) as store:
        yield store.database


async def test_a_full_disk_is_named_and_keeps_exactly_what_was_acknowledged(project):
    async with opened(project, NOTES) as store:
        database = store.database
        await execute(database, "PRAGMA max_page_count = 40")
        results = await asyncio.gather(*(note(database, n, "x" * 10_000) for n in range(40)), return_exceptions=True)
        acknowledged = {n for n, result in enumerate(results) if result == []}
        assert 0 < len(acknowledged) < 40
        assert {(type(result), str(result)) for result in results if result != []} == {
            (StoreError, f"The store {project.path / '.hermes' / 'hermes.db'} failed: database or disk is full.")
        }
        assert await stored(database) == acknowledged
        await execute(database, "PRAGMA max_page_count = 4000")
        await note(database, 99, "x" * 10_000)
    async with opened(project, NOTES) as store:
        assert await stored(store.database) == acknowledged | {99}
        assert await store.database.read("PRAGMA integrity_check") == [("ok",)]


async def test_a_connection_lost_in_a_write_undoes_it_and_the_next_write_reconnects(remote, postgres):
    await note(remote, 1)
    with pytest.raises(StoreError, match=rf"^The store at 127.0.0.1:{postgres.port}/test\d+ failed: \w") as caught:
        await remote.write(
            [Statement("INSERT INTO notes VALUES (2, '')"), Statement("SELECT pg_terminate_backend(pg_backend_pid())")]
        )
    assert PASSWORD not in all_that_is_shown(caught.value)
    await note(remote, 3)
    assert await stored(remote) == {1, 3}


async def test_a_server_that_crashes_loses_nothing_acknowledged_even_if_set_to_commit_lazily(project, postgres):
    url = postgres.new_database()
    postgres.psql(f"ALTER DATABASE {url.rpartition('/')[2]} SET synchronous_commit = off")
    project.configure(store=url.replace("postgres@", f"postgres:{PASSWORD}@"))
    acknowledged, numbers = set(), itertools.count()

    async def write_until_it_fails(database):
        while True:
            await note(database, number := next(numbers))
            acknowledged.add(number)

    async with opened(project, NOTES) as store:
        writers = asyncio.gather(*(write_until_it_fails(store.database) for _ in range(4)), return_exceptions=True)
        await eventually_async(lambda: len(acknowledged) > 50)
        try:
            await asyncio.to_thread(postgres.stop)
            errors = await writers
            with pytest.raises(StoreError) as while_away:
                await stored(store.database)
        finally:
            await asyncio.to_thread(postgres.start)
        for error in (*errors, while_away.value):
            assert isinstance(error, StoreError)
            assert str(error).startswith(f"The store at 127.0.0.1:{postgres.port}/")
            assert PASSWORD not in all_that_is_shown(error)
        assert await stored(store.database) >= acknowledged


async def test_a_server_that_does_not_answer_is_given_up_on(remote):
    with pytest.raises(StoreError, match="did not answer in time"):
        async with remote._connection(0.05) as connection:
            await connection.execute("SELECT pg_sleep(600)")
    assert await stored(remote) == set()


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("postgresql://postgres:{password}@{nowhere}/hermes", "Cannot open the store at 127.0.0.1"),
        ("postgresql://postgres@{nowhere}/hermes?password={password}", "Cannot open the store at 127.0.0.1"),
        ("postgresql://postgres:{password}@{server}/absent", '"absent" does not exist'),
        ("postgresql://127.0.0.1:{password}/x@{server}/hermes", "Percent-encode"),
        ("postgresql://postgres:x@{password}@{server}/hermes", "Percent-encode"),
    ],
)
async def test_a_store_that_cannot_be_opened_says_why_without_its_password(project, postgres, url, cause):
    project.configure(store=url.format(password=PASSWORD, nowhere=free_address(), server=f"127.0.0.1:{postgres.port}"))
    with pytest.raises(SetupError, match=cause) as caught:
        async with opened(project):
            pass
    assert PASSWORD not in all_that_is_shown(caught.value)


@pytest.mark.parametrize("sign", "/?#@")
def test_no_part_of_a_password_with_a_bare_sign_gets_into_the_name(sign):
    name = Postgres(f"postgresql://hermes:2718{sign}secret@127.0.0.1/hermes").name
    assert "2718" not in name and "secret" not in name


async def test_both_sides_of_a_deadlock_are_written_once(project, postgres):
    project.configure(store=postgres.new_database() + "?deadlock_timeout=20ms")
    async with opened(project, NOTES) as store:
        database, adding = store.database, "UPDATE notes SET text = text || 'x' WHERE id = ?"
        await asyncio.gather(note(database, 1), note(database, 2))
        await asyncio.gather(
            *(
                database.write(
                    [Statement(adding, [one]), Statement("SELECT pg_sleep(0.1)"), Statement(adding, [other])]
                )
                for one, other in ((1, 2), (2, 1))
            )
        )
        assert await database.read("SELECT text FROM notes") == [("xx",), ("xx",)]


async def test_a_read_only_server_is_refused(project, postgres):
    project.configure(store=postgres.new_database() + "?default_transaction_read_only=on")
    with pytest.raises(SetupError, match=r"it is read-only\. Name the primary"):
        async with opened(project):
            pass


async def test_of_several_hosts_one_that_answers_is_used(project, postgres):
    project.configure(store=postgres.new_database().replace("@", f"@{free_address()},"))
    async with opened(project, NOTES) as store:
        await note(store.database, 1)
        assert await stored(store.database) == {1}
