"""The store's cost for short and long runs, and with few and many: `python -m benchmarks.store_scale [--store URL]`."""

import argparse
import asyncio
import secrets
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from pathlib import Path

import yaml

from benchmarks import report
from benchmarks.processes import BenchmarkError
from hermes_agent.config import Config
from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.waits.approval import ApprovalAsked
from hermes_agent.decision.runs.journal import Journal
from hermes_agent.decision.runs.store import codec, commits, retention, tables
from hermes_agent.decision.runs.store.leases import Lease, Leases
from hermes_agent.decision.runs.store.search.query import RunFilter, find
from hermes_agent.decision.runs.store.steplog import StepLog, Visibility
from hermes_agent.decision.runs.store.waits import Waits
from hermes_agent.store import Database, Sqlite, Statement, concealed, open_store
from hermes_agent.store.ids import new_id

STEPS = (10, 1000)
STEP_ROUNDS = 3  # each stores as many steps as the longest run has
RUNS = (1000, 100_000)
RUN_ROUNDS = 200
FILLED_AT_ONCE = 1000
OPEN_RUNS = 20  # of each kind: paused, and due
PAGE = 50
DAY = 86400

Figures = dict[str, list[float]]


@asynccontextmanager
async def scratch_store(url: str | None) -> AsyncIterator[Database]:
    """An empty one. On PostgreSQL it is a schema of its own, which is dropped afterwards."""
    async with AsyncExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        if url:
            import asyncpg

            connection, schema = await asyncpg.connect(url), f"hermes_bench_{secrets.token_hex(4)}"
            stack.push_async_callback(connection.close)
            await connection.execute(f"CREATE SCHEMA {schema}")
            stack.push_async_callback(connection.execute, f"DROP SCHEMA {schema} CASCADE")
            settings = {"store": f"{url}{'&' if '?' in url else '?'}search_path={schema}"}
            (folder / "config.yaml").write_text(yaml.safe_dump(settings))
        yield (
            await stack.enter_async_context(
                open_store(Config(folder), {"runs": tables.FORMATS, "concealed": concealed.FORMATS})
            )
        ).database


async def stored_bytes(database: Database) -> int:
    """Tables and indexes, without the write-ahead log."""
    if isinstance(database, Sqlite):
        sql = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    else:
        sql = """SELECT sum(pg_total_relation_size(oid)) FROM pg_class
            WHERE relkind = 'r' AND relnamespace = current_schema()::regnamespace"""
    return int((await database.read(sql))[0][0])


async def store_run(database: Database, length: int) -> AsyncIterator[None]:
    """With the driver's commits. Yields after each step: the model's reply, the attempt at its call, and the result."""
    started = steps.Started(input="Look up each order.", agent=steps.AgentSpec(name="default"), user="ana")
    journal = Journal(database, Lease(new_id()), [steps.Entry(1, time.time(), 0, started)], 0)
    await journal.create([commits.creation(journal.state, Leases(database, DAY), commits.RequestKey())])
    journal.append(steps.Prepared(tools_digest="0" * 64))
    for number in range(length):
        await journal.commit()
        arguments = f'{{"order":{number}}}'
        journal.append(steps.Replied(calls=(steps.ToolCall(tool="look", arguments=arguments, effect="read"),)))
        place = {"reply_seq": journal.state.seq, "position": 0}
        journal.append(steps.Attempted(**place, attempt=new_id()))
        await journal.commit()
        result = f'"{secrets.token_hex(100)}"'
        journal.append(steps.Observed(**place, status="ok", arguments_json=arguments, result_json=result))
        yield
    journal.append(steps.Ended(state="succeeded", answer="Done."))
    await journal.commit(release=True)


async def store_steps(database: Database, length: int) -> AsyncIterator[None]:
    """One round, in runs of this length."""
    for _ in range(STEPS[-1] // length):
        async for _ in store_run(database, length):
            yield


async def measure_steps(databases: Sequence[Database]) -> list[Figures]:
    """The two lengths take turns step by step, so that other load on the machine falls on both alike."""
    figures: list[Figures] = [defaultdict(list) for _ in STEPS]
    for _ in range(STEP_ROUNDS):
        sizes, seconds = [await stored_bytes(database) for database in databases], [0.0] * len(STEPS)
        writers = [store_steps(*each) for each in zip(databases, STEPS, strict=True)]
        for _ in range(STEPS[-1] + 1):  # the last turn ends the last run
            for side, writer in enumerate(writers):
                began = time.perf_counter()
                await anext(writer, None)
                seconds[side] += time.perf_counter() - began
        for database, size, spent, found in zip(databases, sizes, seconds, figures, strict=True):
            found["store ms per step"].append(spent * 1000 / STEPS[-1])
            found["stored bytes per step"].append((await stored_bytes(database) - size) / STEPS[-1])
    return figures


async def fill(database: Database, count: int) -> None:
    """Runs of ten users that ended an hour ago, each with one step. A few are made paused, and a few due."""
    for first in range(0, count, FILLED_AT_ONCE):
        adding = f"""WITH RECURSIVE numbers (n) AS
            (SELECT {first} UNION ALL SELECT n + 1 FROM numbers WHERE n < {first + FILLED_AT_ONCE - 1})
            INSERT INTO runs (run_id, owner, actor, session, agent, program, input, trace_id, start_time,
                request_digest, state, seq, answer, end_time, holder)
            SELECT '0000000000000000' || (1000000000 + n), 'user' || (n % 10), '', '', 'default', '',
                'Look up each order.', '', 0, '', 'succeeded', 1, 'Done.', {{now}} - 3600, '' FROM numbers"""
        logging = """INSERT INTO steps SELECT run_id, 1, 0, 0, 'ended', '{}', state, end_time FROM runs
            WHERE run_id >= ?"""
        await database.write([Statement(adding), Statement(logging, [_run_id(first)])])
    opening = "UPDATE runs SET state = ?, due = ?, end_time = NULL WHERE run_id = ?"
    for number in range(0, count, count // OPEN_RUNS):
        asked = ApprovalAsked(reply_seq=1, position=0, approval_id=new_id(), arguments_json="{}")
        approval = (asked.approval_id, _run_id(number), codec.encode(asked)[1])
        await database.write(
            [
                Statement(opening, ("paused", None, _run_id(number))),
                Statement("INSERT INTO waits VALUES (?, ?, 'pay', '[]', ?, 'approval_asked')", approval),
                Statement(opening, ("running", 0, _run_id(number + 1))),
            ]
        )
    if not isinstance(database, Sqlite):  # as autovacuum soon would
        await database.write([Statement("ANALYZE runs, steps, waits")])


def _run_id(number: int) -> str:
    return f"{10**9 + number:026}"


def queries(database: Database) -> Mapping[str, tuple[Callable[[], Awaitable[Sequence[object]]], int]]:
    """Each with the number of rows that it must find."""
    log, leases, user = StepLog(database), Leases(database, DAY), Visibility("user0", or_acted=True)

    async def approvals() -> Sequence[object]:
        return (await Waits(database).page(ApprovalAsked, user, (), ""))[0]

    async def changes() -> Sequence[object]:
        async with aclosing(log.changes(user)) as batches:
            return await anext(batches)

    async def old_runs() -> Sequence[object]:
        await retention.delete_old(database, DAY)
        return []

    return {
        "list all runs": (lambda: find(database, RunFilter(), Visibility(None), "", PAGE), PAGE),
        "list a user's runs": (lambda: find(database, RunFilter(), user, "", PAGE), PAGE),
        "list approvals": (approvals, OPEN_RUNS),
        "claim the due runs": (lambda: leases.claim_due(PAGE), OPEN_RUNS),
        "look for due runs": (lambda: leases.claim_due(PAGE), 0),
        "renew leases": (leases.renew, OPEN_RUNS),
        "look for changes": (changes, 0),
        "look for old runs": (old_runs, 0),
    }


async def measure_runs(databases: Sequence[Database]) -> list[Figures]:
    figures: list[Figures] = [defaultdict(list) for _ in RUNS]
    for count, database in zip(RUNS, databases, strict=True):
        await fill(database, count)
    for _ in range(RUN_ROUNDS):
        for database, found in zip(databases, figures, strict=True):
            for name, (query, rows) in queries(database).items():
                began, result = time.perf_counter(), await query()
                found[f"{name}, ms"].append((time.perf_counter() - began) * 1000)
                if len(result) != rows:
                    raise BenchmarkError(f"{name}: found {len(result)} rows, not {rows}")
            await database.write([Statement("UPDATE runs SET holder = '', due = 0 WHERE holder <> ''")])
    return figures


def show(store: str, sizes: Sequence[str], figures: Sequence[Figures]) -> None:
    print(f"\n| {store} | {' | '.join(sizes)} | ratio |\n| --- | --- | --- | --- |")
    for name in figures[0]:
        small, large = (statistics.median(each[name]) for each in figures)
        digits = 0 if "bytes" in name else 2
        print(f"| {name} | {small:,.{digits}f} | {large:,.{digits}f} | {large / small:.2f}× |", flush=True)


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--store", metavar="URL", help="also measure this PostgreSQL, in schemas of its own")
    given = parser.parse_args().store
    print(report.machine())
    for store, url in {"SQLite": None, **({"PostgreSQL": given} if given else {})}.items():
        for measure, sizes, unit in ((measure_steps, STEPS, "steps"), (measure_runs, RUNS, "runs")):
            async with scratch_store(url) as small, scratch_store(url) as large:
                show(store, [f"{size:,} {unit}" for size in sizes], await measure([small, large]))


if __name__ == "__main__":
    asyncio.run(main())
