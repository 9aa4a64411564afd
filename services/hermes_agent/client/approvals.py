# mypy: disable-error-code="empty-body"
"""The operations on calls that wait for a person's approval, and the asking of an `on_approval` function."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing, suppress
from dataclasses import replace
from typing import Annotated, Any, Unpack

from hermes_agent.client.errors import HermesError
from hermes_agent.client.operations import About, Operation
from hermes_agent.client.requests import Who
from hermes_agent.client.results import Approval, ApprovalRecord, Event, Run, Step
from hermes_agent.client.runs import RunOperations
from hermes_wire import limits

OnApproval = Callable[[Approval], Any]


class ApprovalOperations(RunOperations):
    @Operation("ListApprovals", "GET /approvals", "approvals list")
    async def list_approvals(self, **who: Unpack[Who]) -> list[Approval]:
        """List the open approvals, oldest first."""

    @Operation("GetApproval", "GET /approvals/{approval_id}", "approvals show", retry=True)
    async def get_approval(
        self,
        approval_id: Annotated[str, About(metavar="ID")],
        *,
        wait_seconds: Annotated[int, About("Wait this long for a call that is under way.", ge=0, le=60)] = 0,
        with_schema: Annotated[bool, About("Add the tool's schema to the JSON, if you may decide.")] = False,
        **who: Unpack[Who],
    ) -> ApprovalRecord:
        """Show an approval, who decided it, and what became of its call."""

    @Operation("ListDecidedApprovals", "GET /decided-approvals", "approvals decided", retry=True)
    async def list_decided_approvals(
        self, *, limit: Annotated[int, About("At most this many.", ge=1, le=100)] = 20, **who: Unpack[Who]
    ) -> list[ApprovalRecord]:
        """List the latest closed approvals, who decided each, and what became of its call."""

    @Operation()
    async def with_arguments(self, approval: Approval, **who: Unpack[Who]) -> Approval:
        """One of a run's approvals with its `arguments`, which are None where the run had no room for them."""
        listed = await self.list_approvals(**who) if approval.arguments is None else []
        return next((each for each in listed if each.approval_id == approval.approval_id), approval)

    @Operation(route="POST /approvals/{approval_id}/approve", fixed={"wait": False})
    async def approve(
        self,
        approval_id: str,
        arguments: Mapping[str, Any] | str | None = None,
        *,
        wait: bool = True,
        **who: Unpack[Who],
    ) -> Run:
        """Let a call be made. `arguments`, which may be JSON text, replace the model's."""
        return await self._decide(approval_id, wait, who, approve=True, arguments=arguments)

    @Operation(route="POST /approvals/{approval_id}/reject", fixed={"wait": False})
    async def reject(self, approval_id: str, reason: str | None = "", *, wait: bool = True, **who: Unpack[Who]) -> Run:
        """Refuse a call. The model is told the reason, and goes on."""
        return await self._decide(approval_id, wait, who, reason=reason)

    async def _decide(self, approval_id: str, wait: bool, who: Who, **answer: object) -> Run:
        run = await self._continue("DecideApproval", wait, who, approval_id=approval_id, **answer)
        if wait:
            with suppress(HermesError):  # The decision is stored, so the request must not seem to have failed.
                return replace(run, decided_call=(await self.get_approval(approval_id, **who)).call)
        return run


async def watch_and_decide(
    client: ApprovalOperations, events: AsyncGenerator[Event], on_approval: OnApproval | None, who: Who
) -> AsyncGenerator[Event]:
    """Pass on a run's events, and watch it past each pause for an approval that `on_approval` decides."""
    after_seq = 0
    while True:
        async with aclosing(events):
            async for event in events:
                if isinstance(event, Run):
                    run = event
                else:
                    after_seq = event.seq if isinstance(event, Step) else after_seq
                    yield event
        if not (on_approval and await decide_one(client, run, on_approval, who)):
            yield run
            return
        events = client.watch(run.run_id, after_seq=after_seq, **who)


async def decide_one(client: ApprovalOperations, run: Run, on_approval: OnApproval, who: Who) -> bool:
    """Ask `on_approval` about the run's approvals until it decides one. Returns whether it did."""
    for approval in run.approvals:
        if not approval.decidable:
            continue
        answer = await asyncio.to_thread(on_approval, await client.with_arguments(approval, **who))
        answer = await answer if inspect.isawaitable(answer) else answer
        if answer is None:
            continue
        if not isinstance(answer, bool | Mapping):
            raise TypeError(f"on_approval must return True, False, a mapping or None, not {type(answer).__name__}")
        try:
            if answer is False:
                await client.reject(approval.approval_id, wait=False, **who)
            else:
                await client.approve(approval.approval_id, None if answer is True else answer, wait=False, **who)
        except HermesError as error:
            if error.code == "ABORTED" and answer is True:  # The call can no longer run, and the model is told why.
                reason = str(error).partition(" The approval is still open")[0][: limits.ERROR_CHARACTERS]
                await client.reject(approval.approval_id, reason, wait=False, **who)
            elif error.code != "NOT_FOUND":  # NOT_FOUND means that it has expired, or that somebody else has decided.
                raise
        return True
    return False
