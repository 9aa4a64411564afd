"""Every RPC of decision.proto, and every field of its request, can be reached from both Python clients and by HTTP.

Each public method and each route is called with a value for all that it takes, and what is sent is compared with the
proto's descriptors.
"""

import ast
import asyncio
import inspect
import re
import subprocess
import sys
import typing
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import pytest

import hermes_agent
from hermes_agent import AsyncClient, Client, HermesError
from hermes_agent.cli.app import app
from hermes_agent.client.channel import Channel
from hermes_agent.client.operations import OPERATIONS
from hermes_agent.client.requests import RPCS
from tests.compatibility import surface
from tests.support.gateway import gateway
from tests.support.manual import DOCS, ROOT
from tests.support.waiting import eventually_async

NOT_OFFERED = {
    "GetCatalog.known_digest": "It shares the request of ListTools, and a catalog has no digest.",
    "ListApprovals.page_token": "The clients read every page themselves.",
    "ListQuestions.page_token": "The clients read every page themselves.",
    "ListOutcomes.page_token": "The clients read every page themselves.",
    "SubmitCall.repeats": "The clients send it themselves, when the service asks.",
    "ExplainCall.call.request_key": "An explanation makes no call, so it has nothing to repeat.",
}
VALUES = {"state": ["failed", "dead"], "resolution": ["happened"], "run_id": ["a" * 26], "trace_id": ["a" * 32]}
VALUES["resent"] = VALUES["stuck"] = VALUES["deliberate"] = [True]
FILE = {"name": "a.txt", "media_type": "text/plain"}
BY_TYPE = {str: "x", bytes: b"x", int: 1, float: 1, Mapping: {"a": 1}, Sequence: ["x"], Callable: None, typing.Any: 1}
BY_SCHEMA = {"string": "x", "integer": 1, "number": 1, "object": {"a": 1}, "array": ["x"]}
PACKAGE = Path(hermes_agent.__file__).parent


def fields_of(path, descriptor):
    for field in descriptor.fields:
        if field.message_type and field.message_type.full_name.startswith("hermes."):
            yield from fields_of(f"{path}.{field.name}", field.message_type)
        else:
            yield f"{path}.{field.name}"


def fields_set(path, message):
    for field, value in message.ListFields():
        yield f"{path}.{field.name}"
        if field.message_type and field.message_type.full_name.startswith("hermes."):
            for each in value if field.is_repeated else [value]:
                yield from fields_set(f"{path}.{field.name}", each)


def missing(sent):
    wanted = {field for name, rpc in RPCS.items() for field in fields_of(name, rpc.input_type)}
    return wanted - {field for fields in sent for field in fields}


@pytest.fixture
def sent(monkeypatch):
    """The fields that were set in each request on its way to the service."""
    seen = []

    def watched(send):
        def watching(self, rpc, request, *arguments, **options):
            seen.append(set(fields_set(rpc, request)))
            return send(self, rpc, request, *arguments, **options)

        return watching

    for name in ("call", "stream"):
        monkeypatch.setattr(Channel, name, watched(getattr(Channel, name)))
    return seen


def value_for(name, kind, variant):
    """Each variant has the other truth value, and the other kind of state."""
    if name == "attachments":
        return [hermes_agent.Attachment(b"x", **FILE)]
    if name == "turns":
        return [{"role": "user", "text": "x", "attachments": value_for("attachments", kind, variant)}]
    while typing.get_origin(kind) is typing.Annotated or type(None) in typing.get_args(kind) or "|" in str(kind):
        kind = typing.get_args(kind)[0]
    if name in VALUES:
        return VALUES[name][variant % len(VALUES[name])]
    return not variant if kind is bool else BY_TYPE[typing.get_origin(kind) or kind]


def arguments_for(method, variant):
    positional, named = [], {}
    for name, parameter in inspect.signature(method).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            options = typing.get_args(parameter.annotation)[0].__annotations__
            named |= {key: value_for(key, kind, variant) for key, kind in options.items()}
        elif parameter.kind is parameter.KEYWORD_ONLY:
            named[name] = value_for(name, parameter.annotation, variant)
        else:
            positional.append(value_for(name, parameter.annotation, variant))
    return positional, named


def public_methods(kind):
    return {name for name in dir(kind) if not name.startswith("_")}


async def test_the_python_client_reaches_every_field_of_every_rpc(project, sent):
    async def attempt(method, variant):
        positional, named = arguments_for(method, variant)
        with suppress(HermesError):
            result = method(*positional, **named)
            await (anext(result, None) if inspect.isasyncgen(result) else result)

    async with gateway(project) as door:
        for name in public_methods(AsyncClient) - {"close", "with_token", "with_arguments"}:
            for variant in (0, 1):
                before, task = len(sent), asyncio.create_task(attempt(getattr(door.mesh.client, name), variant))
                await eventually_async(lambda task=task, before=before: task.done() or len(sent) > before)
                task.cancel()  # A stream may have no end.
                with suppress(asyncio.CancelledError):
                    await task
    assert missing(sent) == NOT_OFFERED.keys()


def test_the_blocking_client_has_each_method_in_blocking_form():
    assert public_methods(Client) == public_methods(AsyncClient) - {"with_token"}
    for name in public_methods(Client):
        blocking = getattr(Client, name)
        assert blocking.__wrapped__ is getattr(AsyncClient, name), f"`{name}` lacks @Operation"
        assert not inspect.iscoroutinefunction(blocking) and not inspect.isasyncgenfunction(blocking)


async def test_http_reaches_every_field_of_every_rpc(project, sent):
    def value(name, schema, variant):
        if name == "attachments":
            return [FILE | {"data": "eA=="}]
        if name == "turns":
            return [{"role": "user", "text": "x", "attachments": value("attachments", schema, variant)}]
        kind = schema.get("anyOf", [schema])[0].get("type", "object")
        if name == "claims" and kind == "string":
            return '{"a":1}'
        if name in VALUES:
            return VALUES[name][variant % len(VALUES[name])]
        return not variant if kind == "boolean" else BY_SCHEMA[kind]

    async with gateway(project) as door:
        _, described = await door.get("/openapi.json")
        for path, verb, route in [
            (path, *each) for path, verbs in described["paths"].items() for each in verbs.items()
        ]:
            if re.search("chat|models", path):
                continue
            for variant in (0, 1):
                query, body = {}, None
                for each in (each for each in route.get("parameters", ()) if each["in"] == "query"):
                    given = value(each["name"], each["schema"], variant)
                    query[each["name"]] = str(given) if isinstance(given, bool) else given
                if model := re.search(r"schemas/(\w+)", str(route.get("requestBody"))):
                    keys = described["components"]["schemas"][model[1]]["properties"]
                    body = {key: value(key, schema, variant) for key, schema in keys.items()}
                async with door.http.request(verb, re.sub("{.*}", "a" * 26, path), params=query, json=body) as response:
                    assert response.status != 500, path
        for path in ("/v1/hooks/x", "/v1/events?user=x&role=x"):  # Their bodies have no schema.
            await door.post(path, {"a": 1}, headers={"ce-specversion": "1.0"})
    # HTTP starts a run and then watches it, so that a refusal can have a status of its own.
    assert {field for field in missing(sent) if not field.startswith("StreamRun.")} == NOT_OFFERED.keys()


def test_a_declared_command_has_a_group_and_all_that_its_route_takes():
    commands = set(surface._commands("hermes", surface.typer.main.get_command(app)))
    for operation in (each for each in OPERATIONS if each.command):
        assert f"command hermes {operation.command}" in commands
    filters = {line.rpartition("?")[2] for line in surface._http() if line.startswith("http GET /v1/runs ?")}
    for name in filters - {"page_token", "claims"}:  # Every route takes claims, and only calls use them.
        assert f"command hermes runs list --{name.replace('_', '-')}" in commands


def test_the_manual_has_every_method_route_and_rpc():
    python, http, grpc = ((DOCS / f"{page}.md").read_text(encoding="utf-8") for page in ("python", "http", "grpc"))
    assert not [name for name in public_methods(AsyncClient) if f"`{name}(" not in python]
    assert not [name for name in RPCS if f"`{name}`" not in grpc]
    for path in {line.split()[2] for line in surface._http()}:
        whole, last = re.sub("{.*}", "[A-Z]+", path), path.rpartition("/")[2]
        assert re.search(f"{whole}`|`/{re.escape(last)}`", http), path


def test_nothing_outside_the_client_uses_its_private_members():
    def nodes(files):
        return [(file, node) for file in files for node in ast.walk(ast.parse(file.read_bytes()))]

    inside = set((PACKAGE / "client").glob("*.py"))
    names = {getattr(node, "attr", None) or getattr(node, "name", None) or "" for _, node in nodes(inside)}
    private = {name for name in names if re.match("_[a-zA-Z]", name)}
    outside = {*PACKAGE.rglob("*.py"), *ROOT.glob("benchmarks/*.py"), *ROOT.glob("examples/*/*.py")} - inside
    uses = []
    for file, node in nodes(file for file in outside if b"client" in file.read_bytes().lower()):
        if isinstance(node, ast.Attribute) and node.attr in private and ast.unparse(node.value) != "self":
            uses.append(f"{file}:{node.lineno}")
        if isinstance(node, ast.ImportFrom) and (node.module or "").startswith("hermes_agent.client"):
            uses += [f"{file}:{node.lineno}" for each in node.names if each.name.startswith("_")]
    assert "_channel" in private
    assert not uses


def test_a_type_checker_sees_both_clients_methods(tmp_path):
    program = """
from collections.abc import AsyncGenerator, Iterator
from typing import assert_type
from hermes_agent import AsyncClient, Call, Client, Message, Run

async def use(blocking: Client, waiting: AsyncClient) -> None:
    assert_type(blocking.get_run("id", user="ana"), Run)
    assert_type(blocking.call_tool("add", {"a": 1}), Call)
    assert_type(blocking.consume("order.*"), Iterator[Message])
    assert_type(await waiting.run("Go.", session="s"), Run)
    assert_type(waiting.consume("order.*"), AsyncGenerator[Message])
    blocking.get_run("id", usr="ana")  # type: ignore[call-arg]
"""
    (file := tmp_path / "program.py").write_text(program)
    checked = subprocess.run([sys.executable, "-m", "mypy", file], cwd=ROOT, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
