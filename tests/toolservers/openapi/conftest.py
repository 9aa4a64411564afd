import asyncio
import json
from contextlib import closing
from types import SimpleNamespace

import pytest

from hermes_agent.config import Config
from hermes_agent.toolservers.openapi.service import serve
from hermes_agent.toolservers.sources import Source
from hermes_tools import tool
from hermes_wire import tasks
from tests.support.web import WebServer


@pytest.fixture
def service():
    """Notes each request in `seen`, and answers with `reply`."""

    def answer(exchange):
        server.seen.append(SimpleNamespace(path=exchange.path, headers=exchange.headers, body=exchange.body))
        exchange.send(*server.reply)

    with closing(server := WebServer(answer)):
        server.seen, server.reply = [], (200, {})
        yield server


@pytest.fixture
async def load(project, service):
    """Imports `paths`, or the `spec` in the settings. `published` has what the import publishes later."""
    serving, published = [], asyncio.Queue()

    def publish(imported, problems):
        made = {i.name: tool(i.function, name=i.name, parameters=i.parameters, effect=i.effect) for i in imported}
        published.put_nowait((made, problems))

    async def load(paths=None, *, version="3.0.3", components=None, servers=None, exclude=(), **settings):
        root = {"openapi": version, "paths": paths, "components": components, "servers": servers}
        project.write("api.json", json.dumps(root))
        settings = {k: v for k, v in ({"spec": "api.json", "base_url": service.url} | settings).items() if v}
        project.configure(imports={"api": {"openapi": settings, "exclude": list(exclude)}})
        loaded = Config(project.path)
        source = Source("api", loaded, publish, lambda _: True, 10)
        serving.extend([asyncio.create_task(serve(loaded.imports["api"].openapi, source))])
        serving.append(first := asyncio.create_task(published.get()))
        await asyncio.wait(serving[-2:], return_when=asyncio.FIRST_COMPLETED)
        return first.result() if first.done() else serving[-2].result()

    load.published = published
    yield load
    await tasks.cancel(*(task for task in serving if not task.done()))
