"""An import is not sent its schema's defaults, and policy judges them all the same."""

import json
from contextlib import closing

import pytest

from tests.support.importing import ODD, importing
from tests.support.web import WebServer

TICKETS = {"mcp": {"command": [*ODD, "2025-06-18", "--tickets"]}}


async def test_an_mcp_tool_gets_only_what_was_given_and_the_model_reads_the_default(project, model):
    project.use_model(model)
    model.script("Done.")
    async with importing(project, tickets=TICKETS) as mesh:
        assert (await mesh.call("tickets.update", id="7")).result == {"id": "7"}
        assert (await mesh.call("tickets.update", state="open")).result == {"state": "open"}
        await mesh.client.run("Go.")
    offered, _ = model.requests[0].tools.values()
    assert offered["parameters"]["properties"]["state"] == {"description": 'Its state. Default: "open".'}
    assert offered["parameters"].keys() == {"type", "properties"}


@pytest.mark.parametrize(
    ("rule", "status"),
    [
        ({"when": "!has(arguments.force) || !arguments.force"}, "denied"),
        ({"arguments": {"force": {"one_of": [False], "optional": True}}}, "denied"),
        ({"require_approval": {"if": "has(arguments.force) && arguments.force"}}, "approval_required"),
        ({"when": 'arguments.state == "open"'}, "ok"),
    ],
)
async def test_a_rule_judges_the_default_that_the_server_will_apply(project, rule, status):
    project.configure(tool_policies=[{"tools": ["tickets.update"], **rule}])
    async with importing(project, tickets=TICKETS) as mesh:
        assert (await mesh.call("tickets.update", id="7")).status == status
        assert (await mesh.call("tickets.update", id="7", force=False)).result == {"id": "7", "force": False}


async def test_so_it_does_for_an_openapi_operation_but_for_the_body_of_a_patch(project):
    fields = {"title": {"type": "string"}, "public": {"type": "boolean", "default": True}}
    body = {"requestBody": {"content": {"application/json": {"schema": {"type": "object", "properties": fields}}}}}
    paths = {"/pages": {"post": {"operationId": "add", **body}, "patch": {"operationId": "edit", **body}}}
    project.write("api.json", json.dumps({"openapi": "3.1.0", "paths": paths}))
    private = {"public": {"one_of": [False], "optional": True}}
    project.configure(tool_policies=[{"tools": ["wiki.*"], "arguments": private}])
    with closing(WebServer(lambda exchange: exchange.send(200, json.loads(exchange.body)))) as service:
        async with importing(project, wiki={"openapi": {"spec": "api.json", "base_url": service.url}}) as mesh:
            assert (await mesh.call("wiki.add", title="Pay")).status == "denied"
            assert (await mesh.call("wiki.edit", title="Pay")).result == {"title": "Pay"}
