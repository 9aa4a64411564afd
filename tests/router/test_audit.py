import hashlib
import logging

from hermes_wire import logs
from tests.support.routing import echo

RULES = [
    {"tools": ["pay"], "allow_users": ["ana"]},
    {"tools": ["pay"], "when": "arguments.amount < 500"},
    {"tools": ["pay"], "rate_limit": {"rate": "1/hour"}},
]


async def test_each_decision_is_one_record_with_a_digest_in_place_of_the_arguments(routing, caplog):
    caplog.set_level(logging.INFO, "hermes.audit")
    router = await routing.start(echo("pay"), tool_policies=RULES)
    for user, arguments in [("eve", {}), ("ana", "["), *(("ana", {"amount": n}) for n in (900, 77, 77))]:
        await router.call("pay", arguments, user=user)
    await router.call("invented")
    records = [record.fields for record in caplog.records if record.name == "hermes.audit"]
    assert [(each["user"], each["tool"], each["rule"], each["outcome"]) for each in records] == [
        ("eve", "pay", "tool_policies[0]", "denied"),
        ("ana", "pay", "schema", "invalid_arguments"),
        ("ana", "pay", "tool_policies[1]", "denied"),
        ("ana", "pay", "tool_policies[0]", "allowed"),
        ("ana", "pay", "tool_policies[2]", "rate_limited"),
        ("ana", "invented", "catalog", "not_found"),
    ]
    assert records[3]["arguments_sha256"] == hashlib.sha256(b'{"amount":77}').hexdigest()
    assert "amount" not in str(records)


async def test_an_explanation_gives_every_rules_verdict_and_uses_no_quota(routing):
    router = await routing.start(echo("pay"), tool_policies=RULES)
    denied = await router.explain("pay", {"amount": 900})
    assert (denied.rule, [bool(rule.refusal) for rule in denied.rules]) == ("tool_policies[1]", [False, True, False])
    assert not (await router.explain("pay", {"amount": 1})).reason
    assert await router.status("pay", {"amount": 1}) == "ok"
    assert (await router.explain("pay", {"amount": 1})).rule == "tool_policies[2]"


class Disk:
    def __init__(self):
        self.is_full = True

    def write(self, text):
        if self.is_full:
            raise OSError(28, "No space left on device")


async def test_while_the_log_cannot_be_written_only_reads_run(routing, caplog, monkeypatch):
    caplog.set_level(logging.INFO, "hermes.audit")
    monkeypatch.setattr(logging.getLogger("hermes.audit"), "handlers", [logs.Handler(disk := Disk())])
    tools = [echo(effect, effect=effect) for effect in ("read", "idempotent", "write")]
    router = await routing.start(*tools, tool_policies=[{"tools": ["*"], "rate_limit": {"rate": "1/hour"}}])
    assert [await router.status(name) for name in ("read", "idempotent", "write")] == [
        "ok",
        "unavailable",
        "unavailable",
    ]
    assert "No space left" in await router.problems()
    disk.is_full = False
    assert [await router.status("idempotent"), await router.status("write"), await router.problems()] == [
        "ok",
        "ok",
        "",
    ]
