"""The client's methods for tools."""

from collections.abc import Mapping
from typing import Any, Unpack

from hermes_agent.client import requests, results
from hermes_agent.client.channel import Channel
from hermes_agent.client.requests import Who, build
from hermes_agent.client.results import Call, ToolInfo
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext, limits


class ToolMethods:
    _channel: Channel

    async def list_tools(self, **who: Unpack[Who]) -> list[ToolInfo]:
        """The tools that the user may call."""
        return (await self._catalog(who))[0]

    async def call_tool(
        self,
        tool: str,
        arguments: Mapping[str, Any] | str = "{}",
        *,
        context: Mapping[str, Any] | None = None,
        request_key: str | None = None,
        **who: Unpack[Who],
    ) -> Call:
        """Call one tool with no model, under the same validation and policy. `arguments` may be JSON text.

        With a `request_key` it is safe to repeat, and is repeated if the connection breaks.
        """
        if (size := jsontext.size(text := requests.arguments(arguments))) > limits.JSON_BYTES:
            error = limits.arguments_too_large(size)
            return Call(tool=tool, arguments=None, status="invalid_arguments", error=error)
        send = self._channel.insist if request_key else self._channel.call
        return results.call(
            await send(self._channel.stub.CallTool, requests.call(tool, text, context, who, request_key))
        )

    async def _search_tools(self, query: str, top: int, agent: str | None, who: Who) -> pb.SearchToolsResponse:
        request = build(pb.SearchToolsRequest, who, query=query, top=top, agent=agent)
        return await self._channel.call(self._channel.stub.SearchTools, request)

    async def _explain(
        self, tool: str, arguments: str, agent: str | None, who: Who, context: Mapping[str, Any] | None
    ) -> pb.Explanation:
        call = requests.call(tool, requests.arguments(arguments), context, who)
        return await self._channel.call(
            self._channel.stub.ExplainCall, build(pb.ExplainCallRequest, {}, call=call, agent=agent)
        )

    async def check_policy(self, **who: Unpack[Who]) -> list[str]:
        """The mistakes in `tool_policies`, given the tools that the mesh has. It needs the role `admin`."""
        return list((await self._whole_catalog(who)).policy_problems)

    async def _whole_catalog(self, who: Who) -> pb.Catalog:
        return await self._channel.call(self._channel.stub.GetCatalog, build(pb.ListToolsRequest, who))

    async def _catalog(self, who: Who) -> tuple[list[ToolInfo], list[str]]:
        """The tools, and why others may be missing."""
        listing = await self._channel.call(self._channel.stub.ListTools, build(pb.ListToolsRequest, who))
        return [results.tool(listed) for listed in listing.tools], list(listing.problems)
