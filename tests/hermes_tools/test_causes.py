"""Real HTTP clients against a loopback server that misbehaves."""

import socket
import threading
import urllib.request

import httpx2
import pytest
import requests

from hermes_tools._causes import leaves_doubt, never_connected
from tests.support.ports import free_address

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


def test_other_errors_are_neither():
    assert not any(leaves_doubt(error) or never_connected(error) for error in (KeyError(), FileNotFoundError()))
