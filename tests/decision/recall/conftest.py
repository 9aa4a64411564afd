import json
import zlib
from contextlib import closing

import pytest

from hermes_agent.config.recall import EmbeddingSettings
from hermes_agent.decision.recall import embeddings
from tests.support.servers import unavailable
from tests.support.web import WebServer


@pytest.fixture(scope="session")
async def minilm():
    model = embeddings.LocalEmbedder(EmbeddingSettings(model="Xenova/all-MiniLM-L6-v2"))
    try:
        await model.embed(["ready"])
    except embeddings.RecallError as error:
        unavailable(str(error))
    yield model
    await model.close()


@pytest.fixture
def with_minilm(minilm, project, monkeypatch):
    """Services in the test's process use the model that is loaded already."""
    monkeypatch.setattr(embeddings.LocalEmbedder, "_load", lambda _: minilm._model)
    project.configure(embeddings={"model": minilm.name})


class Endpoint:
    """A scripted `/embeddings`, which answers in reverse order. `reply` is a status and a body to send instead."""

    def __init__(self):
        self.texts, self.requests, self.size, self.reply = [], [], 64, None
        self.server = WebServer(self._answer)
        self.settings = {"model": "scripted", "base_url": f"{self.server.url}/v1", "api_key": "sk-embedding-secret"}

    def _answer(self, exchange):
        body = json.loads(exchange.body)
        self.requests.append((exchange.path, exchange.headers["Authorization"], body["model"]))
        self.texts += body["input"]
        data = [{"index": at, "embedding": self._vector(text)} for at, text in enumerate(body["input"])]
        exchange.send(*self.reply or (200, {"data": data[::-1]}))

    def _vector(self, text):
        places = [zlib.crc32(word.encode()) % self.size for word in text.lower().split()]
        return [3.0 * places.count(place) for place in range(self.size)]


@pytest.fixture
def endpoint(project):
    with closing((scripted := Endpoint()).server):
        project.configure(embeddings=scripted.settings)
        yield scripted
