"""The bytes that the services store for a typical run: `python -m benchmarks.stored_bytes [--against COMMIT]`."""

import argparse
import asyncio
import random
import secrets
import sqlite3
import subprocess
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from benchmarks import report, support_desk
from benchmarks.processes import ROOT, BenchmarkError, Processes, conduct, free_ports
from benchmarks.systems import BIN
from hermes_agent import Client, HermesError
from hermes_agent.testing import ScriptedModel, call

USERS = 20
SETTLE_SECONDS = 7  # The services' batches are written by then.
SOURCES = ("services", "tool_sdk/python")
TOOLS = '''
from hermes_tools import tool


@tool(effect="read")
def look(order: str) -> dict:
    """Look up an order."""
    return {"order": order, "state": "delivered", "total": 42.5, "notes": "n" * 130}


@tool
def refund(order: str, amount: float, reason: str) -> dict:
    """Pay money back."""
    return {"order": order, "refunded": amount}
'''


def make_runs(folder: Path, code: Path, store: str | None, count: int) -> None:
    """With the services of the source in `code`. Each run reads twice, writes once and answers."""
    ports = free_ports(["tools", "executor", "router", "decision"])
    services = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    config = {"discovery": {"static": [services.pop("tools")]}, "services": services}
    (folder / "tools").mkdir(parents=True)
    (folder / "tools" / "shop.py").write_text(TOOLS)
    (folder / "config.yaml").write_text(yaml.safe_dump(config | ({"store": store} if store else {})))
    chance, path = random.Random(1), ":".join(str(code / source) for source in SOURCES)
    with ScriptedModel() as model, Processes(folder, model.env | {"PYTHONPATH": path}) as processes:
        for name, port in ports.items():
            command = ("tools", "serve") if name == "tools" else ("service", name)
            processes.start_server(name, port, BIN / "hermes", *command, "--listen", f"127.0.0.1:{port}")
        with Client(services["decision"]) as client:
            _wait_for_tools(client)
            for number in range(count):
                order, answer = f"A-{10_000 + number}", support_desk.text(chance, support_desk.ANSWER_WORDS)
                refund = call("refund", order=order, amount=42.5, reason="It arrived broken.")
                model.script(call("look", order=order), call("look", order=f"{order}b"), refund, answer)
                task = f"{order} {support_desk.text(chance, support_desk.TASK_WORDS)}"
                run = client.run(task, user=f"user{number % USERS}")
                if [made.status for made in run.calls] != ["ok"] * 3:
                    raise BenchmarkError(f"a run did not succeed: {run}")
        time.sleep(SETTLE_SECONDS)


def _wait_for_tools(client: Client) -> None:
    for _ in range(600):
        with suppress(HermesError):
            if client.list_tools():
                return
        time.sleep(0.1)


def sqlite_bytes(file: Path) -> Counter[str]:
    """By table, with its indexes. Free pages, and the one page that each begins with, are left out."""
    sql = """SELECT CASE WHEN tbl_name LIKE 'run_search%' THEN 'run_search' ELSE tbl_name END, sum(pgsize) - max(pgsize)
        FROM dbstat JOIN sqlite_schema USING (name) GROUP BY name"""
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("VACUUM")
        return sum((Counter({table: size}) for table, size in connection.execute(sql)), Counter())


def postgres_bytes(url: str) -> Counter[str]:
    """The same, without dead rows. Each index begins with up to two pages."""
    _on_postgres(url, "VACUUM FULL " + ", ".join(name for (name,) in _on_postgres(url, _OWN_TABLES)))
    sql = f"""SELECT name, pg_total_relation_size(name::regclass)
        - 8192 * (2 + 2 * (SELECT count(*) FROM pg_index WHERE indrelid = name::regclass))
        FROM ({_OWN_TABLES}) AS own"""
    return +Counter(dict(_on_postgres(url, sql)))


_OWN_TABLES = "SELECT tablename::text AS name FROM pg_tables WHERE schemaname = current_schema()"


def _on_postgres(url: str, sql: str) -> list[Any]:
    import asyncpg

    async def fetch() -> list[Any]:
        connection = await asyncpg.connect(url)
        try:
            return [tuple(row) for row in await connection.fetch(sql)]
        finally:
            await connection.close()

    return asyncio.run(fetch())


@contextmanager
def _schema(url: str) -> Iterator[str]:
    name = f"hermes_bench_{secrets.token_hex(4)}"
    _on_postgres(url, f"CREATE SCHEMA {name}")
    try:
        yield f"{url}{'&' if '?' in url else '?'}search_path={name}"
    finally:
        _on_postgres(url, f"DROP SCHEMA {name} CASCADE")


def measure(code: Path, url: str | None, count: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        if not url:
            make_runs(Path(folder), code, None, count)
            return sqlite_bytes(Path(folder, ".hermes", "hermes.db"))
        with _schema(url) as store:
            make_runs(Path(folder), code, store, count)
            return postgres_bytes(store)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stored_bytes", description=__doc__)
    parser.add_argument("--store", metavar="URL", help="measure this PostgreSQL, in schemas of its own, and not SQLite")
    parser.add_argument("--against", metavar="COMMIT", help="also measure the services of this commit")
    parser.add_argument("--runs", type=int, default=1000)
    given = parser.parse_args()
    sizes = {}
    if given.against:
        with tempfile.TemporaryDirectory() as earlier:
            archive = subprocess.check_output(["git", "-C", ROOT, "archive", given.against, *SOURCES])
            subprocess.run(["tar", "-x", "-C", earlier], input=archive, check=True)
            sizes[given.against] = measure(Path(earlier), given.store, given.runs)
    sizes["now"] = measure(ROOT, given.store, given.runs)
    tables = [table for table, size in sum(sizes.values(), Counter()).most_common() if size >= given.runs]
    rows = [[table, *(f"{each[table] / given.runs:,.0f}" for each in sizes.values())] for table in tables]
    totals = [each.total() / given.runs for each in sizes.values()]
    print(report.table([["bytes a run", *sizes], *rows, ["all", *(f"{total:,.0f}" for total in totals)]]))
    if given.against:
        print(f"\n{totals[1] / totals[0] - 1:+.1%} against {given.against}")


if __name__ == "__main__":
    conduct(main)
