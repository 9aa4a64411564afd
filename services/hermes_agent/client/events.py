"""The client's methods for events and schedules."""

import secrets
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, Unpack

from hermes_agent.client.channel import Channel
from hermes_agent.client.errors import HermesError
from hermes_agent.client.requests import Who, as_json, build, state_number
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext

LONGEST_TTL_SECONDS = 3650 * 86400


@dataclass(frozen=True, kw_only=True)
class Message:
    """The fields are those of Event in decision.proto. `payload` is None where a long list had no room for it."""

    message_id: str
    trace_id: str
    event_type: str | None
    payload: dict[str, Any] | None
    state: str
    hop_count: int
    context: dict[str, Any]
    priority: int
    preferred: list[str]
    tags: list[str]
    reason: str | None
    subscriber: str | None
    run_id: str | None
    passed: list[dict[str, str]]
    scores: dict[str, float]
    cause_id: str | None
    publisher: str
    time: datetime
    expire_time: datetime | None
    cursor: int | None


@dataclass(frozen=True, kw_only=True)
class Schedule:
    name: str
    description: str
    cron: str
    timezone: str
    starts: str
    user: str
    next_time: str | None
    last_run_id: str | None
    note: str | None


class EventMethods:
    _channel: Channel

    async def publish(
        self,
        event_type: str | None,
        payload: Mapping[str, Any] | None = None,
        *,
        context: Mapping[str, Any] | None = None,
        message_id: str | None = None,
        priority: int = 0,
        preferred: Sequence[str] = (),
        tags: Sequence[str] = (),
        broadcast: bool = False,
        ttl: float | None = None,
        **who: Unpack[Who],
    ) -> Message:
        """Returns once it is stored. With no type, it goes to the subscriber that its text suits. `ttl` is seconds."""
        if isinstance(preferred, str) or isinstance(tags, str):
            raise TypeError("preferred and tags must be lists")
        if ttl is not None and not 0 < ttl <= LONGEST_TTL_SECONDS:
            raise ValueError("ttl must be seconds, above 0 and at most ten years")
        request = build(
            pb.PublishEventRequest,
            who,
            event_type=event_type,
            payload_json=as_json("payload", {} if payload is None else payload),
            context_json=as_json("context", context or {}),
            message_id=message_id or secrets.token_hex(13),  # so that it can be sent again if its answer is lost
            priority=priority,
            preferred=preferred,
            tags=tags,
            broadcast=broadcast,
            ttl=None if ttl is None else timedelta(seconds=ttl),
        )
        return message(await self._channel.insist(self._channel.stub.PublishEvent, request))

    async def get_events(
        self, message_id: str, *, wait: bool = False, publisher: str | None = None, **who: Unpack[Who]
    ) -> list[Message]:
        """The message and those that followed from it. With `wait`, once each has ended or waits for a person."""
        request = build(pb.GetEventsRequest, who, message_id=message_id, wait=wait, publisher=publisher)
        return list(map(message, (await self._channel.insist(self._channel.stub.GetEvents, request)).events))

    async def list_events(
        self, *, state: str | None = None, event_type: str | None = None, limit: int = 50, **who: Unpack[Who]
    ) -> list[Message]:
        """Newest first."""
        found: list[Message] = []
        number = state_number(pb.EventState, "EVENT_STATE_", state)
        request = build(pb.ListEventsRequest, who, state=number, event_type=event_type)
        while len(found) < limit:
            request.page_size = min(limit - len(found), 500)
            page = await self._channel.call(self._channel.stub.ListEvents, request)
            found += map(message, page.events)
            if not page.next_page_token:
                break
            request.page_token = page.next_page_token
        return found

    async def replay(self, message_id: str, *, publisher: str | None = None, **who: Unpack[Who]) -> Message:
        """Queue a dead, expired or unclaimed message again."""
        request = build(pb.ReplayEventRequest, who, message_id=message_id, publisher=publisher)
        return message(await self._channel.call(self._channel.stub.ReplayEvent, request))

    async def consume(
        self, *event_types: str, after_cursor: int = 0, stored_only: bool = False, **who: Unpack[Who]
    ) -> AsyncGenerator[Message]:
        """Each message of these types or globs. Keep the last one's `cursor`, to go on from there another time."""
        fields = {"event_types": event_types, "after_cursor": after_cursor, "stored_only": stored_only}
        request, patience = build(pb.ConsumeEventsRequest, who, **fields), self._channel.patience()
        while True:
            try:
                async with aclosing(self._channel.stream(self._channel.stub.ConsumeEvents, request)) as events:
                    async for event in events:
                        request.after_cursor, patience = event.cursor, self._channel.patience()
                        yield message(event)
                return
            except HermesError as error:
                await patience.bear(error)

    async def _triggers(
        self, who: Who, schedule: str = "", after: str = "", count: int = 1, *, check: bool = False
    ) -> pb.ListTriggersResponse:
        request = build(pb.ListTriggersRequest, who, schedule=schedule, after=after, count=count, check=check)
        return await self._channel.call(self._channel.stub.ListTriggers, request)

    async def _trigger(self, schedule: str, at: str, who: Who, request_key: str | None = None) -> str:
        """The run's id."""
        request = build(pb.TriggerScheduleRequest, who, schedule=schedule, at=at, request_key=request_key)
        return str((await self._channel.call(self._channel.stub.TriggerSchedule, request)).run_id)


def message(event: pb.Event) -> Message:
    return Message(
        message_id=event.message_id,
        trace_id=event.trace_id,
        event_type=event.event_type or None,
        payload=jsontext.parse(event.payload_json or "null"),
        state=pb.EventState.Name(event.state).removeprefix("EVENT_STATE_").lower(),
        hop_count=event.hop_count,
        context=jsontext.parse(event.context_json or "{}"),
        priority=event.priority,
        preferred=list(event.preferred),
        tags=list(event.tags),
        reason=event.reason or None,
        subscriber=event.subscriber or None,
        run_id=event.run_id or None,
        passed=[{"subscriber": each.subscriber, "reason": each.reason} for each in event.passed],
        scores=dict(sorted(event.scores.items(), key=lambda pair: -pair[1])),
        cause_id=event.cause_id or None,
        publisher=event.publisher,
        time=event.time.ToDatetime(UTC),
        expire_time=event.expire_time.ToDatetime(UTC) if event.HasField("expire_time") else None,
        cursor=event.cursor or None,
    )


def schedule(listed: pb.Trigger) -> Schedule:
    return Schedule(
        name=listed.name,
        description=listed.description,
        cron=listed.cron,
        timezone=listed.timezone,
        starts=listed.starts,
        user=listed.user,
        next_time=next(iter(listed.next_times), None),
        last_run_id=listed.last_run_id or None,
        note=listed.note or None,
    )
