"""The routes that say what a caller may start, and that start a run."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Request, Response
from pydantic import Field

from hermes_agent.client import Run
from hermes_agent.client.tasks import Agents
from hermes_agent.gateway import routers
from hermes_agent.gateway.bodies import Body, Json
from hermes_agent.gateway.callers import Caller
from hermes_agent.gateway.files import AttachmentsKey

router = routers.new(tags=["runs"])


class Turn(Body):
    role: str
    text: str
    attachments: AttachmentsKey = None


class Task(Body):
    input: str
    attachments: AttachmentsKey = None
    agent: str | None = None
    team: str | None = None
    session: str | None = None
    turns: Annotated[list[Turn] | None, Field(fail_fast=True, max_length=10_000)] = None
    resent: bool | None = None
    deliberate: bool | None = None
    context: dict[str, Any] | None = None
    typed: str | None = None
    suggested_steps: Annotated[list[str] | None, Field(fail_fast=True)] = None
    memory_namespace: str | None = None
    canary: bool | None = None
    request_key: str | None = None
    wait: bool = False


@dataclass(frozen=True, kw_only=True)
class Me(Agents):
    trace_url: str | None


@router.get("/me", response_model=Me)
async def get_me(caller: Caller, request: Request) -> Response:
    """Who the caller is taken for, and what they may start."""
    return Json(Me(**vars(await caller.client.list_agents(**caller.who)), trace_url=request.app.state.trace_url))


@router.post("/runs", response_model=Run)
async def start_run(task: Task, caller: Caller) -> Response:
    """Returns once the run is stored, or with `wait` once it ends or pauses. A `request_key` makes it repeatable."""
    options: dict[str, Any] = dict(task)
    options["turns"] = None if task.turns is None else [dict(turn) for turn in task.turns]
    start = caller.client.run if options.pop("wait") else caller.client.start
    return Json(await start(**options, **caller.who))
