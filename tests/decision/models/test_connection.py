"""Both official clients, against servers on loopback. The proxy here refuses every request."""

import asyncio
import gzip
import logging
import os
import sys

import pytest
from aiohttp import web

from hermes_agent.config import ModelSettings
from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError
from tests.support.ports import free_address
from tests.support.web_server import serving

SSE = {"Content-Type": "text/event-stream"}


@pytest.fixture(params=["chat", "anthropic"])
def api(request):
    return request.param


async def events(times=1, **settings):
    connection, taken = Connection(ModelSettings(name="m", **settings)), []
    try:
        for _ in range(times):
            await connection.stream("/route", b"{}", taken.append)
    finally:
        await connection.close()
    return taken


async def refusal(**settings):
    with pytest.raises(ModelError) as caught:
        await events(**settings)
    return str(caught.value)


async def one_event(request):
    return web.Response(text='data: {"a": 1}\n\ndata: [DONE]\n\n', headers=SSE)


def endless(status, first, again, pause=0):
    async def answer(request):
        response = web.StreamResponse(status=status, headers=SSE)
        await response.prepare(request)
        await response.write(first)
        while True:
            await response.write(again)
            await asyncio.sleep(pause)

    return answer


@pytest.fixture
async def through(monkeypatch, api):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr("hermes_wire.addresses.is_loopback", lambda _: False)

    async def failure(**variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        url = f"https://{failure.model}/v1"
        return await refusal(api=api, base_url=url, api_key="hush-key", headers={"X-Key": "hush-header"})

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


async def test_loopback_is_reached_directly_and_its_connection_is_used_again(api, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://{free_address()}")
    monkeypatch.setenv("http_proxy", os.environ["HTTP_PROXY"])
    async with serving(one_event) as server:
        assert await events(2, api=api, base_url=server.url) == [{"a": 1}] * 2
    assert server.seen[0].peer == server.seen[1].peer


@pytest.mark.parametrize("key", ["", "our-own-key"])
async def test_nothing_of_the_environment_is_sent(api, key, monkeypatch):
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        for vendor in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{vendor}_{name}", "for-another")
            monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "X-Key: for-another\nAuthorization: for-another")
            monkeypatch.setenv(f"{vendor}_BASE_URL", f"http://{free_address()}")
    async with serving(one_event) as server:
        await events(api=api, base_url=server.url, api_key=key)
    assert "for-another" not in str(server.seen[0].headers)
    assert server.seen[0].headers["authorization"] == f"Bearer {key or 'none'}"


async def test_headers_replace_those_of_the_client(api):
    given = {"OpenAI-Organization": "ours", "Authorization": "Token t", "user-agent": "us", "Anthropic-Version": "1"}
    async with serving(one_event) as server:
        await events(api=api, base_url=server.url, headers=given)
    assert [server.seen[0].headers.getall(name) for name in given] == [[value] for value in given.values()]


async def test_a_url_may_have_a_password_and_a_query_which_are_not_logged(api, caplog):
    for library in ("httpx2", "openai", "anthropic"):
        caplog.set_level(logging.DEBUG, library)
    async with serving(one_event) as server:
        await events(api=api, base_url=server.url.replace("//", "//a:hush@") + "/v1/?code=hush")
    assert (server.seen[0].target, server.seen[0].headers["authorization"]) == ("/v1/route?code=hush", "Basic YTpodXNo")
    assert "/v1/route" in caplog.text
    assert "hush" not in caplog.text


@pytest.mark.parametrize(
    ("api", "given", "served", "tried"),
    [
        ("chat", "/v1/", "/v1", []),
        ("chat", "", "", []),
        ("chat", "", "/v1", [""]),
        ("chat", "/v1beta/openai", "/v1beta/openai", []),
        ("responses", "/api", "/api/v1", []),
        ("responses", "/api", "/api", ["/api/v1"]),
        ("anthropic", "", "/v1", []),
        ("anthropic", "/claude/v1", "/claude/v1", []),
    ],
)
async def test_a_url_works_with_or_without_v1(api, given, served, tried):
    async def answer(request):
        return await one_event(request) if request.path == f"{served}/route" else web.Response(status=404)

    async with serving(answer) as server:
        await events(2, api=api, base_url=server.url + given)
    assert [each.target for each in server.seen] == [f"{start}/route" for start in (*tried, served, served)]


async def test_a_redirect_is_not_followed(api):
    async def moved(request):
        return web.Response(status=307, headers={"Location": f"{elsewhere.url}/new?key=hush"})

    async with serving(one_event) as elsewhere, serving(moved) as server:
        assert f"has moved to {elsewhere.url}/new (HTTP 307)" in await refusal(api=api, base_url=server.url)
    assert elsewhere.seen == []


async def test_only_the_beginning_of_an_endless_error_is_read(api):
    async with serving(endless(400, b"Wrong.", b" x" * 4096)) as server:
        assert "HTTP 400: Wrong. x x" in await refusal(api=api, base_url=server.url)


@pytest.mark.parametrize("idle", [b": alive\n\n", b"event: ping\ndata: hi\n\n", b'data: {"type": "keepalive"}\n\n'])
async def test_keep_alives_do_not_put_off_a_stall(api, idle):
    async with serving(endless(200, b"data: {}\n\n", idle, 0.01)) as server:
        assert "`stall_timeout`" in await refusal(api=api, base_url=server.url, stall_timeout=0.2)


async def test_a_reply_may_take_longer_than_the_stall_timeout(api):
    async def slow(request):
        response = web.StreamResponse(headers=SSE)
        await response.prepare(request)
        for _ in range(15):
            await response.write(b"data: 1\n\n")
            await asyncio.sleep(0.1)
        return response

    async with serving(slow) as server:
        assert await events(api=api, base_url=server.url, stall_timeout=1) == [1] * 15


@pytest.mark.parametrize("last", [b"[DONE]", b'{"type": "message_stop"}', b'{"type": "response.completed"}'])
async def test_a_stream_ends_at_its_last_event_though_the_body_stays_open(api, last):
    async with serving(endless(200, b"data: 1\n\ndata: %b\n\n" % last, b"data: 2\n\n", 0.01)) as server:
        taken = await events(api=api, base_url=server.url)
    assert taken[0] == 1
    assert 2 not in taken


async def test_a_stream_that_is_compressed_unasked_is_read(api):
    async def compressed(request):
        return web.Response(body=gzip.compress(b"data: 1\n\n"), headers=SSE | {"Content-Encoding": "gzip"})

    async with serving(compressed) as server:
        assert await events(api=api, base_url=server.url) == [1]


@pytest.mark.parametrize("quoted", ["sk-abcdefgh12345678", "sk-abcde***5678", "****5678"])
async def test_the_cause_of_a_403_is_shown_without_any_of_the_key(api, quoted):
    async def denied(request):
        return web.json_response({"error": {"message": f"The key {quoted} is for another region."}}, status=403)

    async with serving(denied) as server:
        said = await refusal(api=api, base_url=server.url, api_key="sk-abcdefgh12345678")
    assert said == "denied access (HTTP 403: The key *** is for another region.)."


@pytest.mark.parametrize(
    ("api", "status", "words", "needed"),
    [
        ("chat", 404, "This model is only supported in v1/responses and not in v1/chat/completions.", "responses"),
        ("chat", 400, "Tools do not work here. Please use the Responses API.", "responses"),
        ("chat", 400, "For this model, use /v1/messages instead.", "anthropic"),
        ("responses", 400, "Use /v1/chat/completions for it.", "chat"),
        ("responses", 404, "Not Found", "chat"),
        ("responses", 404, "No such model.", None),
        ("chat", 400, "Do not use messages without a role.", None),
    ],
)
async def test_an_error_says_which_api_is_needed(api, status, words, needed):
    async def refuse(request):
        return web.json_response({"error": {"message": words}}, status=status)

    async with serving(refuse) as server:
        said = await refusal(api=api, base_url=f"{server.url}/v1")
    assert f"`api: {needed}`" in said if needed else "`api:" not in said


async def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "anthropic", None)
    assert "needs the extra `anthropic`" in await refusal(api="anthropic", base_url=f"http://{free_address()}")


async def test_later_requests_are_sent_and_refused_like_the_first(api):
    async def once(request):
        return await (one_event if len(server.seen) == 1 else endless(429, b"Try again in 3s.", b" " * 4096))(request)

    async with serving(once) as server:
        connection = Connection(ModelSettings(name="m", api=api, base_url=server.url, headers={"X-Key": "k"}))
        await connection.stream("/route", b"{}", print)
        with pytest.raises(ModelError) as caught:
            await connection.stream("/route", b'{"a": 1}', print)
        await connection.close()
    first, second = server.seen
    assert (caught.value.kind, caught.value.retry_after, second.body) == ("429", 3, b'{"a": 1}')
    assert dict(second.headers) == dict(first.headers) | {"Content-Length": "8"}
