"""The RPC that shows what is used of budgets."""

import contextlib

from hermes_agent.decision.api import requests, views
from hermes_agent.decision.api.callers import Caller
from hermes_agent.decision.api.handlers.base import Handlers
from hermes_agent.decision.loop.steps import AgentSpec
from hermes_agent.decision.runs.budgets import counts
from hermes_agent.decision.runs.budgets.room import Standing
from hermes_agent.decision.runs.definitions import TEAM
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext
from hermes_wire.servers import Rpc


class BudgetHandlers(Handlers):
    async def ListBudgets(self, request: pb.ListBudgetsRequest, caller: Caller, rpc: Rpc) -> pb.ListBudgetsResponse:
        config, listed = self.config, pb.ListBudgetsResponse()
        if request.key:
            caller.must_be_operator("see the budgets of any key")
            key: object = requests.name("key", request.key)
            with contextlib.suppress(ValueError):
                key = jsontext.parse(request.key) if request.key.startswith("[") else key
            found = [counts.Count.of(each, key if each.key else None, config.timezone) for each in config.budgets]
        elif (name := requests.name("agent", request.agent)).startswith(TEAM):
            found = counts.of_run(config, self.definitions.team_run(name.removeprefix(TEAM), caller, ""), [name])
        else:
            agent = self._agent(request.agent, caller) if request.agent else AgentSpec(name="default")
            found = counts.of_run(config, self.definitions.run(agent, caller, ""), [agent.name])
        for count in found:
            standing, budget = await Standing.read(self.runner.budgets.totals, count), count.budget
            listed.budgets.add(
                name=budget.name,
                key_json="" if count.key is None else jsontext.dump(count.key),
                unit=budget.unit,
                used=float(standing.used),
                max=float(budget.most),
                over=_duration(budget.over) if isinstance(budget.over, float | int) else budget.over,
                used_up=standing.is_full,
                room_time=views.timestamp(standing.room_time),
            )
        return listed


def _duration(seconds: float) -> str:
    unit, length = next((each for each in (("d", 86400), ("h", 3600), ("m", 60)) if not seconds % each[1]), ("s", 1))
    return f"{seconds / length:.10g}{unit}"
