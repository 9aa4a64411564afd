"""What all imports share, tried with MCP servers."""

import json
from contextlib import closing

import psutil
import pytest

from hermes_agent.client import Client
from hermes_agent.config import Config, ConfigError
from hermes_agent.host import serve_lock
from hermes_tools import tool
from tests.support.importing import NOTES, ODD, importing
from tests.support.mesh import mesh
from tests.support.ports import free_address
from tests.support.processes import has_ended
from tests.support.project import Project
from tests.support.scripted_model import call
from tests.support.waiting import eventually, eventually_async

ODD_SERVER = {"mcp": {"command": [*ODD, "2025-11-25"]}}
ORDER = {"id": 1, "card": "4111", "items": [{"sku": "a", "price": 2}]}
REPLY = {"result": {"content": [], "structuredContent": ORDER}}


async def test_the_common_keys_choose_and_shape_the_tools(project, model):
    @tool(name="odd.bare", effect="read")
    def own():
        return "own"

    project.use_model(model)
    project.configure(
        agents={"default": {"view": "brief"}}, tool_policies=[{"tools": ["tag:shop"], "allow_users": ["ana"]}]
    )
    keys = {
        "include": ["say*", "bare", "a_b"],
        "exclude": ["a_*", "odd.bare"],
        "effects": {"*": "idempotent", "say_it_": "read"},
        "fields": {"say*": ["id", "items.price"]},
        "views": {"brief": {"say_it_": ["id"]}},
        "tags": ["shop"],
    }
    async with importing(project, [own], odd=ODD_SERVER | keys) as served:
        listed = await served.client.list_tools(user="ana")
        assert {each.name: each.effect for each in listed} == {"odd.say_it_": "read", "odd.bare": "read"}
        assert (await served.call("odd.bare")).result == "own"
        assert (await served.call("odd.say_it_", reply=REPLY)).status == "denied"
        kept = await served.client.call_tool("odd.say_it_", {"reply": REPLY}, user="ana")
        assert kept.result == {"id": 1, "items": [{"price": 2}]}
        model.script(call("odd_say_it_", reply=REPLY), "Done.")
        assert (await served.client.run("Look.", user="ana")).calls[0].result == {"id": 1}
        assert served.server.problems == [
            "Import `odd`: `exclude` names `odd.bare`, which matches none of its tools. Names here have no prefix.",
            "Import `odd`: a tool with no name is left out.",
            "Import `odd`: `bare` is left out: tools/ has a tool named `odd.bare`",
        ]


@pytest.mark.parametrize(
    ("keys", "left_out"),
    [
        ({"exclude": ["wiki.deletePage"]}, {"deletePage"}),
        ({"exclude": ["delete_page"]}, {"deletePage"}),
        ({"exclude": ["deltePage"]}, {"deletePage"}),
        ({"exclude": ["delte*"]}, {"deletePage"}),
        ({"fields": {"GetUser": ["name"]}}, {"getUser"}),
        ({"fields": {"find": ["name"]}}, {"find_get_a", "find_get_b"}),
        ({"views": {"brief": {"getUsr": ["name"]}}}, {"getUser"}),
        ({"effects": {"getuser": "write"}}, {"getUser"}),
        ({"effects": {"deletepage": "read"}}, set()),
        ({"exclude": ["admin*"]}, set()),
    ],
)
async def test_a_slip_in_a_key_that_restricts_leaves_out_the_tool_that_it_may_mean(project, keys, left_out):
    routes = [
        ("/page", "delete", "deletePage"),
        ("/user", "get", "getUser"),
        ("/a", "get", "find"),
        ("/b", "get", "find"),
    ]
    paths = {path: {method: {"operationId": name}} for path, method, name in routes}
    project.write("api.json", json.dumps({"openapi": "3.1.0", "paths": paths}))
    wiki = {"openapi": {"spec": "api.json", "base_url": f"http://{free_address()}"}, **keys}
    async with importing(project, wiki=wiki) as served:
        names = {name.removeprefix("wiki.") for name in await served.effects()}
        assert sum("may mean it" in problem for problem in served.server.problems) == len(left_out)
    assert {"deletePage", "getUser", "find_get_a", "find_get_b"} - names == left_out


async def test_an_import_that_would_overfill_the_server_is_left_out(project, monkeypatch):
    monkeypatch.setattr("hermes_wire.limits.TOOLS_PER_SERVER", 7)
    async with importing(project, a=ODD_SERVER, b=ODD_SERVER, c=ODD_SERVER) as served:
        assert len(await served.effects()) == 6
        assert sum("its 3 tools are left out" in problem for problem in served.server.problems) == 1


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a: {}", "needs exactly one of mcp"),
        ("a.b: {mcp: {command: [x]}}", "must be named with"),
        ("a: {mcp: {}}", "needs either `command` or `url`"),
        ("a: {mcp: {command: []}}", "must list a program"),
        ("a: {mcp: {command: npx server}}", "list"),
        ("a: {mcp: {url: wiki}}", "must be a URL"),
        ("a: {mcp: {command: [x], headers: {A: b}}}", "`headers` only with `url`"),
        ("a: {mcp: {command: [x], env: {A=B: c}}}", "without `=`"),
        ("a: {mcp: {command: [x]}, effects: {b: reads}}", "idempotent"),
        ("a: {mcp: {command: [x]}, timeout: 0}", "above 0"),
    ],
)
def test_a_fault_in_the_config_is_named_with_its_line(project, text, said):
    project.write("config.yaml", f"imports:\n  {text}\n")
    with pytest.raises(ConfigError, match=rf"config.yaml\W+(line )?2.*{said}"):
        Config(project.path)


def test_a_variable_that_is_not_set_stops_a_command(project):
    project.write("config.yaml", "imports:\n  a:\n    mcp: {command: [x], env: {A: '${NOT_SET}'}}\n")
    said = project.run("tools", "list", code=2).stderr
    assert "NOT_SET" in said and "config.yaml:3" in said


def test_a_run_goes_on_without_a_broken_import_and_doctor_names_it(project, model, collector):
    project.use_model(model)
    project.configure(imports={"notes": {"mcp": {"command": NOTES}}, "gone": {"mcp": {"command": ["no-such-server"]}}})
    model.script(call("notes_about"), "Done.")
    ran = project.run("run", "Look.", "--json", env=collector.env)
    assert "Cannot run `no-such-server`" in ran.stderr
    _, trace_id, parent, _ = ran.json["calls"][0]["result"]["meta"]["traceparent"].split("-")
    assert trace_id == ran.json["trace_id"]
    spans = collector.wait_for_trace(trace_id, lambda spans: parent in [span.span_id for span in spans])
    assert [span.name for span in spans if span.span_id == parent] == ["invoke notes.about"]

    project.configure(imports={"gone": project.config["imports"]["gone"]})
    assert "Cannot run `no-such-server`" in project.run("tools", "list").stderr
    model.script("Fine.")
    assert "Cannot run `no-such-server`" in json.dumps(project.json("doctor", code=1))


def test_a_stubborn_child_ends_when_hermes_serve_is_killed(project):
    address = free_address()
    project.configure(services={"decision": address}, imports={"notes": {"mcp": {"command": [*NOTES, "--stubborn"]}}})
    process = project.start("serve")
    eventually(lambda: serve_lock.find(project.path), process)
    with Client(address) as client:
        child = psutil.Process(client.call_tool("notes.about").result["pid"])
    process.kill()
    eventually(lambda: has_ended(child))


async def test_a_tool_server_in_consul_passes_changes_on(project, tmp_path, consul, quick_reload):
    team = Project(tmp_path / "team")
    team.configure(discovery={"consul": consul.url}, imports={"notes": {"mcp": {"command": [*NOTES, "--stubborn"]}}})
    project.configure(discovery={"consul": consul.url})
    with closing(team):
        process = team.start_tools("--name", "team")
        async with mesh(project) as running:

            async def result(name, /, **arguments):
                return (await running.client.call_tool(name, arguments)).result

            child = psutil.Process((await eventually_async(lambda: result("notes.about")))["pid"])
            await result("notes.learn", name="new")
            assert await eventually_async(lambda: result("notes.new")) == "learnt"
        assert "describe" not in process.stderr  # advice is for the authors of tools/
        process.kill()
        eventually(lambda: has_ended(child))
