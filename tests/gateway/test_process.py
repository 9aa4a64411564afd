import re
import socket

import pytest

from hermes_agent import gateway
from hermes_agent.config import Config
from hermes_agent.gateway.service import Gateway
from hermes_agent.host import supervisor
from hermes_wire.errors import SetupError
from tests.support.ports import free_address
from tests.support.waiting import eventually
from tests.support.web import fetch_json


def test_serve_starts_it_and_keeps_its_key_from_tools(project):
    project.configure(services={"decision": free_address(), "gateway": free_address()})
    project.add_tools("import os\n@tool\ndef key() -> str:\n    return os.environ.get('HERMES_GATEWAY_KEY', 'none')")
    process = project.start("serve")
    url = eventually(lambda: re.search(r"HTTP API are at (http://[\d.:]+)", process.stderr), process)[1]
    assert url == f"http://{project.config['services']['gateway']}"
    assert fetch_json(f"{url}/v1/tools/call", {"tool": "key"})["result"] == "none"
    assert process.stop() == 0


async def test_a_taken_port_is_an_error_unless_any_will_do(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(SetupError, match="already in use"):
            await Gateway(Config(project.path), address, free_address()).__aenter__()
        async with Gateway(Config(project.path), address, free_address(), any_port=True) as moved:
            assert moved.address != address
            assert "Cannot reach the decision service" in await moved.readiness_problem()


async def test_it_does_not_listen_beyond_loopback_for_anyone(project):
    with pytest.raises(SetupError, match=r"Refusing to listen.*--insecure"):
        await Gateway(Config(project.path), "0.0.0.0:0", free_address()).__aenter__()


def test_serve_says_why_it_leaves_the_gateway_out(project, monkeypatch):
    project.configure(tls={"ca": "ca.pem", "cert": "cert.pem", "key": "key.pem", "mutual": True})
    assert "no certificate and no token" in supervisor._why_no_gateway(Config(project.path))
    project.configure(services={"gateway": free_address()})
    assert supervisor._why_no_gateway(Config(project.path)) == ""
    monkeypatch.setattr(gateway, "find_spec", lambda _: None)
    assert "[gateway]" in supervisor._why_no_gateway(Config(project.path))
