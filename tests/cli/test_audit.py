import asyncio
import csv
import io

from hermes_agent.store.audit import records
from hermes_agent.store.audit.records import Record
from hermes_agent.store.ids import new_id
from tests.support.stores import opened


def test_a_table_says_that_there_are_more_and_an_export_has_them_all(project):
    made = Record("", 0, "=ana", "pay", "allowed", "ok", approved_by=["lea"])
    made = made._replace(arguments=f'{{"to":"\\u001b[2J","note":"{"long " * 30}","order":"A-17"}}')
    stored = [made._replace(call_id=(each := new_id()), time_ns=records.time_of(each)) for _ in range(600)]

    async def fill():
        async with opened(project) as store:
            await store.database.write(records.adding(stored))

    asyncio.run(fill())
    table = project.run("audit", "list")
    assert (table.stdout.count("approved by lea"), "\x1b" in table.stdout, "There are more" in table.stderr) == (
        50,
        False,
        True,
    )
    assert table.stdout.count("A-17") == 50
    assert len(project.json("audit", "list", "--tool", "PAY")) == 600
    rows = list(csv.DictReader(io.StringIO(project.run("audit", "list", "--csv", "--limit", "550").stdout)))
    assert [row["user"] for row in rows] == ["'=ana"] * 550
