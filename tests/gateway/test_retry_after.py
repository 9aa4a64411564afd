import pytest

from tests.support.gateway import gateway
from tests.support.scripted_model import call, reply

CHAT = {"model": "default", "messages": [{"role": "user", "content": "Go."}]}
STARTS = [
    ("/v1/runs", {"input": "Go."}),
    *(("/v1/chat/completions", CHAT | {"stream": each}) for each in (False, True)),
]


@pytest.fixture(autouse=True)
def scripted(project, model):
    project.use_model(model)


async def answer(door, path, body):
    async with door.http.post(path, json=body) as response:
        return response.status, int(response.headers["retry-after"]), response.headers.get("hermes-budget")


async def test_a_budget_says_how_long_to_wait(project, model):
    project.configure(budgets=[{"name": "zoë s", "over": "1h", "max_tokens": 1}])
    model.script(call("missing"))
    async with gateway(project) as door:
        answers = [await answer(door, *each) for each in [STARTS[1], *STARTS]]
        assert [status for status, _, _ in answers] == [424, 429, 429, 429]
        assert all(3000 < wait <= 3600 and name == "zo%C3%AB%20s" for _, wait, name in answers)
        _, listed = await door.get("/v1/budgets")
        assert [(each["used"], each["used_up"]) for each in listed["budgets"]] == [(15, True)]


async def test_so_does_a_service_at_its_capacity(project, model):
    project.configure(runs={"capacity": 1})
    model.script(reply("Done.", end="stall"))
    async with gateway(project) as door:
        await door.post(*STARTS[0])
        assert [await answer(door, *each) for each in STARTS] == [(429, 1, None)] * 3
        model.release()
