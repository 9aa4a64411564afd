import math
from contextlib import closing

import pytest

from hermes_agent.config.recall import EmbeddingSettings
from hermes_agent.decision.recall.embeddings import LocalEmbedder, RecallError, embedder
from hermes_wire import limits
from tests.support.web import WebServer


@pytest.fixture
async def remote(endpoint):
    yield (made := embedder(EmbeddingSettings(**endpoint.settings)))
    await made.close()


async def test_an_endpoints_vectors_come_in_order_with_length_one(endpoint, remote):
    both = await remote.embed(["green tea", "x" * 5000])
    assert both[:1] == await remote.embed(["green tea"]) and both[0] != both[1]
    assert [math.hypot(*vector) for vector in both] == pytest.approx([1, 1])
    assert endpoint.requests[0] == ("/v1/embeddings", "Bearer sk-embedding-secret", "scripted")
    assert len(endpoint.texts[1]) == 2000


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ((401, {"error": {"message": "sk-embedding-secret is wrong"}}), "refused the API key"),
        ((404, {"error": {"message": "No model for sk-embedding-secret"}}), "No model"),
        ((200, {"data": [{"index": 0, "embedding": [1]}] * 2}), "2 vectors came for 1 texts"),
        ((200, '{"data": [{"index": 0, "embedding": [1e999]}]}'), "not finite"),
        ((200, "<html>"), "did not answer with JSON"),
    ],
)
async def test_an_endpoints_failure_is_named_without_the_key(endpoint, remote, reply, cause):
    endpoint.reply = reply
    with pytest.raises(RecallError, match=cause) as raised:
        await remote.embed(["tea"])
    assert "sk-embedding" not in str(raised.value)


async def test_a_response_over_the_limit_is_named_as_such(endpoint, remote, monkeypatch):
    monkeypatch.setattr(limits, "MESSAGE_BYTES", limits.MIB)
    endpoint.reply = 200, {"data": [], "padding": "x" * 2 * limits.MIB}
    with pytest.raises(RecallError, match="over the limit of 1 MiB"):
        await remote.embed(["tea"])


async def test_a_key_in_a_header_is_hidden_without_its_scheme_too(endpoint):
    made = embedder(EmbeddingSettings(**endpoint.settings, headers={"X-Gateway": "Key gw-12345678"}))
    endpoint.reply = 400, {"error": {"message": "gw-12345678 has expired"}}
    with pytest.raises(RecallError, match=r"400: \*\*\* has expired"):
        await made.embed(["tea"])
    await made.close()


async def test_a_model_that_failed_to_load_is_not_tried_again_at_once(monkeypatch):
    def load(_):
        tries.append(1)
        raise ValueError("no such model")

    tries, model = [], LocalEmbedder(EmbeddingSettings(model="missing"))
    monkeypatch.setattr(LocalEmbedder, "_load", load)
    for _ in range(2):
        with pytest.raises(RecallError, match=r"`missing` failed.*no such model"):
            await model.embed(["tea"])
    assert len(tries) == 1
    await model.close()


def test_a_command_with_a_cached_model_asks_the_hub_nothing_and_prints_no_noise(project, minilm):
    asked = []
    with closing(WebServer(lambda exchange: (asked.append(exchange.path), exchange.send(404, "")))) as hub:
        project.configure(embeddings={"model": minilm.name})
        added = project.run("memory", "add", "Tea.", "--namespace", "sales", env={"HF_ENDPOINT": hub.url})
    assert (asked, added.stderr) == ([], "")
