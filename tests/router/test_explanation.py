"""`policy explain` says what a call then does."""

import json
import random

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest
from hermes_agent.store.ids import new_id
from hermes_wire.outcomes import STATUS_NAMES
from hermes_wire.proto.v1.tool_pb2 import CallContext
from tests.support.routing import echo

SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}, "unit": {"type": "string", "default": "kg"}}}
KEYS = {
    "allow_users": [["ana"], ["ana", "bo"]],
    "allow_roles": [["lead"]],
    "allow_networks": [["10.0.0.0/8"]],
    "rate_limit": [{"rate": "2/hour"}, {"rate": "1/hour", "per": "user"}, {"rate": "1/hour", "per": "run"}],
    "arguments": [{"unit": {"one_of": ["kg"]}}, {"unti": {"pattern": "k.*"}}],
    "when": ["arguments.amount < 500", "user == 'ana'"],
    "require_approval": [True, {"roles": ["lead"]}, {"if": "arguments.amount > 5"}],
}


def random_rule(chance, tool):
    return {"tools": [tool], **{key: chance.choice(values) for key, values in KEYS.items() if chance.random() < 0.2}}


def random_call(chance, tool):
    caller = CallContext(
        user=chance.choice(["ana", "ana", "bo"]),
        roles=chance.choice([[], ["lead"]]),
        address=chance.choice(["10.0.0.1", "10.0.0.1", ""]),
    )
    arguments = {"amount": chance.choice([5, 50, "50", 700, "many"]), "unit": chance.choice(["kg", "kg", "t"])}
    call = CallRequest(tool=tool, arguments_json=json.dumps(arguments, separators=(",", ":")), context=caller)
    if chance.random() < 0.3:
        call.approvals.add(user="cy", roles=chance.choice([[], ["lead"]]))
    return call


async def test_explain_agrees_with_the_call_under_random_rules(routing):
    chance, names = random.Random(1), [f"tool{n}" for n in range(30)]
    rules = [random_rule(chance, chance.choice(names)) for _ in range(70)]
    tools = [echo(name, SCHEMA, effect=chance.choice(["read", "write"])) for name in names]
    router = await routing.start(*tools, default_policy="deny", tool_policies=rules)
    seen = set()
    for _ in range(400):
        call = random_call(chance, chance.choice([*names, "missing"]))
        call.attempt, call.store_id = new_id(), router.store_id
        explained = await router.link.call(router.stub.Explain, call)
        answered = await router.link.call(router.stub.Call, call)
        seen.add(status := STATUS_NAMES[answered.outcome.status])
        assert (STATUS_NAMES[explained.status], explained.arguments_json) == (status, answered.arguments_json), call
        assert explained.reason.partition(" Retry in")[0] == answered.outcome.error.partition(" Retry in")[0]
        verdicts = {each.rule: each.refusal for each in explained.rules}
        if status == "ok":
            assert not any(verdicts.values())
        else:
            assert explained.rule == answered.rule and verdicts.get(answered.rule, explained.reason) == explained.reason
    assert seen == {"ok", "not_found", "denied", "invalid_arguments", "approval_required", "rate_limited"}
