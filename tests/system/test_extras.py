"""Each extra does its job when it is the only one installed. Installing uses the package index."""

import json
import os
import sys
import tomllib
import urllib.request
from contextlib import closing

import pytest

from tests.decision.api.test_oidc import Issuer
from tests.support.ports import free_address
from tests.support.servers import only_in_ci
from tests.support.waiting import eventually
from tests.support.web import WebServer, fetch_json
from tests.system.test_install import CHECKOUT, INSTALL_SECONDS, uv, wheel

EXTRAS = list(tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]["optional-dependencies"])
MCP_SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("notes")

@server.tool()
def ping() -> str:
    return "pong"

server.run()
"""
POST_TO_MODEL = """
import asyncio, json, sys
from hermes_agent.config import ModelSettings
from hermes_agent.decision.models.connection import Connection

async def post():
    connection = Connection(ModelSettings(name="m", **json.loads(sys.argv[1])))
    await connection.stream("/messages", b'{"model": "m"}', print)
    await connection.close()

asyncio.run(post())
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    only_in_ci("It installs each extra by itself, which takes minutes")
    return wheel(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module", params=EXTRAS)
def installed(request, built, tmp_path_factory):
    """The extra, and its environment's bin/. At this scope the machine's proxy settings are still in place."""
    folder, pins = tmp_path_factory.mktemp(request.param), CHECKOUT / "requirements" / "dev.txt"
    uv("venv", "--python", sys.executable, folder)
    uv("pip", "install", "--python", folder / "bin/python", "--constraints", pins, f"{built}[{request.param}]")
    return request.param, folder / "bin"


class Installation:
    def __init__(self, programs, project, fixture):
        self.programs, self.project, self.fixture = programs, project, fixture

    def start(self, *arguments, **env):
        return self.project.spawn(self.programs / "hermes", *arguments, env=env)

    def json(self, *arguments, **env):
        process = self.start(*arguments, "--json", **env)
        assert process.wait(INSTALL_SECONDS) == 0
        return process.json

    def add_tool(self):
        self.project.add_tools('@tool(effect="read")\ndef ping():\n    return "pong"\n')

    def ping(self, name="ping", **env):
        return self.json("tools", "call", name, "{}", **env)

    def serve(self, *arguments, listen, **env):
        process = self.start(*arguments, **env)
        process.wait_until_listening(listen)
        return process


def post_to_model(hermes, settings, env=lambda url: {}):
    """One stand-in on loopback plays both the model and the service that gives tokens."""
    answer = json.dumps({"access_token": "made-up", "expires_on": 2**32}).encode()
    with closing(WebServer(lambda exchange: exchange.send(200, answer))) as endpoint:
        given = json.dumps({"api": "anthropic", "base_url": endpoint.url} | settings)
        process = hermes.project.spawn(hermes.programs / "python", "-c", POST_TO_MODEL, given, env=env(endpoint.url))
        assert process.wait(INSTALL_SECONDS) == 0
    assert "made-up" in process.output


def use_anthropic(hermes):
    post_to_model(hermes, {})


def use_azure(hermes):
    identity = {"AZURE_TOKEN_CREDENTIALS": "ManagedIdentityCredential", "IDENTITY_HEADER": "made-up"}
    post_to_model(hermes, {"api": "chat", "platform": "azure"}, lambda url: identity | {"IDENTITY_ENDPOINT": url})


def use_bedrock(hermes):
    keys = {"AWS_ACCESS_KEY_ID": "made-up", "AWS_SECRET_ACCESS_KEY": "made-up", "AWS_EC2_METADATA_DISABLED": "true"}
    post_to_model(hermes, {"platform": "bedrock", "region": "r"}, lambda _: keys)


def use_vertex(hermes):
    settings = {"platform": "vertex", "region": "r", "api_key": "made-up"}
    post_to_model(hermes, settings, lambda _: {"GOOGLE_CLOUD_PROJECT": "shop"})
    renewal = "import google.auth.transport.requests"
    assert hermes.project.spawn(hermes.programs / "python", "-c", renewal).wait(INSTALL_SECONDS) == 0


def use_kafka(hermes):
    kafka = hermes.fixture("kafka")
    sink = {"events": ["ping"], "kafka": {"servers": kafka.servers, "topic": (topic := kafka.new_topic())}}
    hermes.project.configure(services={"decision": free_address()}, events={"sinks": {"out": sink}})
    serving = hermes.start("serve")
    eventually(lambda: "Hermes is ready" in serving.output, seconds=INSTALL_SECONDS)
    hermes.json("events", "publish", "ping", "{}")
    assert [each.value() for each in eventually(lambda: kafka.records(topic))] == [b"{}"]


def use_mcp(hermes):
    hermes.project.write("server.py", MCP_SERVER)
    hermes.project.configure(imports={"notes": {"mcp": {"command": [str(hermes.programs / "python"), "server.py"]}}})
    assert "pong" in str(hermes.ping("notes.ping")["result"])


def use_memory(hermes):
    """The local model's library is only imported, since its weights would have to be downloaded."""
    vector = b'{"data": [{"index": 0, "embedding": [1, 0]}]}'
    with closing(WebServer(lambda exchange: exchange.send(200, vector))) as endpoint:
        hermes.project.configure(embeddings={"model": "small", "base_url": endpoint.url})
        hermes.json("memory", "add", "Ana likes tea.", "--namespace", "notes")
        assert [fact["text"] for fact in hermes.json("memory", "search", "tea", "--namespace", "notes")] == [
            "Ana likes tea."
        ]
    imports = "import fastembed.common.model_description, huggingface_hub.constants"
    assert hermes.project.spawn(hermes.programs / "python", "-c", imports).wait(INSTALL_SECONDS) == 0


def use_mysql(hermes):
    server = hermes.fixture("mysql")
    hermes.project.configure(imports={"shop": {"sql": {"database": server.url(server.new_database())}}})
    assert hermes.json("tools", "call", "shop.query", '{"sql": "SELECT 6 * 7 AS n"}')["result"]["rows"] == [{"n": 42}]


def use_gateway(hermes):
    hermes.project.configure(services={"decision": free_address(), "gateway": (address := free_address())})
    serving = hermes.start("serve")
    eventually(lambda: "The console and the HTTP API are at" in serving.output, seconds=INSTALL_SECONDS)
    assert fetch_json(f"http://{address}/v1/runs")["runs"] == []


def use_oauth(hermes):
    answer = json.dumps({"access_token": "made-up"}).encode()
    with closing(WebServer(lambda exchange: exchange.send(200, answer))) as provider:
        client = {"token_url": provider.url, "client_id": "hermes", "client_secret": "secret"}
        hermes.project.configure(connections={"crm": {"grant": "client_credentials", "tools": ["ping"], **client}})
        source = 'def ping(context: ToolContext):\n    return len(context.token("crm"))\n'
        hermes.project.add_tools(f'from hermes_tools import ToolContext\n@tool(connections=["crm"])\n{source}')
        assert hermes.ping()["result"] == len("made-up")


def use_oidc(hermes):
    with closing(Issuer()) as issuer:
        hermes.add_tool()
        hermes.project.configure(auth={"oidc": {"issuer": issuer.url, "audience": "hermes"}})
        assert hermes.ping(HERMES_TOKEN=issuer.sign())["result"] == "pong"
        assert issuer.fetches


def use_postgres(hermes):
    hermes.project.configure(store=hermes.fixture("postgres").new_database())
    assert hermes.json("runs", "list") == []


def use_prometheus(hermes):
    listen, metrics = free_address(), free_address()
    settings = {"OTEL_METRICS_EXPORTER": "prometheus", "OTEL_EXPORTER_PROMETHEUS_PORT": metrics.rpartition(":")[2]}
    hermes.serve("service", "executor", "--listen", listen, listen=metrics, **settings)
    with urllib.request.urlopen(f"http://{metrics}/metrics") as response:
        assert b"# TYPE" in response.read()


def use_rabbitmq(hermes):
    hermes.add_tool()
    hermes.project.configure(
        services={"decision": free_address()},
        events={"broker": hermes.fixture("rabbitmq").url},
        subscribers={"pinger": {"events": ["ping"], "tool": "ping"}},
    )
    serving = hermes.start("serve")
    eventually(lambda: "Hermes is ready" in serving.output, seconds=INSTALL_SECONDS)
    assert "done" in str(hermes.json("events", "publish", "ping", "{}", "--wait"))


def use_redis(hermes):
    hermes.add_tool()
    limit = {"tools": ["ping"], "rate_limit": {"rate": "1/day"}}
    hermes.project.configure(rate_limit_store=hermes.fixture("valkey").url, tool_policies=[limit])
    assert hermes.ping()["result"] == "pong"


def test_an_extra_works_alone(installed, project, request):
    """A new extra fails here until it has a `use_` function."""
    extra, programs = installed
    project.env = {"PYTHONPATH": None, "VIRTUAL_ENV": None, "PATH": os.defpath}
    globals()[f"use_{extra}"](Installation(programs, project, request.getfixturevalue))
