"""The RPCs with which a person decides approvals."""

import time

import grpc

from hermes_agent.decision.api import views
from hermes_agent.decision.api.callers import Caller, forbidden
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.api.serving import ID, page_token
from hermes_agent.decision.api.steering import Steering
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Decided, OpenApproval, Step
from hermes_agent.decision.runs import approvals, calls
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import limits, outcomes
from hermes_wire.servers import Rpc


class Deciding(Steering):
    async def ListApprovals(self, request: pb.ListApprovalsRequest, context: Rpc) -> pb.ListApprovalsResponse:
        async with self._serving(request, context) as caller:
            found, token = await self.approvals.page(caller.sight, caller.roles, page_token(request.page_token))
            wanted = (each for each in found if caller.only_user in ("", each.user))
            listed = [views.approval(each, caller) for each in wanted if not _has_expired(each)]
            return pb.ListApprovalsResponse(approvals=listed, next_page_token=token)

    async def DecideApproval(self, request: pb.DecideApprovalRequest, context: Rpc) -> pb.Run:
        gone = BadRequest(
            f"There is no open approval {request.approval_id[:64]!r}. It may be decided, have expired, need a role "
            "that you did not show, or belong to another project. A run's id is not an approval's.",
            grpc.StatusCode.NOT_FOUND,
        )

        async def load() -> RunState:
            run_id = ID.fullmatch(request.approval_id) and await self.approvals.run_of(request.approval_id)
            if not run_id or (state := await self.means.step_log.state(run_id)) is None:
                raise gone
            return state

        async def steps(state: RunState) -> list[Step]:
            approval = next((a for a in approvals.of_run(state) if a.asked.approval_id == request.approval_id), None)
            if approval is None or not (caller.sees(state) or caller.may_decide(approval)) or _has_expired(approval):
                raise gone
            if not caller.may_decide(approval):
                roles = " or ".join(f"`{role}`" for role in approval.asked.roles)
                others = "" if approval.asked.allow_self else ", other than the run's own user"
                who = f"someone with the role {roles}{others}" if roles else f"the run's user, `{approval.user}`"
                raise forbidden(f"This approval is decided by {who}.")
            if (
                request.HasField("arguments_json")
                and approval.asked.outcome_ids
                and not caller.stands_for(approval.user)
            ):
                raise forbidden(
                    "You rule on whether this call may be repeated. Only its user may change its arguments."
                )
            self._check_program(state)
            return [await self._decision(request, state, approval, caller)]

        async with self._serving(request, context) as caller:
            if len(request.reason) > limits.ERROR_CHARACTERS or (
                request.HasField("arguments_json") and not request.approve
            ):
                raise BadRequest(
                    f"A reason has at most {limits.ERROR_CHARACTERS:,} characters, and a rejection no arguments."
                )
            return views.run(await self._with_ancestors(await self._continue(load, steps, caller), caller), caller)

    async def _decision(
        self, request: pb.DecideApprovalRequest, state: RunState, approval: OpenApproval, caller: Caller
    ) -> Decided:
        asked = approval.asked
        arguments = asked.arguments_json if request.approve else ""
        if request.HasField("arguments_json"):  # judged now as the run's own call, and again when it is made
            call = calls.request(state, state.rounds[-1], asked.position)
            call.arguments_json = request.arguments_json
            answer = await self.means.tools.explain(call)
            if (status := outcomes.STATUS_NAMES[answer.status]) in ("invalid_arguments", "denied", "not_found"):
                refusal = f"{answer.reason} The approval is still open."
                raise BadRequest(refusal) if status == "invalid_arguments" else forbidden(refusal)
            arguments = answer.arguments_json
        return Decided(
            approval_id=asked.approval_id,
            verdict="approved" if request.approve else "rejected",
            by=caller.user,
            roles=caller.roles,
            actor=caller.actor,
            arguments_json=arguments,
            edited=request.approve and arguments != asked.arguments_json,
            reason=request.reason,
            outcome_ids=asked.outcome_ids,
        )


def _has_expired(approval: OpenApproval) -> bool:
    return approval.asked.expires_at is not None and approval.asked.expires_at <= time.time()
