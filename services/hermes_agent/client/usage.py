# mypy: disable-error-code="empty-body"
"""The operation that reports usage."""

from dataclasses import dataclass
from typing import Annotated, Unpack

from hermes_agent.client.base import BaseClient
from hermes_agent.client.operations import About, Operation, Since, Until
from hermes_agent.client.requests import Who


@dataclass(frozen=True, kw_only=True)
class UsageLine:
    """What one user, agent, model or day used. `cost` is None with no prices, and partial if it omits a reply."""

    key: str
    runs: int
    input_tokens: int
    cached_input_tokens: int
    output_tokens: int
    cost: float | None
    cost_partial: bool


class UsageOperations(BaseClient):
    @Operation("GetUsage", "GET /usage", route_name="get_usage")
    async def usage(
        self,
        *,
        by: Annotated[str, About("One of user, agent, model and day.")] = "user",
        since: Since = None,
        until: Until = None,
        owner: Annotated[str | None, About("Only this user's usage, if the caller may see it.")] = None,
        **who: Unpack[Who],
    ) -> list[UsageLine]:
        """Add up runs, tokens and cost: the caller's own, or with the role `admin` everyone's."""
