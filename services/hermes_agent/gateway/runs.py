"""The routes of runs and their approvals."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Header, Query, Request, Response

from hermes_agent.client import Approval, Run, Step, Text
from hermes_agent.client.requests import RunOptions
from hermes_agent.gateway import sse
from hermes_agent.gateway.bodies import Body, Json, Texts
from hermes_agent.gateway.callers import Caller

LAST_SEQ = 2**32 - 1

router = APIRouter(tags=["runs"])


class Task(Body):
    input: str
    agent: str | None = None
    team: str | None = None
    session: str | None = None
    context: dict[str, Any] | None = None
    suggested_steps: Texts | None = None
    memory_namespace: str | None = None
    request_key: str | None = None
    wait: bool = False


class Edit(Body):
    """`arguments` replace the model's. They may be JSON text, which spares large integers from JavaScript."""

    arguments: dict[str, Any] | str | None = None


class Rejection(Body):
    reason: str | None = None


@dataclass
class Runs:
    runs: list[Run]
    next_page_token: str | None


@dataclass
class Approvals:
    approvals: list[Approval]


@router.post("/runs", response_model=Run)
async def start_run(task: Task, caller: Caller) -> Response:
    """Returns once the run is stored, or with `wait` once it ends or pauses. A `request_key` makes it repeatable."""
    options = RunOptions(
        agent=task.agent,
        team=task.team,
        session=task.session,
        context=task.context,
        suggested_steps=task.suggested_steps,
        memory_namespace=task.memory_namespace,
        request_key=task.request_key,
        user=caller.who["user"],
        roles=caller.who["roles"],
    )
    return Json(await (caller.client.run if task.wait else caller.client.start)(task.input, **options))


@router.get("/runs", response_model=Runs)
async def list_runs(
    caller: Caller,
    state: str | None = None,
    agent: str | None = None,
    trace_id: Annotated[str | None, Query(pattern="^[0-9a-f]{32}$")] = None,
    owner: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
    page_token: str = "",
) -> Response:
    """Newest first, without their calls. A page may be short and still not be the last."""
    runs, token = await caller.client._page_of_runs(
        caller.who, limit, page_token, state=state, agent=agent, trace_id=trace_id, owner=owner
    )
    return Json(Runs(runs, token or None))


@router.get("/runs/changes", response_class=Response, responses=sse.DESCRIBED)
async def watch_runs(caller: Caller, request: Request) -> Response:
    """A `change` event for each change of state after the response begins. After a break, list the runs again."""
    opened = asyncio.Event()
    await caller.client._startable(caller.who)  # a refusal of the stream itself could come after it had opened

    async def events() -> AsyncGenerator[bytes]:
        async with aclosing(caller.client._changes(caller.who, opened.set)) as changes:
            async for change in changes:
                yield sse.event("change", change)

    return sse.Stream(events(), opened=opened, until=request.app.state.draining)


@router.get("/runs/{run_id}", response_model=Run)
async def get_run(run_id: str, caller: Caller) -> Response:
    return Json(await caller.client.get_run(run_id, **caller.who))


@router.get("/runs/{run_id}/events", response_class=Response, responses=sse.DESCRIBED)
async def watch_run(
    run_id: str,
    caller: Caller,
    request: Request,
    after_seq: Annotated[int, Query(ge=0, le=LAST_SEQ)] = 0,
    stored_only: bool = False,
    last_event_id: Annotated[int, Header(ge=0, le=LAST_SEQ)] = 0,
) -> Response:
    """`step` events, whose id is their `seq`, `text` as the model writes, and last `run` or `error`."""

    async def events() -> AsyncGenerator[bytes]:
        after = max(after_seq, last_event_id)
        async with aclosing(
            caller.client.watch(run_id, after_seq=after, stored_only=stored_only, **caller.who)
        ) as watched:
            async for event in watched:
                if isinstance(event, Step):
                    yield sse.event("step", event, event.seq)
                else:
                    yield sse.event("text" if isinstance(event, Text) else "run", event)

    return sse.Stream(events(), until=request.app.state.draining)


@router.post("/runs/{run_id}/pause", response_model=Run)
async def pause_run(run_id: str, caller: Caller) -> Response:
    return Json(await caller.client.pause(run_id, **caller.who))


@router.post("/runs/{run_id}/resume", response_model=Run)
async def resume_run(run_id: str, caller: Caller) -> Response:
    return Json(await caller.client.resume(run_id, wait=False, **caller.who))


@router.post("/runs/{run_id}/cancel", response_model=Run)
async def cancel_run(run_id: str, caller: Caller) -> Response:
    return Json(await caller.client.cancel(run_id, **caller.who))


@router.post("/runs/{run_id}/retry", response_model=Run)
async def retry_run(run_id: str, caller: Caller) -> Response:
    return Json(await caller.client.retry(run_id, wait=False, **caller.who))


@router.get("/approvals", response_model=Approvals)
async def list_approvals(caller: Caller) -> Response:
    """The open ones, oldest first."""
    return Json(Approvals(await caller.client.list_approvals(**caller.who)))


@router.post("/approvals/{approval_id}/approve", response_model=Run)
async def approve(approval_id: str, caller: Caller, edit: Edit | None = None) -> Response:
    return Json(await caller.client.approve(approval_id, edit.arguments if edit else None, wait=False, **caller.who))


@router.post("/approvals/{approval_id}/reject", response_model=Run)
async def reject(approval_id: str, caller: Caller, rejection: Rejection | None = None) -> Response:
    reason = (rejection.reason if rejection else None) or ""
    return Json(await caller.client.reject(approval_id, reason, wait=False, **caller.who))
