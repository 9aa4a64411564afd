"""The routes of events and schedules."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import Field

from hermes_agent.client import Message, Run
from hermes_agent.client.events import LONGEST_TTL_SECONDS, Schedule, schedule
from hermes_agent.client.requests import build
from hermes_agent.gateway.bodies import Body, Json, Texts
from hermes_agent.gateway.callers import Caller
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb

router = APIRouter(tags=["events and schedules"])

Publisher = Annotated[str | None, Query(description="Whose message, where several publishers have used its id.")]


class Publication(Body):
    """With no `event_type`, it goes to the subscriber that its text suits. `ttl` is seconds."""

    event_type: str | None = None
    payload: dict[str, Any] | None = None
    context: dict[str, Any] | None = None
    message_id: str | None = None
    priority: Annotated[int, Field(ge=0, le=9)] = 0
    preferred: Texts = Field(default_factory=list)
    tags: Texts = Field(default_factory=list)
    broadcast: bool = False
    ttl: Annotated[float, Field(gt=0, le=LONGEST_TTL_SECONDS)] | None = None


class Firing(Body):
    """`at` is the ISO 8601 time that the run takes for now. A `request_key` makes it repeatable."""

    at: str | None = None
    request_key: str | None = None


@dataclass
class Events:
    events: list[Message]


@dataclass
class Schedules:
    schedules: list[Schedule]


@router.post("/events", response_model=Message)
async def publish_event(publication: Publication, caller: Caller) -> Response:
    """Returns once it is stored. A `message_id` makes it repeatable."""
    return Json(await caller.client.publish(**dict(publication), **caller.who))


@router.get("/events", response_model=Events)
async def list_events(
    caller: Caller,
    state: str | None = None,
    event_type: str | None = None,
    limit: Annotated[int, Query(ge=1, le=500)] = 50,
) -> Response:
    """Newest first."""
    return Json(Events(await caller.client.list_events(state=state, event_type=event_type, limit=limit, **caller.who)))


@router.get("/events/{message_id:path}", response_model=Events)
async def get_events(message_id: str, caller: Caller, publisher: Publisher = None) -> Response:
    """The message and those that followed from it."""
    return Json(Events(await caller.client.get_events(message_id, publisher=publisher, **caller.who)))


@router.post("/events/{message_id:path}/replay", response_model=Message)
async def replay_event(message_id: str, caller: Caller, publisher: Publisher = None) -> Response:
    """Queues a dead, expired or unclaimed message again."""
    return Json(await caller.client.replay(message_id, publisher=publisher, **caller.who))


@router.get("/schedules", response_model=Schedules)
async def list_schedules(caller: Caller) -> Response:
    return Json(Schedules([schedule(each) for each in (await caller.client._triggers(caller.who)).schedules]))


@router.post("/schedules/{name:path}/trigger", response_model=Run)
async def trigger_schedule(name: str, caller: Caller, firing: Firing | None = None) -> Response:
    """Starts its run now, as the schedule's own user."""
    channel = caller.client._channel
    request = build(pb.TriggerScheduleRequest, caller.who, schedule=name, **dict(firing or Firing()))
    started = await channel.call(channel.stub.TriggerSchedule, request)
    return Json(await caller.client._whole(started, caller.who))
