import gzip
import threading
from contextlib import closing

import pytest
from yarl import URL

from hermes_agent.toolservers import web
from hermes_tools import tool
from tests.hermes_tools.calls import failure, invoke
from tests.support.ports import free_address
from tests.support.web import WebServer


async def outcome(url, method="POST", effect="write", timeout=10):
    async def call():
        (await web.exchange(method, URL(url), timeout=timeout)).check(["s3cret-value"])

    return await invoke(tool(call, effect=effect))


@pytest.mark.parametrize(
    ("status", "as_write", "declined", "retried_as_read"),
    [
        (302, "outcome_unknown", False, False),
        (307, "error", True, False),
        (404, "error", True, False),
        (408, "outcome_unknown", False, True),
        (429, "error", True, False),
        (500, "error", False, False),
        (501, "error", False, False),
        (502, "outcome_unknown", False, True),
        (503, "outcome_unknown", False, True),
        (504, "outcome_unknown", False, True),
        (520, "outcome_unknown", False, True),
        (524, "outcome_unknown", False, True),
        (599, "outcome_unknown", False, True),
    ],
)
async def test_a_status_says_what_may_have_happened(status, as_write, declined, retried_as_read):
    seen = []

    def answer(exchange):
        seen.append(exchange.command)
        exchange.send(status, "Not for s3cret-value.", {"Location": "/elsewhere?s3cret-value"})

    with closing(WebServer(answer)) as server:
        write, read = await outcome(server.url), await outcome(server.url, "GET", "read")
    assert (failure(write)[0], write.declined) == (as_write, declined)
    assert (failure(read)[0], read.transient) == ("error", retried_as_read)
    assert str(status) in write.error and "s3cret" not in write.error + read.error
    assert seen == ["POST", "GET"]


@pytest.mark.parametrize("sent", [b"", b"nonsense\r\n\r\n", b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n{"])
async def test_a_write_whose_answer_is_lost_is_in_doubt_and_sent_once(sent, caplog):
    seen = []

    def answer(exchange):
        seen.append(exchange.command)
        exchange.wfile.write(sent)
        exchange.close_connection = True

    with closing(WebServer(answer)) as server:
        ended = await outcome(f"{server.url}/in-the-path", "PUT")
    assert (failure(ended)[0], seen) == ("outcome_unknown", ["PUT"])
    assert "in-the-path" not in ended.error + caplog.text


async def test_a_write_that_times_out_is_in_doubt():
    released = threading.Event()
    with closing(WebServer(lambda _: released.wait())) as server:
        status, error = failure(await outcome(server.url, timeout=1))
        released.set()
    assert status == "outcome_unknown" and "did not answer in 1 s" in error


async def test_a_write_that_never_connected_is_not_in_doubt():
    ended = await outcome(f"http://{free_address()}")
    assert (failure(ended)[0], ended.transient) == ("error", True)
    assert "connection refused" in ended.error


async def test_neither_a_connection_nor_a_cookie_is_kept():
    seen = []

    def answer(exchange):
        seen.append((exchange.connection, exchange.headers["Cookie"]))
        exchange.send(200, {}, {"Set-Cookie": "user=ana"})

    with closing(WebServer(answer)) as server:
        for _ in range(2):
            await web.exchange("GET", URL(server.url), timeout=10)
    assert seen[0][0] is not seen[1][0] and seen[1][1] is None


@pytest.mark.parametrize(("size", "whole"), [(1000, True), (1001, False), (20_000_000, False)])
async def test_the_limit_counts_decompressed_bytes(size, whole):
    packed = gzip.compress(bytes(size))
    with closing(WebServer(lambda exchange: exchange.send(200, packed, {"Content-Encoding": "gzip"}))) as server:
        reply = await web.exchange("GET", URL(server.url), timeout=10, limit=1000)
    assert (len(reply.body), reply.whole) == (1000, whole)


@pytest.mark.parametrize(
    ("media_type", "body", "parsed"),
    [
        ("application/problem+json", b'\xef\xbb\xbf{"a": 1}', {"a": 1}),
        ("application/json", b"OK", "OK"),
        ("application/json", b"", None),
        ("text/plain", b"007", "007"),
        ("text/csv; charset=gbk", "北京".encode("gbk"), "北京"),
        ("text/plain; charset=no-such", "北京".encode(), "北京"),
        ("text/html", '<meta charset="gbk">北京'.encode("gbk"), '<meta charset="gbk">北京'),
        ("text/plain", "北京".encode("utf-16"), "北京"),
        ("application/json", '["<meta charset=gbk>", "北京"]'.encode(), ["<meta charset=gbk>", "北京"]),
        (
            "application/pdf",
            b"%\xe2\xe3",
            {"media_type": "application/pdf", "bytes": 3, "note": "The content is not text."},
        ),
        ("image/png", b"\x89PNG\0", {"media_type": "image/png", "bytes": 5, "note": "The content is not text."}),
    ],
)
async def test_a_body_is_parsed_by_its_type(media_type, body, parsed):
    with closing(WebServer(lambda exchange: exchange.send(200, body, {"Content-Type": media_type}))) as server:
        assert (await web.exchange("GET", URL(server.url), timeout=10)).parsed() == parsed
