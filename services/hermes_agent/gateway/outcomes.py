"""The routes of writes whose outcome is unknown."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Response

from hermes_agent.client import UnknownOutcome
from hermes_agent.gateway.bodies import Body, Json
from hermes_agent.gateway.callers import Caller
from hermes_agent.mesh.resolutions import Resolution

router = APIRouter(tags=["unknown outcomes"])


class Finding(Body):
    """`note` says how the person knows."""

    resolution: Resolution
    note: str | None = None


@dataclass
class Outcomes:
    outcomes: list[UnknownOutcome]


@router.get("/outcomes", response_model=Outcomes)
async def list_outcomes(
    caller: Caller,
    run_id: Annotated[str | None, Query(pattern="^[0-9a-f]{26}$")] = None,
    include_resolved: bool = False,
) -> Response:
    """The open ones, oldest first. With `run_id`, only those of that run and its children."""
    found = await caller.client.list_outcomes(run_id=run_id, include_resolved=include_resolved, **caller.who)
    return Json(Outcomes(found))


@router.post("/outcomes/{outcome_id}/resolve", response_model=UnknownOutcome)
async def resolve_outcome(outcome_id: str, finding: Finding, caller: Caller) -> Response:
    """Repeating a resolution changes nothing, and one that contradicts it is a 409."""
    return Json(await caller.client.resolve_outcome(outcome_id, finding.resolution, finding.note or "", **caller.who))
