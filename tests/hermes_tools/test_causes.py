"""Real HTTP clients against a loopback server that misbehaves."""

import asyncio
import socket
import threading
import urllib.request
from contextlib import closing

import aiohttp
import httpx2
import pytest
import requests
import urllib3

from hermes_tools._causes import leaves_doubt, never_connected
from tests.support.ports import free_address
from tests.support.web import WebServer

CLIENTS = {
    "urllib": lambda url: urllib.request.urlopen(url, b"x", timeout=0.2),
    "requests": lambda url: requests.post(url, b"x", timeout=0.2),
    "httpx": lambda url: httpx2.post(url, content=b"x", timeout=0.2),
}


def raised_by(client, address):
    try:
        try:
            CLIENTS[client](f"http://{address}/")
        except Exception:
            raise RuntimeError("The payment failed.") from None
    except RuntimeError as error:
        return error


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("hangs_up", [True, False])
def test_a_request_that_got_no_answer_leaves_doubt_however_the_tool_wraps_it(client, hangs_up):
    with socket.create_server(("127.0.0.1", 0)) as server:
        if hangs_up:
            threading.Thread(target=lambda: server.accept()[0].recv(9999), daemon=True).start()
        assert leaves_doubt(raised_by(client, f"127.0.0.1:{server.getsockname()[1]}"))


@pytest.mark.parametrize("client", CLIENTS)
def test_a_refused_connection_leaves_none(client):
    error = raised_by(client, free_address())
    assert (leaves_doubt(error), never_connected(error)) == (False, True)


async def post_with_aiohttp(url):
    async with aiohttp.ClientSession(raise_for_status=True) as session:
        await session.post(url)


RAISING_FOR_STATUS = {
    "urllib": lambda url: urllib.request.urlopen(url, b"x"),
    "requests": lambda url: requests.post(url, b"x").raise_for_status(),
    "httpx": lambda url: httpx2.post(url, content=b"x").raise_for_status(),
    "aiohttp": lambda url: asyncio.run(post_with_aiohttp(url)),
    "urllib3": lambda url: urllib3.request("PUT", url, retries=urllib3.Retry(1, status_forcelist=range(400, 600))),
}


@pytest.mark.parametrize("client", RAISING_FOR_STATUS)
def test_a_status_that_a_proxy_gives_for_a_lost_answer_leaves_doubt(client):
    expected = {404: False, 500: False, 502: True, 503: True, 504: True, 524: True}
    with closing(WebServer(lambda exchange: exchange.send(int(exchange.path[1:]), "No."))) as server:
        for status, doubtful in expected.items():
            with pytest.raises(Exception, match=str(status)) as caught:
                RAISING_FOR_STATUS[client](f"{server.url}/{status}")
            assert leaves_doubt(caught.value) == doubtful, status


@pytest.mark.parametrize("method", ["POST", "GET"])
@pytest.mark.parametrize("client", ["httpx", "httpx, following", "requests", "aiohttp"])
def test_a_redirect_after_a_write_leaves_doubt_even_if_it_was_followed(client, method):
    async def with_aiohttp(url):
        async with aiohttp.ClientSession() as session:
            (await session.request(method, url)).raise_for_status()

    def answer(exchange):
        exchange.send(404 if exchange.path == "/receipt" else 303, "", headers={"Location": "/receipt"})

    send = {
        "httpx": lambda url: httpx2.request(method, url).raise_for_status(),
        "httpx, following": lambda url: httpx2.request(method, url, follow_redirects=True).raise_for_status(),
        "requests": lambda url: requests.request(method, url).raise_for_status(),
        "aiohttp": lambda url: asyncio.run(with_aiohttp(url)),
    }[client]
    with closing(WebServer(answer)) as server, pytest.raises(Exception, match=r"303|404") as caught:
        send(server.url)
    assert leaves_doubt(caught.value) == (method == "POST")


def test_other_errors_are_neither():
    assert not any(leaves_doubt(error) or never_connected(error) for error in (KeyError(), FileNotFoundError()))
