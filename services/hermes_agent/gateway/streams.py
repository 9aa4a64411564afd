"""The routes that answer with server-sent events."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from typing import Annotated, Any, TypeVar

from fastapi import Header, Query, Request, Response

from hermes_agent.client import Step, Text
from hermes_agent.client.inbox import InboxUpdate
from hermes_agent.client.results import Event
from hermes_agent.gateway import routers, sse
from hermes_agent.gateway.callers import Caller
from hermes_agent.gateway.parameters import LARGEST_UINT32

T = TypeVar("T")

LARGEST_CURSOR = 2**64 - 1

router = routers.new(tags=["streams"], default_response_class=Response, responses=sse.DESCRIBED)


@router.get("/runs/changes")
async def watch_runs(caller: Caller, request: Request, inbox: bool = False) -> Response:
    """A `change` event for each change of state after the response begins. After a break, list the runs again.

    With `inbox`, an `inbox` event comes at least every 5 s, and says whether what waits for the caller has `changed`.
    """
    opened = asyncio.Event()
    await caller.client.list_agents(**caller.who)  # A refusal of the stream itself could come after it had opened.
    if inbox:
        updates = caller.client.watch_inbox(on_open=opened.set, **caller.who)
        return _stream(request, updates, _inbox_events, opened=opened)
    changes = caller.client.watch_runs(on_open=opened.set, **caller.who)
    return _stream(request, changes, lambda change: sse.event("change", change), opened=opened)


@router.get("/runs/{run_id}/events")
async def watch_run(
    run_id: str,
    caller: Caller,
    request: Request,
    after_seq: Annotated[int, Query(ge=0, le=LARGEST_UINT32)] = 0,
    stored_only: bool = False,
    last_event_id: Annotated[int, Header(ge=0, le=LARGEST_UINT32)] = 0,
) -> Response:
    """`step` events, whose id is their `seq`, `text` as the model writes, and last `run` or `error`."""
    events = caller.client.watch(run_id, after_seq=max(after_seq, last_event_id), stored_only=stored_only, **caller.who)
    return _stream(request, events, _run_event)


@router.get("/runs/{run_id}/export")
async def export_run(run_id: str, caller: Caller, request: Request) -> Response:
    """An `entry` event for each entry of the run's log, as it is stored."""
    return _stream(
        request, caller.client.export_run(run_id, **caller.who), lambda line: sse.event("entry", line.encode())
    )


@router.get("/event-stream")
async def consume_events(
    caller: Caller,
    request: Request,
    event_type: Annotated[list[str], Query(description="A type or a glob. May be repeated.")],
    after_cursor: Annotated[int, Query(ge=0, le=LARGEST_CURSOR)] = 0,
    stored_only: bool = False,
    last_event_id: Annotated[int, Header(ge=0, le=LARGEST_CURSOR)] = 0,
) -> Response:
    """A `message` event for each message of these types, whose id is its `cursor`."""
    after = max(after_cursor, last_event_id)
    messages = caller.client.consume(*event_type, after_cursor=after, stored_only=stored_only, **caller.who)
    return _stream(request, messages, lambda message: sse.event("message", message, message.cursor))


def _inbox_events(update: InboxUpdate) -> bytes:
    changes = b"".join(sse.event("change", change) for change in update.runs)
    return changes + sse.event("inbox", {"changed": update.changed})


def _run_event(event: Event) -> bytes:
    if isinstance(event, Step):
        return sse.event("step", event, event.seq)
    return sse.event("text" if isinstance(event, Text) else "run", event)


def _stream(request: Request, source: AsyncGenerator[T], encode: Callable[[T], bytes], **options: Any) -> Response:
    """A response with an event for each item of the source. It ends when the gateway stops."""

    async def events() -> AsyncGenerator[bytes]:
        async with aclosing(source):
            async for item in source:
                yield encode(item)

    return sse.Stream(events(), until=request.app.state.draining, **options)
