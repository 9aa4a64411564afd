import asyncio

from hermes_agent.mesh.proto.internal.v1.router_pb2 import AgentScope
from hermes_wire.proto.v1.tool_pb2 import EFFECT_READ, EFFECT_WRITE
from tests.support.routing import echo

TOOLS = [echo("crm_read"), echo("crm_write", effect="write", tags=["money"]), echo("other")]


async def test_every_matching_rule_must_pass_and_hidden_tools_are_not_listed(routing):
    rules = [
        {"tools": ["crm_*"], "allow_users": ["ana", "bo"]},
        {"tools": ["tag:money"], "allow_users": ["ana", "eve"]},
    ]
    router = await routing.start(*TOOLS, tool_policies=rules)
    assert [await router.status("crm_write", user=user) for user in ("ana", "bo", "eve")] == ["ok", "denied", "denied"]
    assert await router.names("bo") == ["crm_read", "other"]


async def test_under_deny_only_a_granting_rule_opens_a_tool(routing):
    rules = [{"tools": ["*"], "rate_limit": {"rate": "9/hour"}}, {"tools": ["crm_*"], "except": ["effect:write"]}]
    router = await routing.start(*TOOLS, default_policy="deny", tool_policies=rules)
    assert [await router.status(each.name) for each in TOOLS] == ["ok", "denied", "denied"]
    assert await router.names() == ["crm_read"]


async def test_an_empty_list_of_users_allows_nobody(routing):
    router = await routing.start(*TOOLS, tool_policies=[{"tools": ["other"], "allow_users": []}])
    assert await router.status("other") == "denied"


async def test_a_hidden_tool_shows_neither_its_schema_nor_its_name(routing):
    secret = echo("payroll", {"type": "object", "required": ["salary"]})
    router = await routing.start(secret, tool_policies=[{"tools": ["payroll"], "allow_users": ["ana"]}])
    assert "salary" not in (await router.call("payroll", user="eve")).error
    assert "Did you mean `payroll`?" in (await router.call("payrol")).error
    assert "payroll" not in (await router.call("payrol", user="eve")).error


async def test_a_run_calls_only_its_agents_tools_and_only_with_the_effect_it_was_offered(routing):
    router = await routing.start(*TOOLS)

    async def as_agent(name, effect):
        return await router.status(name, scope=AgentScope(patterns=["crm_*"], offered_effect=effect))

    assert await as_agent("crm_write", EFFECT_WRITE) == "ok"
    assert await as_agent("other", EFFECT_READ) == "denied"
    assert await as_agent("crm_write", EFFECT_READ) == await as_agent("crm_write", None) == "unavailable"
    assert await router.names(patterns=[]) == []


async def test_a_known_listing_is_not_sent_again(routing):
    router = await routing.start(*TOOLS)
    first = await router.listing()
    again = await router.listing(known_digest=first.digest)
    assert (len(first.tools), len(again.tools), again.digest) == (3, 0, first.digest)


async def test_a_limit_holds_for_calls_that_arrive_together_and_says_when_to_retry(routing):
    router = await routing.start(*TOOLS, tool_policies=[{"tools": ["*"], "rate_limit": {"rate": "3/hour"}}])
    answers = await asyncio.gather(*(router.call("other", user=f"u{n}") for n in range(20)))
    assert sorted(answer.status for answer in answers) == ["ok"] * 3 + ["rate_limited"] * 17
    assert "3/hour per tool is used up. Retry in 3" in next(answer.error for answer in answers if answer.error)
    assert await router.status("crm_read") == "ok"


async def test_limits_per_user_and_per_run(routing):
    rules = [
        {"tools": ["other"], "rate_limit": {"rate": "1/hour", "per": "user"}},
        {"tools": ["crm_read"], "rate_limit": {"rate": "1/hour", "per": "run"}},
    ]
    router = await routing.start(*TOOLS, tool_policies=rules)
    assert [await router.status("other", user=user) for user in "aab"] == ["ok", "rate_limited", "ok"]
    runs = ["r1", "r1", "r2", "", ""]
    assert [await router.status("crm_read", run_id=run) == "ok" for run in runs] == [True, False, True, True, False]


async def test_a_refused_call_uses_no_quota(routing):
    rules = [
        {"tools": ["*"], "rate_limit": {"rate": "2/hour"}},
        {"tools": ["*"], "rate_limit": {"rate": "1/hour", "per": "user"}, "allow_users": ["ana", "bo"]},
    ]
    router = await routing.start(echo(), tool_policies=rules)
    statuses = [await router.status("echo", user=user) for user in ("eve", "ana", "ana", "ana")]
    statuses += [await router.status("echo", "[]", user="bo"), await router.status("echo", user="bo")]
    assert statuses == ["denied", "ok", "rate_limited", "rate_limited", "invalid_arguments", "ok"]
