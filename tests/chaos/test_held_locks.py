"""A link that never comes back, where a trial's faults all end: what was locked through it must come free."""

import asyncio

import asyncpg
import pytest

from hermes_agent.store import Statement, StoreError
from hermes_agent.store.postgres import Postgres
from tests.chaos.proxy import Proxy
from tests.support.servers import unavailable
from tests.support.waiting import WAIT_SECONDS, eventually_async


async def test_a_replica_cut_off_while_it_migrates_does_not_keep_others_from_starting(postgres):
    url, direct = postgres.new_database(), f"127.0.0.1:{postgres.port}"
    async with Proxy([direct]) as proxy:
        first, second = Postgres(url.replace(direct, proxy.address)), Postgres(url)
        await first.connect()
        await second.connect()
        migrating = asyncio.create_task(first.migrate("slow", [["SELECT pg_sleep(0.01)"] * 3000]))
        await eventually_async(lambda: postgres.psql("SELECT 1 FROM pg_locks WHERE locktype = 'advisory'", url))
        stalling = asyncio.create_task(proxy.stall(3600))
        try:
            await asyncio.wait_for(second.migrate("quick", [["SELECT 1"]]), WAIT_SECONDS)
        finally:
            stalling.cancel()
            await proxy.cut(0)
            with pytest.raises(StoreError):
                await migrating
            await first.close()
            await second.close()


async def test_a_row_comes_free_if_its_writer_is_cut_off_between_preparing_a_statement_and_running_it(postgres):
    if int(postgres.psql("SHOW server_version_num")) < 170000:
        unavailable("only PostgreSQL 17 and newer can end such a transaction; .ci/run installs one")
    url, direct = postgres.new_database(), f"127.0.0.1:{postgres.port}"
    postgres.psql("CREATE TABLE leases AS SELECT 1 AS epoch; CREATE TABLE gate ()", url)
    async with Proxy([direct]) as proxy:
        store, other = Postgres(url.replace(direct, proxy.address)), await asyncpg.connect(url)
        await store.connect()
        await other.execute("BEGIN; LOCK gate")  # preparing the second statement waits for this
        statements = [Statement("UPDATE leases SET epoch = 2"), Statement("SELECT 1 FROM gate")]
        writing = asyncio.create_task(store.write(statements))
        await eventually_async(lambda: postgres.psql("SELECT 1 FROM pg_locks WHERE NOT granted", url))
        stalling = asyncio.create_task(proxy.stall(3600))
        try:
            await other.execute("COMMIT")
            await eventually_async(lambda: other.fetch("SELECT 1 FROM leases FOR UPDATE SKIP LOCKED"), "the row")
        finally:
            stalling.cancel()
            await proxy.cut(0)
            with pytest.raises(StoreError):
                await writing
            await store.close()
            await other.close()
