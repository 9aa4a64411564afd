"""The routes that say what a caller may use, and the one that calls a tool."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from hermes_agent.client import Call
from hermes_agent.client.results import ToolInfo
from hermes_agent.gateway.bodies import Body, Json
from hermes_agent.gateway.callers import Caller

router = APIRouter(tags=["catalog"])


class DirectCall(Body):
    """`arguments` may be JSON text."""

    tool: str
    arguments: dict[str, Any] | str = Field(default_factory=dict)
    context: dict[str, Any] | None = None
    request_key: str | None = None


@dataclass
class Startable:
    name: str
    description: str


@dataclass
class Me:
    user: str
    operator: bool
    agents: list[Startable]
    teams: list[Startable]
    trace_url: str | None


@dataclass
class Tools:
    tools: list[ToolInfo]
    problems: list[str]


@router.get("/me", response_model=Me)
async def get_me(caller: Caller, request: Request) -> Response:
    """Who the caller is taken for, and what they may start."""
    known = await caller.client._startable(caller.who)
    agents, teams = ([Startable(each.name, each.description) for each in kind] for kind in (known.agents, known.teams))
    return Json(Me(known.user, known.operator, agents, teams, request.app.state.trace_url))


@router.get("/tools", response_model=Tools)
async def list_tools(caller: Caller) -> Response:
    """The tools that the user may call, and why others may be missing."""
    return Json(Tools(*await caller.client._catalog(caller.who)))


@router.post("/tools/call", response_model=Call)
async def call_tool(call: DirectCall, caller: Caller) -> Response:
    """With no model, under the same validation and policy. A call that is refused is a 200, and says so in `status`."""
    return Json(
        await caller.client.call_tool(
            call.tool, call.arguments, context=call.context, request_key=call.request_key, **caller.who
        )
    )
