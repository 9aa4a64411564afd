"""Whole runs through the Responses API and Anthropic's, on a scripted model that checks its reasoning as they do."""

import itertools
import json

import pytest

from hermes_tools import tool
from tests.support.anthropic_api import unmarked
from tests.support.mesh import mesh
from tests.support.scripted_model import Call, call, http_error, reply

each_api = pytest.mark.parametrize("api", ["responses", "anthropic"])


def reasoning_in(request):
    return request.raw.count(b'"signature":') + request.raw.count(b'"encrypted_content":')


@each_api
async def test_reasoning_goes_back_after_an_approval_in_new_services(project, model, office, api):
    project.use_model(model, api=api)
    project.configure(tool_policies=[{"tools": ["send"], "require_approval": True}])
    model.script(["Looking.", call("look", city="北京"), call("look", city="Oslo")], call("send", text="rain"), "Sent.")
    async with mesh(project, office.tools) as running:
        (approval,) = (await running.client.run("Go.")).approvals
    async with mesh(project, office.tools) as running:
        run = await running.client.approve(approval.approval_id)
    assert (run.answer, office.sent, model.refused) == ("Sent.", ["rain"], [])
    assert [reasoning_in(request) for request in model.requests] == [0, 1, 2]
    assert (run.usage.input_tokens, run.usage.output_tokens) == (30, 15)


@each_api
async def test_each_request_begins_with_the_one_before_even_for_the_last_answer(project, model, office, api):
    project.use_model(model, api=api)
    project.configure(agents={"default": {"max_steps": 2}})
    model.script(call("look", city="Oslo"), call("look", city="Rome"), "Rain.")
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Rain."
    assert [request.body.get("tool_choice") for request in model.requests] == [None, None, "none"]
    turns = "input" if api == "responses" else "messages"
    for before, after in itertools.pairwise(unmarked(json.loads(request.raw)) for request in model.requests):
        assert after[turns][: len(before[turns])] == before[turns]
        assert all(after.get(key) == before.get(key) for key in ("tools", "system", "instructions"))


@pytest.mark.parametrize(("first", "second"), list(itertools.permutations(["chat", "responses", "anthropic"], 2)))
async def test_a_session_moves_to_another_api_of_the_same_model(project, model, office, first, second):
    model.script(Call("look", {"city": "Oslo"}, id=f"functions.look:{'0' * 70}"), "Rain.", "Still rain.")
    for api in (first, second):
        project.use_model(model, api=api)
        async with mesh(project, office.tools) as running:
            assert (await running.client.run("Go.", session="s")).state == "succeeded"
    assert model.requests[-1].observations == [{"status": "ok", "data": {"city": "Oslo", "sky": "rain"}}]
    assert reasoning_in(model.requests[-1]) == 0


@each_api
async def test_a_fallback_gets_the_calls_and_none_of_the_reasoning(project, model, office, api):
    first = model.settings | {"api": api, "fallback": "spare"}
    project.configure(models={"default": first, "spare": model.settings | {"api": api, "name": "spare"}})
    model.script(call("look", city="Oslo"), http_error(400), "Rain.")
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Rain."
    assert [(reasoning_in(each), len(each.observations)) for each in model.requests] == [(0, 0), (1, 1), (0, 1)]


async def test_only_the_thinking_from_before_a_compaction_is_left_out(project, model):
    pages = []

    @tool(effect="read")
    def page(number: int) -> str:
        pages.append(number)
        return f"{number} " + "word " * 250

    project.use_model(model, api="anthropic", context_window=4000, max_tokens=400)
    project.configure(agents={"default": {"max_steps": 30}})
    model.always(lambda request: call("page", number=len(pages)) if request.tools and len(pages) < 20 else "Read.")
    async with mesh(project, [page]) as running:
        assert (await running.client.run("Read them all.")).answer == "Read."
    assert pages == list(range(20))
    assert len([request for request in model.requests if not request.tools]) >= 2
    assert len(model.refused) == 1
    counts = [reasoning_in(request) for request in model.requests if request.tools]
    assert all(after in (0, before + 1) for before, after in itertools.pairwise(counts))
    assert max(counts[-6:]) >= 2


@each_api
async def test_a_call_that_was_cut_off_never_runs(project, model, office, api):
    project.use_model(model, api=api)
    model.script(reply(Call("send", '{"text": "ha'), finish_reason="length"), "Sorry.")
    async with mesh(project, office.tools) as running:
        assert (await running.client.run("Go.")).answer == "Sorry."
    assert office.sent == []
    assert "max_tokens" in model.requests[1].observations[0]["error"]


@each_api
@pytest.mark.parametrize("failure", [reply(call("send", text="no"), end="eof"), reply("Ha", end="cut"), reply("")])
async def test_a_reply_that_is_broken_or_empty_is_asked_for_again(project, model, office, api, failure):
    project.use_model(model, api=api)
    model.script(failure, "Done.")
    async with mesh(project, office.tools) as running:
        assert ((await running.client.run("Go.")).answer, office.sent) == ("Done.", [])


@each_api
async def test_a_refusal_fails_the_run(project, model, office, api):
    project.use_model(model, api=api)
    model.script(reply("I cannot", finish_reason="content_filter"))
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert run.state == "failed" and "content filter" in run.error
