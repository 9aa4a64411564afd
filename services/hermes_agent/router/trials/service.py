"""Serves the two trials, and turns their failures into gRPC statuses."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NoReturn

import grpc

from hermes_agent.config import Config, ConfigError
from hermes_agent.mesh.proto.internal.v1.router_pb2 import TestPolicyRequest
from hermes_agent.mesh.proto.v1.decision_pb2 import PolicyReplayReport, PolicyTestReport
from hermes_agent.router.catalog.catalog import Catalog
from hermes_agent.router.histories import Histories
from hermes_agent.router.policy.current import CurrentPolicy
from hermes_agent.router.policy.evaluator import Policy
from hermes_agent.router.policy.rules import compile_rules
from hermes_agent.router.trials import candidate, cases
from hermes_agent.router.trials.counts import TooMuchToCount
from hermes_agent.router.trials.past import Pasts
from hermes_agent.router.trials.replay import Replay
from hermes_agent.router.trials.testing import PolicyTest
from hermes_agent.store import StoreError
from hermes_wire import limits
from hermes_wire.servers import Rpc

AT_ONCE = 2
DETAIL_CHARACTERS = 800  # Clients drop a status of over 8 KiB, and percent-encoding may make a character nine bytes.


class _Busy(Exception):
    """The router has as many trials under way as it allows."""


@dataclass
class Trials:
    catalog: Catalog
    current: CurrentPolicy
    histories: Histories
    _running: int = 0

    async def test(self, request: TestPolicyRequest, rpc: Rpc) -> PolicyTestReport:
        try:
            with self._counted():
                parsed = await asyncio.to_thread(cases.parse, request.file_name, request.text)
                return await PolicyTest(self.catalog.offered, self.current.policy, request.agents).run(parsed)
        except (ConfigError, _Busy) as error:
            await _abort(rpc, error)

    async def replay(self, rpc: Rpc) -> PolicyReplayReport:
        try:
            with self._counted():
                return await self._replay(rpc)
        except (ConfigError, StoreError, TooMuchToCount, _Busy) as error:
            while await rpc.read() is not grpc.aio.EOF:  # A client that is still writing would lose the status.
                pass
            await _abort(rpc, error)

    async def _replay(self, rpc: Rpc) -> PolicyReplayReport:
        start = (await rpc.read()).start
        if start.store_id != self.histories.store.id:
            raise StoreError("The router's `store` is not the decision service's.")
        tools, in_force, config = self.catalog.offered, self.current.policy, self.current.config
        policy = await asyncio.to_thread(_compile, config, in_force, start.file_name, start.text)
        replay = Replay(tools, policy, Pasts(self.histories))
        while (event := await rpc.read()) is not grpc.aio.EOF:
            await replay.take(event)
        return replay.report

    @contextmanager
    def _counted(self) -> Iterator[None]:
        if self._running >= AT_ONCE:
            raise _Busy(f"The router has its limit of {AT_ONCE} policy tests and replays under way. Try again later.")
        self._running += 1
        try:
            yield
        finally:
            self._running -= 1


async def _abort(rpc: Rpc, error: Exception) -> NoReturn:
    code = grpc.StatusCode.UNAVAILABLE if isinstance(error, StoreError) else grpc.StatusCode.RESOURCE_EXHAUSTED
    code = grpc.StatusCode.INVALID_ARGUMENT if isinstance(error, ConfigError) else code
    await rpc.abort(code, limits.clipped(str(error), DETAIL_CHARACTERS))


def _compile(config: Config, in_force: Policy, file_name: str, text: str) -> Policy:
    """The text's policy, for the tools of the one in force. Raises ConfigError."""
    tried = candidate.with_policy(config, file_name, text)
    tools = sorted(in_force.tools, key=lambda tool: tool.name)
    return Policy(compile_rules(tried), tools, default_allows=tried.default_policy == "allow")
