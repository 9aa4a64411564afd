"""The routes that look inside: what a model was sent, and the servers and rules behind the tools."""

from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from hermes_agent.client import results
from hermes_agent.client.requests import build
from hermes_agent.gateway.bodies import Json
from hermes_agent.gateway.callers import Caller
from hermes_agent.gateway.runs import LAST_SEQ
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext

router = APIRouter()


@dataclass
class Prompt:
    """`caveats` say how it may differ from what was sent."""

    messages: list[dict[str, Any]]
    tools: list[str]
    caveats: list[str]


@dataclass(frozen=True, kw_only=True)
class GovernedTool(results.ToolInfo):
    """`rules` names those that cover it. Under `default_policy: deny`, one must have `granted` it."""

    rules: list[str]
    granted: bool


@dataclass
class Replica:
    server: str
    address: str
    up: bool


@dataclass
class Rule:
    name: str
    location: str
    settings: dict[str, Any]


@dataclass
class Catalog:
    """`policy_problems` are those of `problems` that are mistakes in a rule."""

    tools: list[GovernedTool]
    replicas: list[Replica]
    rules: list[Rule]
    problems: list[str]
    policy_problems: list[str]


@router.get("/runs/{run_id}/prompt", response_model=Prompt, tags=["runs"])
async def get_prompt(run_id: str, seq: Annotated[int, Query(ge=1, le=LAST_SEQ)], caller: Caller) -> Response:
    """What the model was sent for the reply of step `seq`, rebuilt from the run's log."""
    channel = caller.client._channel
    sent = await channel.call(channel.stub.GetPrompt, build(pb.GetPromptRequest, caller.who, run_id=run_id, seq=seq))
    return Json(Prompt(list(map(jsontext.parse_object, sent.messages_json)), list(sent.tools), list(sent.caveats)))


@router.get("/catalog", response_model=Catalog, tags=["catalog"])
async def get_catalog(caller: Caller) -> Response:
    """Every tool, whoever may call it, with its server's replicas and the rules that cover it. It needs `admin`."""
    known = await caller.client._whole_catalog(caller.who)
    tools = [
        GovernedTool(**vars(results.tool(each.listed)), rules=list(each.rules), granted=each.granted)
        for each in known.tools
    ]
    replicas = [Replica(each.server, each.address, each.up) for each in known.replicas]
    rules = [Rule(each.name, each.location, jsontext.parse_object(each.settings_json)) for each in known.rules]
    return Json(Catalog(tools, replicas, rules, list(known.problems), list(known.policy_problems)))
