import asyncio

from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.steps import Ended
from hermes_agent.decision.runs.store import retention
from hermes_agent.decision.runs.store.backfills import at_start, search_and_usage
from hermes_agent.store import Statement, history
from hermes_agent.store.totals import Totals
from hermes_wire import tasks
from tests.support.stores import execute


async def test_histories_are_made_in_order_and_in_small_commits_by_several_processes(
    runs_database, new_journal, monkeypatch
):
    calls = steps.Replied(calls=(steps.ToolCall(tool="look", effect="read"),) * 5)
    ends = [steps.Observed(reply_seq=3, position=position, status="denied") for position in range(5)]
    run_ids = [
        (await new_journal(steps.Prepared(tools_digest=""), calls, *ends, session="s")).state.run_id for _ in range(6)
    ]
    for sql in ("DELETE FROM histories", "DELETE FROM history_entries"):
        await execute(runs_database, sql)
    await execute(runs_database, "INSERT INTO history_backlog SELECT run_id FROM runs")
    sizes, write = [], runs_database.write

    async def noting(statements):
        sizes.append(len(statements))
        return await write(statements)

    monkeypatch.setattr(runs_database, "write", noting)
    monkeypatch.setattr(at_start, "STATEMENTS_AT_ONCE", 10)
    await asyncio.gather(at_start.backfill(runs_database), at_start.backfill(runs_database))
    entries = (await history.read(runs_database, history.Key.of("ana", "s").id, 0)).entries
    assert [entry.source for entry in entries] == [run_id for run_id in sorted(run_ids) for _ in range(6)]
    assert max(sizes) < 20


async def test_an_old_run_is_kept_until_its_usage_has_been_entered(runs_database, new_journal, monkeypatch):
    async def runs_after_a_sweep():
        has_swept = asyncio.Event()

        async def merge_old(*_):
            has_swept.set()

        monkeypatch.setattr(Totals, "merge_old", merge_old)
        sweeping = asyncio.create_task(retention.keep_deleting(runs_database, -60))
        await has_swept.wait()
        await tasks.cancel(sweeping)
        return len(await runs_database.read("SELECT 1 FROM runs"))

    await new_journal(Ended(state="failed"))
    await runs_database.write([Statement("INSERT INTO run_backlog SELECT run_id, seq FROM runs")])
    assert await runs_after_a_sweep() == 1
    await search_and_usage.backfill(runs_database)
    assert await runs_after_a_sweep() == 0
