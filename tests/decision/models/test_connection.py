"""Proxies. The one here refuses every request, so nothing goes beyond it."""

import asyncio
import os

import pytest

from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError
from tests.support.ports import free_address


@pytest.fixture
async def through(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("hermes_wire.addresses.is_loopback", lambda _: False)

    async def failure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        connection = Connection(f"https://{failure.model}/v1", "hush-key", {"X-Key": "hush-header"}, 5)
        with pytest.raises(ModelError) as caught:
            async with connection.post("/chat/completions", b"{}"):
                pass
        await connection.close()
        return str(caught.value)

    failure.model = free_address()
    return failure


@pytest.mark.parametrize("scheme", ["http://", ""])
async def test_a_proxy_gets_its_own_password_and_none_of_the_model_s_secrets(through, scheme):
    heard = []

    async def refuse(reader, writer):
        heard.append((await reader.readuntil(b"\r\n\r\n")).decode())
        writer.write(b"HTTP/1.1 403 No\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        said = await through(HTTPS_PROXY=f"{scheme}a:b@127.0.0.1:{proxy.sockets[0].getsockname()[1]}")
    assert "the proxy answered 403" in said
    assert heard[0].startswith(f"CONNECT {through.model} ")
    assert "Basic YTpi" in heard[0]
    assert "hush" not in heard[0]


async def test_a_proxy_that_cannot_be_used_is_blamed_unless_the_model_is_excepted(through):
    nowhere = free_address()
    assert "only an HTTP proxy" in await through(ALL_PROXY=f"socks5://{nowhere}")
    assert f"the proxy at {nowhere}" in await through(HTTPS_PROXY=f"http://{nowhere}")
    assert "(connection refused)" in await through(NO_PROXY=through.model)
