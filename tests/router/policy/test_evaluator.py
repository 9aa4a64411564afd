"""The order of a tool's checks, and what becomes of one that fails."""

import pytest

from hermes_agent.config import Config
from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, NeededApproval
from hermes_agent.router.catalog.tools import compile_tools
from hermes_agent.router.policy.checks import Allow, Ask, Deny
from hermes_agent.router.policy.checks.caller import CallerCheck
from hermes_agent.router.policy.evaluator import Policy
from hermes_agent.router.policy.facts import gather
from hermes_agent.router.policy.rules import compile_rules, kinds_by_key
from hermes_wire.proto.v1.tool_pb2 import CallContext, Tool

(ACT, OTHER), _ = compile_tools([Tool(name="act"), Tool(name="other")])


@pytest.fixture
def judge(project):
    def judge(*rules, tool=ACT, **caller):
        project.configure(tool_policies=[{"tools": ["*"], **rule} for rule in rules])
        policy = Policy(compile_rules(Config(project.path)), [ACT], default_allows=True).for_tool(tool)
        call = CallRequest(context=CallContext(user="ana", **caller))
        return policy.check_caller(call.context) or policy.check_arguments(gather(call, tool, tool.schema.check("{}")))

    return judge


def test_the_caller_is_judged_first_then_the_arguments_and_approvals_last(judge):
    rules = [{"require_approval": True}, {"require_approval": {"roles": ["lead"]}}, {"when": "false"}]
    rules.append({"allow_users": ["bo"]})
    for count in range(1, len(rules) + 1):
        assert judge(*rules[:count]).rule == f"tool_policies[{count - 1}]"


def test_the_order_of_a_rules_keys_in_the_file_does_not_matter(judge):
    keys = {"when": "false", "arguments": {"unit": {"one_of": ["kg"]}}, "allow_networks": [], "allow_users": []}
    for words in ("User `ana` may not", "from an unknown address", "`unit` must be given", "is not met"):
        assert words in judge(keys).reason
        keys.popitem()


def test_a_check_that_raises_denies(judge):
    verdict = judge({"allow_networks": ["10.0.0.0/8"]}, address="no address")
    assert verdict == Deny("tool_policies[0]", "Policy denies this call: a check failed with ValueError.")


@pytest.mark.parametrize("verdict", [Ask("rule", NeededApproval()), Allow(["bucket"]), None])
def test_a_verdict_that_a_check_on_the_caller_may_not_give_denies(judge, monkeypatch, verdict):
    monkeypatch.setattr(CallerCheck, "evaluate", lambda self, facts: verdict)
    assert isinstance(judge({"allow_users": ["ana"]}), Deny)


def test_a_tool_that_the_policy_was_not_built_for_is_denied(judge):
    assert isinstance(judge(), Allow) and isinstance(judge(tool=OTHER), Deny)


def test_a_key_that_no_kind_of_check_enforces_stops_the_policy_from_loading(judge, monkeypatch):
    monkeypatch.delitem(kinds_by_key(), "when")
    with pytest.raises(KeyError, match="when"):
        judge({"when": "false"})


def test_the_stored_keys_of_counters_do_not_change(judge):
    rules = [{"except": ["b", "a"], "rate_limit": {"rate": "1/hour", "per": per}} for per in ("tool", "user", "run")]
    assert [bucket.counter for bucket in judge(*rules).charges] == [
        "05c080fe571ba71eb9fa100685866996",
        "4cbac7ffc775f48802c5d34f55b3f16e",
        "f5908f03ae7cb7ddc04f38a7a3a12156",
    ]


def test_rules_with_the_same_limit_charge_once_and_allow_the_shorter_wait(judge):
    (bucket,) = judge(*({"rate_limit": {"rate": "1/hour", "wait": wait}} for wait in ("9s", "2s", "5s"))).charges
    assert (bucket.rule, bucket.wait) == ("tool_policies[1]", 2)
