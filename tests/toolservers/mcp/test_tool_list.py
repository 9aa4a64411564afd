import pytest
from mcp import Client
from mcp.server import Server
from mcp_types import ListToolsResult, Tool

from hermes_agent.toolservers.mcp import exchanges, tool_list
from hermes_agent.toolservers.redaction import Redactor


@pytest.mark.parametrize(("mode", "names"), [("auto", {"first", "second"}), ("legacy", {"first"})])
async def test_an_empty_cursor_is_followed_in_the_revisions_that_say_so(mode, names):
    async def page(_, params):
        name, cursor = ("second", None) if params and params.cursor == "" else ("first", "")
        return ListToolsResult(tools=[Tool(name=name, input_schema={"type": "object"})], next_cursor=cursor)

    server = Server("paged", on_list_tools=page)
    async with Client(server, mode=mode, middleware=[exchanges.middleware], cache=None) as client:
        assert (await tool_list.fetch(client, Redactor([]))).callable_names == names
