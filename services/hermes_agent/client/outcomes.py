"""The client's methods for writes whose outcome is unknown."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Unpack

from hermes_agent.client import results
from hermes_agent.client.channel import Channel
from hermes_agent.client.requests import Who, build
from hermes_agent.mesh import resolutions
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_agent.mesh.resolutions import Resolution


@dataclass(frozen=True, kw_only=True)
class UnknownOutcome:
    """A write that may or may not have happened. It is open until it has a `resolution`.

    A holder of one of `roles` resolves it, or with none its `user`. `resolvable` says whether this caller may.
    A direct call has no `run_id`.
    """

    outcome_id: str
    run_id: str | None
    user: str
    tool: str
    arguments: Any
    time: datetime
    reason: str
    roles: list[str]
    resolvable: bool
    resolution: Resolution | None
    resolved_by: str | None
    note: str | None
    resolve_time: datetime | None


class OutcomeMethods:
    _channel: Channel

    async def list_outcomes(
        self, *, include_resolved: bool = False, run_id: str | None = None, **who: Unpack[Who]
    ) -> list[UnknownOutcome]:
        """The open ones, oldest first. With `run_id`, only those of that run and its children."""
        found: list[UnknownOutcome] = []
        request = build(pb.ListOutcomesRequest, who, include_resolved=include_resolved, run_id=run_id)
        while True:
            page = await self._channel.call(self._channel.stub.ListOutcomes, request)
            found += map(_outcome, page.outcomes)
            if not page.next_page_token:
                return found
            request.page_token = page.next_page_token

    async def resolve_outcome(
        self, outcome_id: str, resolution: Resolution, note: str = "", **who: Unpack[Who]
    ) -> UnknownOutcome:
        """Record whether the write `happened` or `not-happened`."""
        if resolution not in resolutions.NUMBERS:
            raise ValueError("resolution must be `happened` or `not-happened`")
        fields = {"outcome_id": outcome_id, "resolution": resolutions.NUMBERS[resolution], "note": note}
        request = build(pb.ResolveOutcomeRequest, who, **fields)
        return _outcome(await self._channel.call(self._channel.stub.ResolveOutcome, request))


def _outcome(message: pb.UnknownOutcome) -> UnknownOutcome:
    return UnknownOutcome(
        outcome_id=message.outcome_id,
        run_id=message.run_id or None,
        user=message.user,
        tool=message.tool,
        arguments=results.arguments(message.arguments_json),
        time=message.time.ToDatetime(UTC),
        reason=message.reason,
        roles=list(message.roles),
        resolvable=message.resolvable,
        resolution=resolutions.NAMES.get(message.resolution),
        resolved_by=message.resolved_by or None,
        note=message.note or None,
        resolve_time=message.resolve_time.ToDatetime(UTC) if message.HasField("resolve_time") else None,
    )
