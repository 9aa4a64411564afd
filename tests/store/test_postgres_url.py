"""The URLs that psql takes, and hosts that do not answer."""

import asyncio
import os
import socket

import pytest

from hermes_agent.store import StoreError, postgres_url
from hermes_agent.store.postgres import Postgres
from hermes_agent.store.postgres_connector import Connector
from hermes_agent.store.postgres_url import BadUrl, Host
from hermes_wire.errors import SetupError
from tests.support.credentials import Authority
from tests.support.ports import free_address
from tests.support.servers import unavailable

HARMLESS = (
    "connect_timeout=10&channel_binding=prefer&gssencmode=disable&keepalives=1&keepalives_idle=30&keepalives_count=3"
    "&keepalives_interval=5&tcp_user_timeout=9000&client_encoding=auto&sslcompression=0&sslsni=1&sslcertmode=allow"
    "&gssdelegation=0&load_balance_hosts=random&target_session_attrs=any&replication=false&requiressl=0&sslcrl=&"
)


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in [name for name in os.environ if name.startswith("PG")]:
        monkeypatch.delenv(name)


@pytest.fixture
def silent():
    """Makes addresses that accept a connection and never answer."""
    listeners = []

    def address():
        listeners.append(listener := socket.create_server(("127.0.0.1", 0)))
        return f"127.0.0.1:{listener.getsockname()[1]}"

    yield address
    for listener in listeners:
        listener.close()


async def ask(url, sql):
    connection = await Connector(url).connect()
    try:
        return await connection.fetchval(sql)
    finally:
        await connection.close()


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://postgres@127.0.0.1:{port}/postgres?" + HARMLESS,
        "postgres://postgres:a#b?c[d@127.0.0.1:{port}?application_name=a+b%20c&fallback_application_name=other",
        "postgresql://nobody@127.0.0.1:1/absent?user=postgres&port={port}&dbname=template1",
        "postgresql://postgres@/postgres?host=127.0.0.1,127.0.0.1&port={closed},{port}",
        "postgresql://postgres@localhost:{port}/postgres?hostaddr=127.0.0.1&options=-c%20work_mem%3D7MB",
        "postgresql://postgres@127.0.0.1:{port}/postgres?target_session_attrs=prefer-standby",
        "postgresql://postgres@127.0.0.1:{port}/postgres?sslcert=absent&sslkey=absent&sslrootcert=absent",
        "postgresql:///template1?service=shop",
    ],
)
async def test_a_url_leads_to_the_session_that_psql_gets(postgres, monkeypatch, tmp_path, url):
    if HARMLESS in url and int(postgres.psql("SHOW server_version_num")) < 160000:
        unavailable("only the psql of PostgreSQL 16 and newer knows all of these parameters; .ci/run installs one")
    service = f"[shop]\nhost=127.0.0.1\nport={postgres.port}\nuser=postgres\ndbname=absent\napplication_name=100%\n"
    (tmp_path / "services").write_text(service)
    url = url.format(port=postgres.port, closed=free_address().rpartition(":")[2])
    sql = """SELECT concat_ws(' ', user, current_database(), current_setting('work_mem'),
        nullif(nullif(current_setting('application_name'), 'psql'), ''))"""
    monkeypatch.setenv("PGSERVICEFILE", str(tmp_path / "services"))
    assert await ask(url, sql) == postgres.psql(sql, url)


def test_hosts_may_be_sockets_and_ipv6_addresses_with_ports_of_their_own():
    found = postgres_url.parse("postgresql://[::1]:5,%2Frun%2Fdb,db:7/shop")
    assert found.hosts == (Host("::1", 5), Host("/run/db", None), Host("db", 7))


@pytest.mark.parametrize(
    "query",
    [
        "channel_binding=require",
        "gssencmode=require",
        "require_auth=scram-sha-256",
        "requirepeer=postgres",
        "sslcrldir=crls",
        "sslcertmode=require",
        "sslcertmode=disable&sslcert=me.pem",
        "sslrootcert=absent&sslmode=require",
        "sslcrl=absent&sslmode=require",
        "sslkey=absent&sslcert=/dev/null",
        "min_protocol_version=3.2",
        "replication=database",
        "hostaddr=127.0.0.1&sslmode=verify-full",
        "sslrootcert=system&sslmode=require",
        "connect_timeout=soon",
        "port=1,2",
        "service=absent",
        "sslmode=always",
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(query):
    url = f"postgresql://me:hunter2-secret@localhost:{free_address().rpartition(':')[2]}/shop?{query}"
    with pytest.raises(SetupError, match=f"`{query.partition('=')[0]}") as caught:
        await Postgres(url).connect()
    assert "hunter2" not in str(caught.value)


def test_a_demand_counts_in_the_environment_and_in_a_service(monkeypatch, tmp_path):
    (tmp_path / ".pg_service.conf").write_text("[shop]\ngssencmode=require\n")
    with pytest.raises(BadUrl, match="`gssencmode`"):
        postgres_url.parse("postgresql://?service=shop")
    monkeypatch.setenv("PGCHANNELBINDING", "require")
    with pytest.raises(BadUrl, match="PGCHANNELBINDING"):
        postgres_url.parse("postgresql://db/shop")
    assert postgres_url.parse("postgresql://db/shop?channel_binding=prefer").parameters == {"dbname": "shop"}


@pytest.mark.parametrize("query", ["sslmode=require", "ssl=true", "requiressl=1", "sslrootcert=system"])
async def test_each_way_of_demanding_tls_refuses_a_server_without_it(postgres, monkeypatch, tmp_path, query):
    monkeypatch.setenv("SSL_CERT_FILE", str(Authority(tmp_path).ca))
    with pytest.raises(ConnectionError, match="rejected SSL"):
        await ask(f"postgresql://postgres@127.0.0.1:{postgres.port}/postgres?{query}", "SELECT 1")


async def test_silent_hosts_hide_no_other_even_when_the_pool_reconnects(postgres, silent, monkeypatch):
    monkeypatch.setattr("hermes_agent.store.postgres_connector.SILENT_SECONDS", 0)
    store = Postgres(postgres.new_database().replace("@", f"@{silent()},") + "?connect_timeout=2")
    await store.connect()
    try:
        with pytest.raises(StoreError):
            await store.read("SELECT pg_terminate_backend(pg_backend_pid())")
        async with store._connection(1.5) as connection:  # less than the silent host takes
            assert await connection.fetchval("SELECT 1") == 1
    finally:
        await store.close()


async def test_a_host_that_was_silent_is_tried_last(postgres):
    callers = []
    async with await asyncio.start_server(lambda _, writer: callers.append(writer), "127.0.0.1", 0) as server:
        first = f"127.0.0.1:{server.sockets[0].getsockname()[1]}"
        connector = Connector(postgres.new_database().replace("@", f"@{first},"), within=4)
        for _ in range(2):
            await (await connector.connect()).close()
        for writer in callers:
            writer.close()
    assert len(callers) == 1


async def test_where_no_host_suits_each_has_its_cause(postgres, silent):
    url = postgres.new_database().replace("@", f"@{silent()},{free_address()},")
    with pytest.raises(
        SetupError, match=r"Host 1: it did not answer.*Host 2: ConnectionRefused.*Host 3: it is the wrong"
    ):
        await Postgres(f"{url}?connect_timeout=2&default_transaction_read_only=on").connect()
