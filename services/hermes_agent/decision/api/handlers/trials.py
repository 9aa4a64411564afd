"""The RPCs that try a policy on test cases or on past calls. The router does the judging."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import grpc

from hermes_agent.config import values
from hermes_agent.config.document import MAX_FILE_BYTES
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.handlers.base import Handlers
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.decision.runs import replay_events
from hermes_agent.mesh.links import LinkError
from hermes_agent.mesh.proto.internal.v1 import router_pb2
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext, limits
from hermes_wire.servers import Rpc

FILE_NAME_CHARACTERS = 256


class TrialHandlers(Handlers):
    async def TestPolicy(self, request: pb.TestPolicyRequest, caller: Caller, rpc: Rpc) -> pb.PolicyTestReport:
        caller.must_be_operator("test the policy")
        agents = {name: router_pb2.AgentScope(patterns=agent.tools) for name, agent in self.config.agents.items()}
        name = _checked_file(request.file_name or "cases.yaml", request.text)
        with _refusals_passed_on():
            return await self.router.test(
                router_pb2.TestPolicyRequest(text=request.text, file_name=name, agents=agents)
            )

    async def ReplayPolicy(self, request: pb.ReplayPolicyRequest, caller: Caller, rpc: Rpc) -> pb.PolicyReplayReport:
        caller.must_be_operator("replay past calls")
        name = _checked_file(request.file_name or "policy.yaml", request.text)
        try:
            start = time.time() - values.duration(request.since) if request.since else 0.0
        except ValueError as error:
            raise BadRequest(f"`since` {error}.") from None
        await self.router.flush_audit()
        with _refusals_passed_on():
            return await self.router.replay(name, request.text, replay_events.since(self.store, start))


def _checked_file(name: str, text: str) -> str:
    """The file's name, as errors show it. Raises BadRequest if the text is too large."""
    name = name[-FILE_NAME_CHARACTERS:]
    if (size := jsontext.size(text)) > MAX_FILE_BYTES:
        raise BadRequest(f"{name}: {limits.excess(size, MAX_FILE_BYTES)}.")
    return name


@contextmanager
def _refusals_passed_on() -> Iterator[None]:
    try:
        yield
    except LinkError as error:
        if error.code in (grpc.StatusCode.INVALID_ARGUMENT, grpc.StatusCode.RESOURCE_EXHAUSTED):
            raise BadRequest(str(error), error.code) from None
        raise
