import json
import threading
from contextlib import closing

import pytest

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop import estimates
from hermes_agent.decision.models import listings
from hermes_agent.decision.models.adapter import connect
from tests.support.mesh import mesh
from tests.support.scripted_model import call, reply
from tests.support.web import WebServer

LLAMA = {"id": "file.gguf", "owned_by": "llamacpp", "meta": {"n_ctx_train": 131072}}


def listed(*entries):
    return {"/v1/models": {"data": list(entries)}}


async def found(answer, **settings):
    with closing(WebServer(answer)) as server:
        settings = ModelSettings(base_url=f"{server.url}/v1", name="m", api_key="a-test-key", **settings)
        window = listings.ListedWindow(settings, adapter := connect(settings))
        await window.find()
        await window.find()
        await window.close()
        await adapter.close()
    return window.tokens


@pytest.fixture
def patient(monkeypatch):
    monkeypatch.setattr(listings, "WAIT_SECONDS", 30)


@pytest.mark.parametrize(
    ("pages", "settings", "tokens", "requests"),
    [
        (listed({"id": "other", "max_model_len": 1024}, {"id": "m", "max_model_len": 8192}), {}, 8192, 1),
        (listed({"id": "m", "context_length": 9000, "top_provider": {"context_length": 8000}}), {}, 8000, 1),
        ({"/v1/models": [{"id": "m-1", "aliases": ["m"], "max_context_length": 4096}]}, {"api": "responses"}, 4096, 1),
        (listed(LLAMA | {"meta": {"n_ctx": 2048, "n_ctx_train": 131072}}), {}, 2048, 1),
        (listed(LLAMA) | {"/props": {"default_generation_settings": {"n_ctx": 4096}}}, {}, 4096, 2),
        (listed({"id": "m-1"}) | {"/v1/models/m": {"max_input_tokens": 200000}}, {"api": "anthropic"}, 200000, 2),
        (listed({"id": "other", "max_model_len": 1024}), {}, None, 1),
        (listed(7, {"id": "m", "max_model_len": "many", "context_length": 0, "meta": []}), {}, None, 1),
        ({"/v1/models": {"data": 7}}, {}, None, 1),
        ({}, {}, None, 1),
        (listed({"id": "m", "max_model_len": 8192}), {"context_window": 4000}, None, 0),
    ],
)
async def test_an_endpoint_is_asked_once_for_the_window(patient, pages, settings, tokens, requests):
    asked = []

    def answer(exchange):
        asked.append(exchange.path)
        exchange.send(200, pages[exchange.path]) if exchange.path in pages else exchange.send(404, {})

    assert (await found(answer, **settings), len(asked)) == (tokens, requests)


async def test_an_endpoint_that_never_answers_is_not_waited_for(monkeypatch):
    monkeypatch.setattr(listings, "TIMEOUT_SECONDS", 3600)
    over = threading.Event()
    try:
        assert await found(lambda _: over.wait(3600)) is None
    finally:
        over.set()


async def test_a_run_keeps_within_the_window_that_its_endpoint_lists(project, office, patient):
    prompts, sizes = [], [2500, *range(900, 912)]

    def answer(exchange):
        if exchange.command == "GET":
            return exchange.send(200, {"data": [{"id": "m", "max_model_len": 3000}]})
        prompts.append(exchange.body)
        said = call("fill", size=sizes.pop(0)) if sizes and "tools" in json.loads(exchange.body) else "Done."
        return exchange.send(200, reply(said).whole())

    with closing(WebServer(answer)) as server:
        models = {"default": {"base_url": f"{server.url}/v1", "name": "m"}}
        project.configure(models=models, agents={"default": {"max_steps": 20}})
        async with mesh(project, office.tools) as running:
            run = await running.client.run("Fill.")
    assert (run.answer, len(run.calls)) == ("Done.", 13)
    assert b"preview" in prompts[1] and max(map(estimates.tokens, prompts)) <= 3000
