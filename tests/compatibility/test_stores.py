import asyncio
import re
import shutil

import pytest

from hermes_agent.config import Config
from hermes_agent.decision.runs.steplog import StepLog
from tests.compatibility.stores import POSTGRESQL, SQLITE, USER, start_shop
from tests.support.stores import opened


@pytest.fixture
def earlier_store(request, project, either_store, monkeypatch):
    monkeypatch.setenv("LOGNAME", USER)
    # Retention would delete the finished run once the files are a month old.
    monkeypatch.setattr("hermes_agent.decision.runs.retention.delete_old", lambda *_: asyncio.sleep(0))
    if either_store == "sqlite":
        shutil.copy(SQLITE, Config(project.path).state_folder() / "hermes.db")
    else:
        request.getfixturevalue("postgres").psql(POSTGRESQL.read_text(encoding="utf-8"), project.config["store"])


def calls(run):
    return [(call.tool, call.arguments, call.result) for call in run.calls if call.status == "ok"]


def purchase(item):
    results = {"look": {"item": item, "price": 12.5}, "reserve": "reserved", "pay": "paid"}
    return [(name, {"item": item}, result) for name, result in results.items()]


async def test_an_earlier_store_is_read_whole_and_its_paused_run_finishes(earlier_store, project, routing, model):
    client = await start_shop(routing, model, effects := [])
    paused, finished = [await client.get_run(run.run_id) for run in await client.list_runs()]
    assert (finished.state, finished.input, finished.answer) == ("succeeded", "Buy tea.", "The tea is paid for.")
    assert (finished.user, finished.session, finished.usage.input_tokens) == (USER, "shopping", 40)
    assert calls(finished) == purchase("茶")
    assert (paused.state, calls(paused)) == ("paused", purchase("rice")[:2])
    async with opened(project) as store:
        for run in (finished, paused):
            entries = await StepLog(store.database).entries(run.run_id)
            assert [entry.seq for entry in entries] == list(range(1, run.seq + 1))
    assert (await client.run("Buy tea.", session="shopping", request_key="tea")).run_id == finished.run_id

    (approval,) = await client.list_approvals()
    model.script("The rice is paid for.")
    run = await client.approve(approval.approval_id)
    assert (run.run_id, run.state, run.answer) == (paused.run_id, "succeeded", "The rice is paid for.")
    assert (calls(run), effects) == (purchase("rice"), [("pay", "rice")])
    (request,) = model.requests
    assert "The tea is paid for." in request.texts("assistant")


@pytest.mark.parametrize("file", [SQLITE, POSTGRESQL], ids=lambda file: file.name)
def test_a_store_holds_no_path_or_user_of_the_machine_that_made_it(file):
    content = file.read_bytes()
    assert not re.findall(rb"/(?:tmp|home|root|var|Users)/|unix:|OWNER TO", content)
    assert set(re.findall(rb'"(?:user|actor|by)":"([^"]+)"', content)) == {USER.encode()}
