"""Requests after a connection's first, against servers on loopback that write HTTP by hand."""

import asyncio
import gzip
import re
import ssl
from contextlib import asynccontextmanager

import pytest
import trustme

from hermes_agent.config import ModelSettings
from hermes_agent.decision.models import clients, events
from hermes_agent.decision.models.connection import Connection
from hermes_agent.decision.models.errors import ModelError

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
CHUNKED = HEAD + b"Transfer-Encoding: chunked\r\n\r\n"
DONE = b"data: [DONE]\n\n"
MANY = 3 * events.EVENTS_AT_ONCE


def chunk(data):
    return b"%x\r\n%b\r\n" % (len(data), data)


def event(number):
    return b'data: {"n": %d}\n\n' % number


WHOLE = CHUNKED + chunk(event(0) + DONE) + chunk(b"")


class Endpoint:
    """Answers its first request in full, and each later one by `answer`."""

    def __init__(self, answer):
        self.answer, self.heads, self.connections, self.taken = answer, [], 0, []

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while True:
                self.heads.append(head := await reader.readuntil(b"\r\n\r\n"))
                await reader.readexactly(int(re.search(rb"(?i)content-length: (\d+)", head)[1]))
                await self.answer(writer) if len(self.heads) > 1 else writer.write(WHOLE)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    async def ask(self):
        self.taken.clear()
        await self.connection.stream("/route", b"{}", lambda value: self.taken.append(value["n"]))
        return self.taken


@asynccontextmanager
async def endpoint(answer, url="http://127.0.0.1:{}/v1", tls=None):
    made = Endpoint(answer)
    async with await asyncio.start_server(made.serve, "127.0.0.1", 0, ssl=tls) as server:
        made.port = server.sockets[0].getsockname()[1]
        made.connection = Connection(ModelSettings(name="m", base_url=url.format(made.port)))
        try:
            yield made
        finally:
            await made.connection.close()


def writing(data, *, close=False):
    async def answer(writer):
        writer.write(data)
        if close:
            writer.close()

    return answer


def trickling(ending, *, close=False):
    async def answer(writer):
        writer.write(CHUNKED)
        for number in range(MANY):
            writer.write(chunk(event(number)))
            await asyncio.sleep(0.002)
        await writing(ending, close=close)(writer)

    return answer


@pytest.fixture
def no_tick(monkeypatch):
    monkeypatch.setattr(events, "next_tick", lambda now: now + 3600)


async def test_requests_share_a_connection_and_keep_the_query():
    async with endpoint(writing(WHOLE), "http://127.0.0.1:{}/v1?api-version=a%20b") as server:
        assert [list(await server.ask()) for _ in range(3)] == [[0]] * 3
    assert server.connections == 1
    assert len({head.partition(b"\r\n")[0] for head in server.heads}) == 1


@pytest.mark.parametrize(
    ("response", "close"),
    [
        (b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + WHOLE, False),
        (HEAD + b"\r\n" + event(0) + DONE, True),
        (HEAD + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(event(0) + DONE), True),
    ],
    ids=["an interim response", "a body that ends with its connection", "gzip"],
)
async def test_other_forms_of_a_response_read_alike(response, close):
    async with endpoint(writing(response, close=close)) as server:
        assert [list(await server.ask()) for _ in range(3)] == [[0]] * 3


@pytest.mark.parametrize("response", [b"", b"SSH-2.0-OpenSSH\r\n\r\n", CHUNKED + chunk(event(0))])
async def test_a_broken_response_is_a_lost_connection(response):
    async with endpoint(writing(response, close=True)) as server:
        await server.ask()
        with pytest.raises(ModelError) as caught:
            await server.ask()
    assert (caught.value.kind, caught.value.transient) == ("connection_lost", True)


async def test_a_body_that_stops_being_http_while_it_is_gathered_is_a_lost_connection():
    async with endpoint(trickling(b"no size\r\n")) as server:
        await server.ask()
        with pytest.raises(ModelError) as caught:
            await server.ask()
    assert (caught.value.kind, server.taken[0]) == ("connection_lost", 0)


@pytest.mark.parametrize(("status", "said"), [(b"204", "did not answer with JSON"), (b"304", "has moved")])
async def test_a_status_without_a_body_is_explained(status, said):
    async with endpoint(writing(b"HTTP/1.1 %b None\r\n\r\n" % status)) as server:
        await server.ask()
        with pytest.raises(ModelError, match=said):
            await server.ask()


async def test_a_load_balancers_cookie_goes_back_to_it():
    answer = writing(WHOLE.replace(b"\r\n", b"\r\nSet-Cookie: server=b\r\n", 1))
    async with endpoint(answer, "http://localhost:{}/v1") as server:
        for _ in range(3):
            await server.ask()
    assert [b"cookie: server=b\r\n" in head for head in server.heads] == [False, False, True]


async def test_the_end_of_a_reply_does_not_wait_for_a_tick(no_tick):
    async with endpoint(trickling(chunk(DONE) + chunk(b""))) as server, asyncio.timeout(30):
        await server.ask()
        assert await server.ask() == list(range(MANY))


async def test_the_first_events_are_taken_at_once_and_the_rest_are_gathered(no_tick):
    seen = []

    async def answer(writer):
        writer.write(CHUNKED)
        for number in range(MANY):
            writer.write(chunk(event(number)))
            while len(server.taken) <= number < events.EVENTS_AT_ONCE:
                await asyncio.sleep(0.001)
        await asyncio.sleep(0.05)
        seen.append(len(server.taken))
        writer.write(chunk(DONE) + chunk(b""))

    async with endpoint(answer) as server, asyncio.timeout(30):
        await server.ask()
        assert await server.ask() == list(range(MANY))
    assert seen == [events.EVENTS_AT_ONCE]


@pytest.mark.parametrize("close", [True, False], ids=["hangs up", "stays silent"])
async def test_a_gathered_reply_is_whole_although_its_body_is_never_ended(close):
    async with endpoint(trickling(chunk(DONE), close=close)) as server:
        await server.ask()
        assert await server.ask() == list(range(MANY))
        assert await server.ask() == list(range(MANY))
    assert server.connections == 2


async def test_a_cancelled_request_leaves_nothing_for_the_next_to_read():
    async with endpoint(trickling(chunk(DONE) + chunk(b""))) as server:
        await server.ask()
        asking = asyncio.create_task(server.ask())
        while len(server.taken) < 2:
            await asyncio.sleep(0.001)
        asking.cancel()
        await asyncio.wait([asking])
        assert await server.ask() == list(range(MANY))


@pytest.fixture
def tls(monkeypatch, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    return context


@pytest.mark.parametrize("scheme", ["https", "http"])
async def test_each_new_connection_goes_through_the_proxy_with_its_password(monkeypatch, tls, scheme):
    asked = []

    async def pass_on(reader, writer):
        while data := await reader.read(65536):
            writer.write(data)
        writer.close()

    async def proxy(reader, writer):
        asked.append(head := await reader.readuntil(b"\r\n\r\n"))
        from_server, to_server = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n") if head.startswith(b"CONNECT") else to_server.write(head)
        await asyncio.gather(pass_on(reader, to_server), pass_on(from_server, writer), return_exceptions=True)

    closing = writing(HEAD + b"\r\n" + event(0) + DONE, close=True)
    url, context = scheme + "://127.0.0.1:{}/v1", tls if scheme == "https" else None
    async with await asyncio.start_server(proxy, "127.0.0.1", 0) as middle, endpoint(closing, url, context) as server:
        monkeypatch.setattr(
            clients, "proxy_for", lambda _: f"http://a:b@127.0.0.1:{middle.sockets[0].getsockname()[1]}"
        )
        assert [list(await server.ask()) for _ in range(3)] == [[0]] * 3
    assert len(asked) == server.connections > 1
    assert all(b"Proxy-Authorization: Basic YTpi" in head for head in asked)
    assert scheme == "http" or not any(b"YTpi" in head for head in server.heads)
