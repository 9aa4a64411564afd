"""A scripted reply takes 15 tokens, unless it says otherwise."""

import asyncio
import subprocess
import sys
from contextlib import AsyncExitStack

import pytest

from hermes_agent.client import HermesError
from hermes_agent.store import StoreError
from hermes_agent.store.sqlite import Sqlite
from hermes_tools import tool
from tests.decision.runs.test_cut_prompts import Server, is_for_notes, is_probe
from tests.support.cast import Cast, agents, delegate
from tests.support.mesh import mesh
from tests.support.scripted_model import call, http_error, reply
from tests.support.stores import opened


@pytest.fixture(autouse=True)
def scripted(project, model):
    project.use_model(model, prices={"input": 1000, "output": 2000})
    model.always("Done.")


async def refusal(request):
    with pytest.raises(HermesError) as caught:
        await request
    assert caught.value.code == "RESOURCE_EXHAUSTED"
    return caught.value


async def used(client, **options):
    return {each.name: each.used for each in await client.list_budgets(**options)}


async def test_a_run_stops_after_its_calls_and_goes_on_once_the_maximum_is_raised(project, model, either_store):
    made = []

    @tool
    def pay() -> None:
        made.append(1)

    budget = {"name": "each", "key": "user", "over": "1h", "max_tokens": 15}
    project.configure(budgets=[budget])
    model.script(call("pay"))
    async with mesh(project, [pay]) as running:
        run = await running.client.run("Pay.", user="ana")
        assert (run.state, run.budget, made, len(model.requests)) == ("failed", "each", [1], 1)
        assert "`each`" in run.error and "has room again at" in run.error and run.room_time > run.end_time
        for request in (running.client.run("Pay.", user="ana"), running.client.retry(run.run_id, user="ana")):
            error = await refusal(request)
            assert error.budget == "each" and 3000 < error.retry_after <= 3600
        assert (await running.client.run("Pay.", user="bo")).state == "succeeded"
    project.configure(budgets=[budget | {"max_tokens": 16}])
    async with mesh(project, [pay]) as running:
        await running.client.retry(run.run_id, user="ana")
        run = await running.client.wait(run.run_id, user="ana")
        assert (run.state, run.budget, made) == ("succeeded", None, [1])
        assert await used(running.client, key="ana") == {"each": 30}
    async with opened(project) as store:
        assert "ana" not in str(await store.database.read("SELECT * FROM totals"))


async def test_runs_are_counted_exactly_by_two_replicas(project, either_store):
    roomy = [{"name": "more", "max_runs": 100}, {"name": "tokens", "max_tokens": 10**6}]
    project.configure(budgets=[{"name": "few", "over": "month", "max_runs": 5}, *roomy])
    async with AsyncExitStack() as stack:
        clients = [(await stack.enter_async_context(mesh(project))).client for _ in range(2)]
        starts = [each.run("Go.", request_key=f"k{n}", session=f"s{n}") for n in range(12) for each in clients]
        results = await asyncio.gather(*starts, return_exceptions=True)
        assert {each.budget for each in results if isinstance(each, Exception)} == {"few"}
        pairs = [pair for pair in zip(results[::2], results[1::2], strict=True) if not isinstance(pair[0], Exception)]
        assert len(pairs) == 5 and all(one.run_id == other.run_id for one, other in pairs)
        again = await clients[0].run("Go.", request_key=f"k{pairs[0][0].session[1:]}", session=pairs[0][0].session)
        assert again.run_id == pairs[0][0].run_id
        assert await used(clients[1]) == {"few": 5, "more": 5, "tokens": 75}


async def test_cost_is_exact_and_a_reply_without_usage_is_estimated(project, model):
    project.configure(budgets=[{"name": "cost", "max_cost": 0.06}, {"name": "tokens", "max_tokens": 10**6}])
    async with mesh(project) as running:
        for _ in range(3):
            await running.client.run("Go.")
        error = await refusal(running.client.run("Go."))
        assert (error.budget, error.retry_after) == ("cost", None) and "until its maximum is raised" in str(error)
    project.configure(budgets=[{"name": "cost", "max_cost": 100}, {"name": "tokens", "max_tokens": 10**6}])
    model.script(reply("many words " * 500, usage=None))
    async with mesh(project) as running:
        await running.client.run("Read this. " * 200)
        found = await used(running.client)
        assert found["tokens"] > 1500 and found["cost"] > 2.5


async def test_probes_compactions_and_dropped_replies_are_each_charged_once(project, model):
    @tool(effect="read")
    def fill(size: int) -> str:
        return "word " * (size // 5)

    project.configure(budgets=[{"name": "all", "max_tokens": 10**9}], agents={"default": {"max_steps": 20}})
    model.always(Server(kept=lambda request: 2048))
    async with mesh(project, [fill]) as running:
        run = await running.client.run("Fill.")
        assert any(map(is_probe, model.requests)) and any(map(is_for_notes, model.requests))
        assert await used(running.client) == {"all": run.usage.input_tokens + run.usage.output_tokens}


async def test_a_fallback_without_prices_is_not_asked(project, model):
    project.use_model(model, prices={"input": 1, "output": 1}, fallback="spare")
    project.configure(
        models=project.config["models"] | {"spare": model.settings},
        budgets=[{"name": "paid", "when": 'user == "ana"', "max_cost": 5}],
    )
    model.script(http_error(400), http_error(400))
    async with mesh(project) as running:
        run = await running.client.run("Go.", user="ana")
        assert run.state == "failed" and "has no prices" in run.error and len(model.requests) == 1
        assert (await running.client.run("Go.", user="bo")).state == "succeeded"


@pytest.mark.parametrize(
    ("budget", "doubtful"),
    [
        ({"key": "context.team"}, [{}, {"team": None}, {"team": "a\0b"}]),
        ({"key": "context.team"}, [{"team": 5, "junk": "\0"}, {"team": "5"}, {"team": 5.0}]),
        ({"when": "context.tier == 1"}, [{}, {"tier": "1"}, {"tier": [1]}]),
        ({"when": "context.tier", "key": "[user, trigger]"}, [{"tier": "no"}, {"tier": 0}, {"tier": None}]),
    ],
)
async def test_doubt_does_not_escape_a_budget(project, budget, doubtful):
    project.configure(budgets=[{"name": "one", "max_runs": 1, **budget}])
    async with mesh(project) as running:
        await running.client.run("Go.", context=doubtful[0])
        for context in doubtful[1:]:
            await refusal(running.client.run("Go.", context=context))
        other = {"team": "b", "tier": 2 if "==" in budget.get("when", "") else False}
        assert (await running.client.run("Go.", context=other)).state == "succeeded"


async def test_children_spend_from_each_count_above_them_once(project, model, either_store):
    project.configure(
        agents=agents("clerk", default={"delegates": ["lead"]}, lead={"delegates": ["clerk"]}),
        budgets=[
            {"name": "session", "key": "session", "max_tokens": 1000},
            {"name": "agent", "key": "agent", "max_tokens": 1000},
            {"name": "runs", "max_runs": 1},
            {"name": "leads", "when": 'agent == "lead"', "max_runs": 1},
        ],
    )
    Cast(model).script(default=[delegate("lead"), delegate("lead", "Again.")], lead=[delegate("clerk")])
    async with mesh(project) as running:
        run = await running.client.run("Go.", session="s")
        assert [each.status for each in run.calls] == ["ok", "denied"] and "`leads`" in run.calls[1].error
        assert len(run.child_run_ids) == 1
        assert await used(running.client, key="s") == {"session": 90, "agent": 0, "runs": 1, "leads": 1}
        by_agent = [(await used(running.client, key=name))["agent"] for name in ("default", "lead", "clerk")]
        assert by_agent == [90, 45, 15]


@pytest.mark.parametrize("most", [{"max_runs": 0}, {"max_tokens": 15}])
async def test_a_team_fails_for_its_steps_budget_and_repeats_no_step(project, model, most):
    budget = {"name": "second", "when": 'agent == "b"'}
    project.configure(
        agents=agents("a", "b"), teams={"t": {"steps": [{"agent": "a"}, {"agent": "b"}]}}, budgets=[budget | most]
    )
    (cast := Cast(model)).script(b=[call("missing")])
    async with mesh(project) as running:
        run = await running.client.run("Go.", team="t")
        assert (run.state, run.budget) == ("failed", "second")
    project.configure(budgets=[])
    async with mesh(project) as running:
        await running.client.retry(run.run_id)
        assert (await running.client.wait(run.run_id)).state == "succeeded" and len(cast.requests["a"]) == 1


async def test_a_commit_whose_answer_is_lost_charges_once(project, monkeypatch):
    write, lost = Sqlite.write, []

    async def lose_an_answer(self, statements):
        rows = await write(self, statements)
        if not lost and any("total_charges" in each.sql for each in statements):
            lost.append(statements)
            raise StoreError("The connection broke.")
        return rows

    monkeypatch.setattr(Sqlite, "write", lose_an_answer)
    monkeypatch.setattr("hermes_agent.decision.runs.journal.BACKOFF_SECONDS", 0.01)
    project.configure(budgets=[{"name": "all", "over": "90m", "max_tokens": 100}])
    async with mesh(project) as running:
        assert (await running.client.run("Go.")).state == "succeeded" and lost
        assert [(each.used, each.over) for each in await running.client.list_budgets()] == [(15, "90m")]


async def test_counts_are_listed_for_a_team_and_for_a_key_that_is_a_number(project):
    project.configure(
        teams={"pair": {"steps": [{"agent": "default"}]}},
        budgets=[
            {"name": "teams", "when": 'agent == "team:pair"', "max_runs": 9},
            {"name": "tenants", "key": "context.tenant", "max_runs": 9},
        ],
    )
    async with mesh(project) as running:
        client = running.client
        for tenant in (42, 42, "42"):
            await client.run("Go.", team="pair", context={"tenant": tenant})
        assert (await used(client, agent="team:pair"))["teams"] == 3
        assert await used(client, key="42") == {"teams": 3, "tenants": 3}


def test_a_key_that_is_a_bare_name_does_not_import_cel(project):
    project.configure(budgets=[{"name": "each", "key": "user", "max_runs": 1}])
    code = "import sys, pathlib; from hermes_agent.config import Config; Config(pathlib.Path()).budgets"
    check = f"{code}; assert 'cel_expr_python' not in sys.modules"
    subprocess.run([sys.executable, "-c", check], cwd=project.path, check=True)
