import asyncio

from hermes_agent.decision.loop import steps
from hermes_agent.decision.runs.store import backfill
from hermes_agent.store import history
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
    monkeypatch.setattr(backfill, "STATEMENTS_AT_ONCE", 10)
    await asyncio.gather(backfill.backfill(runs_database), backfill.backfill(runs_database))
    entries = (await history.read(runs_database, history.Key.of("ana", "s").id, 0)).entries
    assert [entry.source for entry in entries] == [run_id for run_id in sorted(run_ids) for _ in range(6)]
    assert max(sizes) < 20
