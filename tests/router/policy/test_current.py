import pytest

from tests.support.routing import echo
from tests.support.waiting import eventually_async

ONLY_ANA = {"tools": ["echo"], "allow_users": ["ana"]}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr("hermes_agent.config.watcher.POLL_SECONDS", 0.02)


async def test_a_saved_change_applies_and_keeps_the_quota_that_was_used(routing, project):
    limit = {"tools": ["*"], "rate_limit": {"rate": "1/hour", "per": "user"}}
    router = await routing.start(echo(), tool_policies=[limit])
    assert await router.status("echo") == "ok"
    project.configure(tool_policies=[ONLY_ANA, limit])

    async def hidden():
        return await router.names("eve") == []

    await eventually_async(hidden)
    assert (await router.status("echo", user="eve"), await router.status("echo")) == ("denied", "rate_limited")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("tool_policies:\n  - tools: [echo]\n    alow_users: [eve]\n", "config.yaml:3"),
        ("tool_policies:\n  - tools: [echo]\n    when: nonsense(\n", "not valid CEL"),
        ("", "config.yaml is empty"),
        (None, "missing or empty"),
    ],
)
async def test_a_bad_file_leaves_the_last_good_policy_and_is_reported_until_mended(routing, project, text, words):
    router = await routing.start(echo(), tool_policies=[ONLY_ANA])
    (project.path / "config.yaml").unlink() if text is None else project.write("config.yaml", text)
    problems = await eventually_async(router.problems)
    assert "the last good one stands" in problems and words in problems
    assert await router.status("echo", user="eve") == "denied"
    project.configure(tool_policies=[])

    async def mended():
        return not await router.problems()

    await eventually_async(mended)
    assert await router.status("echo", user="eve") == "ok"


async def test_rules_that_miss_their_mark_are_reported(routing):
    line = {"type": "object", "properties": {"sku": {"type": "string"}}}
    lines = {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/a%20line"}}, {"type": "null"}]}
    schema = {"type": "object", "properties": {"amount": {}, "lines": lines}, "$defs": {"a line": line}}
    some = {"one_of": [1]}
    rules = [
        {"tools": ["pay", "refnd"]},
        {"tools": ["pay"], "arguments": {"lines.skus": some}},
        {"tools": ["pay"], "when": "arguments.amont < 5"},
        {"tools": ["pay"], "except": ["p*"]},
        {"tools": ["pay", "free"], "arguments": {"lines.sku": {"one_of": ["A"]}, "amount.any": some}},
        {"tools": ["*"], "when": "arguments.lines.size() > 0 && user != 'arguments.x'"},
    ]
    router = await routing.start(echo("pay", schema), echo("free", {"type": "object"}), tool_policies=rules)
    assert [problem.partition(": ")[2] for problem in (await router.listing()).problems] == [
        "`tool_policies[0]` names `refnd`, which matches no tool. Correct it, or remove it.",
        "`tool_policies[1]` names the argument `lines.skus`, which `pay` does not have. Did you mean `sku`?",
        "`tool_policies[2]` names the argument `amont`, which `pay` does not have. Did you mean `amount`?",
        "`tool_policies[3]` matches no tool, because `except` takes them all out.",
    ]
