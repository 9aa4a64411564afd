"""Which tools of a large catalog a run is offered."""

import asyncio

import pytest

from hermes_agent.decision.loop.toolset import MOST_TOOLS
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from tests.support.mesh import mesh
from tests.support.routing import echo
from tests.support.scripted_model import call

NAMED = {
    "getWeather": "The forecast for a city.",
    "refund_order": "Pays money back.",
    "hr_salary": "What an employee earns.",
    "cx1": "查询快递的物流状态",
    "cx2": "预订会议室",
}


def catalog(size=45):
    others = [echo(f"a{number:03}", description=f"Counts stock on shelf {number // 10}.") for number in range(size)]
    return [*others, *(echo(name, description=text) for name, text in NAMED.items())]


@pytest.fixture(autouse=True)
def _model(project, model):
    project.use_model(model)
    model.always("Done.")


async def search(running, query, top=1):
    return await running.stub.SearchTools(pb.SearchToolsRequest(query=query, top=top, user="ana"))


async def test_twenty_are_offered_by_english_or_chinese_words_and_a_small_catalog_whole(project, model):
    project.configure(agents={"default": {}, "roomy": {"max_tools": 50}})
    tasks = {"Any weather in Oslo?": "getWeather", "Refunding orders": "refund_order", "我的快递到哪了": "cx1"}
    async with mesh(project, catalog()) as running:
        for task, wanted in tasks.items():
            await running.client.run(task)
            offered = list(model.requests[-1].tools)
            assert (offered[0], offered[20:]) == (wanted, ["find_tools", "read_result"])
        await running.client.run("Anything", agent="roomy")
        assert len(model.requests[-1].tools) == 51 and "find_tools" not in model.requests[-1].tools


async def test_the_allowlist_and_policy_bound_the_selection_and_find_tools(project, model):
    project.configure(
        agents={"default": {"tools": ["a*", "hr_*", "get*"]}},
        tool_policies=[{"tools": ["hr_salary"], "allow_users": ["boss"]}],
    )
    model.script(call("find_tools", query="refund order salary weather"), call("refund_order"), call("getWeather"))
    async with mesh(project, catalog()) as running:
        run = await running.client.run("Refund the order from the salary.", user="ana")
        assert [made.status == "ok" for made in run.calls] == [True, False, True]
        assert ["getWeather" in request.tools for request in model.requests] == [False, True, True, True]
        for request in model.requests[:2]:
            assert b"hr_salary" not in request.raw and b"refund_order" not in request.raw
        await running.client.run("Refund the order from the salary.", user="boss")
        assert "hr_salary" in model.requests[-1].tools


async def test_a_run_that_keeps_searching_gets_what_it_found_last_and_never_too_many(project, model):
    project.configure(agents={"default": {"max_steps": 30, "memory_namespace": "n"}})
    model.script(*(call("find_tools", query=f"shelf {number}") for number in range(16)))
    model.script(call("find_tools", query="forecast"))
    tools = [echo(f"s{chr(97 + n // 10)}{'x' * (n % 10)}", description=f"Shelf {n // 10}.") for n in range(160)]
    async with mesh(project, [*tools, *catalog(0)]) as running:
        assert (await running.client.run("The forecast")).state == "succeeded"
    assert max(len(request.tools) for request in model.requests) == MOST_TOOLS
    assert ["getWeather" in model.requests[at].tools for at in (0, -2, -1)] == [True, False, True]


async def test_a_resumed_run_is_offered_the_same_tools(project, model):
    tools = [*catalog(), echo("pay", effect="write", requires_confirmation=True)]
    model.script(call("find_tools", query="weather"), call("pay"))
    async with mesh(project, tools) as running:
        run = await running.client.run("Pay the order.")
    async with mesh(project, [*tools, echo("pay_order", description="Pay the order.")]) as running:
        assert (await running.client.approve(run.approvals[0].approval_id)).state == "succeeded"
    assert model.requests[2].body["tools"] == model.requests[1].body["tools"] != model.requests[0].body["tools"]


async def test_the_index_follows_servers_as_they_come_and_go(routing, consul, quick_reload):
    await routing.serve(*catalog())
    discovery = {"static": routing.addresses, "consul": consul.url}
    client = routing.caller(await routing.start_all(discovery=discovery))

    async def until(present):
        async with asyncio.timeout(30):
            while ((await client.search_tools("taxi", top=1)).tools == ["call_taxi"]) != present:
                await asyncio.sleep(0.05)

    await until(False)
    server = await routing.serve(echo("call_taxi"), consul=consul.url)
    await until(True)
    await server.__aexit__(None, None, None)
    await until(False)


async def test_embeddings_find_a_tool_that_shares_no_word_with_the_task(project, with_minilm):
    async with mesh(project, catalog()) as running:
        assert (await search(running, "Is it going to rain tomorrow?")).tools == ["getWeather"]


async def test_vectors_are_made_once_and_again_for_another_model(project, endpoint, either_store):
    for size, added, embedded in ((64, [], 50), (64, [echo("new")], 1), (32, [], 50)):
        endpoint.size, endpoint.texts = size, []
        async with mesh(project, [*catalog(), *added]) as running:
            assert not (await search(running, "forecast")).problem
        assert len(endpoint.texts) - 1 == embedded


async def test_words_alone_rank_while_embeddings_fail(project, endpoint):
    endpoint.reply = (404, {"error": {"message": "Not loaded."}})
    async with mesh(project, catalog()) as running:
        found = await search(running, "forecast")
        assert found.tools == ["getWeather"] and "words alone" in found.problem and "Not loaded" in found.problem
        endpoint.reply = None
        assert not (await search(running, "forecast")).problem
