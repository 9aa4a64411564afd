"""Stores of format 1 whose runs met trouble: unknown outcomes, also in a team's step, and a call that failed.

`python -m tests.compatibility.troubles` made them, with the code of the first release. They are never written anew.
"""

import asyncio
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

from hermes_tools import OutcomeUnknown, ToolError, tool
from tests.compatibility.stores import USER, dump
from tests.support.project import Project
from tests.support.routing import Routing
from tests.support.scripted_model import ScriptedModel, call
from tests.support.servers import Postgres

SQLITE, POSTGRESQL = Path(__file__).with_name("troubles.db"), Path(__file__).with_name("troubles.sql")


async def start_bank(routing, model, effects):
    """A client of the services. The bank never answers a transfer of under 100."""

    @tool
    async def transfer(amount: int) -> dict:
        effects.append(amount)
        if amount < 100:
            raise OutcomeUnknown("The bank did not answer.")
        return {"status": "error"}  # which is no problem of the call's

    @tool
    async def refund() -> None:
        raise ToolError('It has ,"status":"ok", already.')

    routing.project.use_model(model)
    teams = {"payers": {"steps": [{"agent": "default"}]}}
    return routing.caller(await routing.start_all(transfer, refund, timezone="UTC", teams=teams))


async def _fill(project):
    with closing(ScriptedModel()) as model:
        async with (routing := Routing(project)).stack:
            client = await start_bank(routing, model, [])
            model.script(call("transfer", amount=100), "Paid.", call("refund"), "Not refunded.")
            await client.run("Pay 100.")
            await client.run("Refund.")
            model.script(call("transfer", amount=1), "Perhaps.", call("transfer", amount=2), "Perhaps.")
            await client.run("Pay 1.", session="chat")
            await client.run("Pay 2.", team="payers", session="team")
            model.script(call("transfer", amount=3), call("transfer", amount=300))
            assert (await client.run("Pay 3, then 300.")).state == "paused"


async def main():
    os.environ["LOGNAME"] = USER
    server = Postgres()
    try:
        server.start()
        with tempfile.TemporaryDirectory() as scratch:
            await _fill(project := Project(Path(scratch, "sqlite")))
            with closing(sqlite3.connect(project.path / ".hermes" / "hermes.db")) as connection:
                connection.execute("VACUUM INTO ?", [str(SQLITE)])
            (project := Project(Path(scratch, "postgresql"))).configure(store=(url := server.new_database()))
            await _fill(project)
            await dump(server, url, POSTGRESQL)
    finally:
        server.stop()
        server.remove()


if __name__ == "__main__":
    asyncio.run(main())
