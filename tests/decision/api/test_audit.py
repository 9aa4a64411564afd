"""The audit, as the callers of a whole mesh see it."""

import asyncio
import hashlib
import time

import pytest

from hermes_agent import HermesError
from hermes_agent.decision.runs.store import retention
from hermes_agent.store import StoreError
from hermes_agent.store.audit import erasure, upkeep
from hermes_tools import OutcomeUnknown, ToolError, tool
from tests.support.credentials import entry, token_of
from tests.support.scripted_model import call
from tests.support.stores import execute, opened
from tests.support.waiting import eventually_async

TOKENS = [
    entry("ana"),
    entry("Ana"),
    entry("lea", roles=["lead"]),
    entry("boss", roles=["admin"]),
    entry("desk", act_as={"users": ["bo"]}),
]


class Bank:
    def __init__(self, routing, project, model):
        self.routing, self.project, self.model = routing, project, model
        self.paid, self.released = [], asyncio.Event()

    async def start(self, *rules, **sections):
        @tool
        async def pay(amount: int, fails: str = "", card: dict | None = None):
            self.paid.append(amount)
            if fails == "slowly":
                await self.released.wait()
            elif fails:
                raise {"unknown": OutcomeUnknown, "decline": ToolError}[fails]()
            return "a result"

        @tool(effect="idempotent")
        async def label(text: str):
            return text

        @tool(effect="read")
        async def look(item: str = ""):
            return {"account": "hidden-account"}

        self.project.use_model(self.model)
        sections |= {"auth": {"tokens": TOKENS}, "tool_policies": list(rules)}
        self.router = await self.routing.start_all(pay, label, look, **sections)
        self.people = {each["user"]: self.routing.caller(self.router, token_of(each["user"])) for each in TOKENS}
        return self.people["ana"]

    async def statuses(self, **filters):
        return [record.status for record in await self.people["boss"].list_audit(**filters)]

    async def until(self, *statuses):
        async def check():
            return await self.statuses() == list(statuses)

        await eventually_async(check)


@pytest.fixture
def bank(routing, project, model, either_store):
    return Bank(routing, project, model)


async def test_each_call_has_one_record_with_its_ending_and_only_effects_have_arguments(bank, model):
    trial = {"name": "small", "tools": ["pay"], "when": "arguments.amount < 2", "otherwise": "warn"}
    ana = await bank.start(trial, {"name": "cap", "tools": ["pay"], "when": "arguments.amount < 9"})
    calls = [call("look", item="x"), call("label", text="t"), call("pay", amount=2, fails="decline")]
    model.script(*calls, call("pay", amount=9), "Done.")
    run = await ana.run("Pay.")
    await ana.call_tool("pay", {"amount": 1})
    await ana.call_tool("pay", "{\0")
    await ana.call_tool("no\0tool")
    found = (await ana.list_audit())[::-1]
    assert [(r.tool, r.outcome, r.status, r.run_id) for r in found] == [
        ("look", "allowed", "ok", run.run_id),
        ("label", "allowed", "ok", run.run_id),
        ("pay", "allowed", "error", run.run_id),
        ("pay", "denied", "denied", run.run_id),
        ("pay", "allowed", "ok", None),
        ("pay", "invalid_arguments", "invalid_arguments", None),
        ("no\ufffdtool", "not_found", "not_found", None),
    ]
    assert [found[at].arguments for at in (0, 1, 5)] == [None, {"text": "t"}, "{\ufffd"]
    assert (found[2].warnings, found[3].rule, found[3].arguments["amount"]) == (["small"], "cap", 9)
    assert (found[2].trace_id, found[2].agent) == (run.trace_id, "default")
    assert found[1].arguments_sha256 == hashlib.sha256(b'{"text":"t"}').hexdigest()
    assert "a result" not in str(found)
    assert await bank.statuses(tool="PAY", run_id=run.run_id) == ["denied", "error"]
    assert await bank.statuses(rule="cap") == ["denied"]
    assert "error" in await bank.statuses(rule="small")
    assert await bank.statuses(status="ok", tool="pay", since="1h") == ["ok"]
    assert await bank.statuses(until="1h") == []
    for bad in ({"status": "fine"}, {"run_id": "x"}, {"since": "soon"}, {"page_token": "9" * 40}):
        with pytest.raises(HermesError) as caught:
            await ana.list_audit(**bad)
        assert caught.value.code == "INVALID_ARGUMENT"

    async with opened(bank.project) as store:
        await retention.delete_old(store.database, 0)
        assert (await ana.list_runs(), len(await ana.list_audit())) == ([], 7)
        await erasure.erase_user(store.database, "ana")
        erased = (await ana.list_audit())[::-1]
        assert [r.status for r in erased] == [r.status for r in found]
        assert {(r.arguments, r.arguments_sha256, r.address) for r in erased} == {(None, None, None)}
        assert (erased[2].arguments_omitted, erased[-1].tool) == ("erased", "unknown")
        await upkeep.delete_old(store.database, 0)
    assert await ana.list_audit() == []


async def test_an_approval_and_what_follows_it_are_one_record(bank, model):
    ana = await bank.start(
        {"name": "ask", "tools": ["pay"], "require_approval": {"roles": ["lead"]}},
        {"name": "brief", "tools": ["look"], "require_approval": {"expires": 0.05}},
    )
    lea = bank.people["lea"]

    async def paused(made):
        model.script(made)
        model.always("Done.")
        return await ana.run("Go.")

    run = await paused(call("pay", amount=1))
    assert await bank.statuses() == ["approval_required"]
    await lea.approve(run.approvals[0].approval_id, arguments={"amount": 2})
    await lea.reject((await paused(call("pay", amount=3))).approvals[0].approval_id)
    await ana.cancel((await paused(call("pay", amount=4))).run_id)
    await paused(call("look"))
    await bank.until("denied", "cancelled", "denied", "ok")
    expired, _, rejected, approved = await ana.list_audit()
    assert (approved.approved_by, approved.approval_rule, approved.arguments["amount"]) == (["lea"], "ask", 2)
    assert (rejected.rejected_by, rejected.approved_by, rejected.approval_expired) == ("lea", [], False)
    assert (expired.approval_rule, expired.approval_expired, expired.rejected_by) == ("brief", True, None)
    assert await bank.statuses(rule="ask") == ["cancelled", "denied", "ok"]


async def test_an_unknown_outcome_shows_its_resolution(bank, model):
    ana = await bank.start()
    model.script(call("pay", amount=1, fails="unknown"), "Hm.")
    await ana.run("Pay.")
    await ana.call_tool("pay", {"amount": 2, "fails": "unknown"})
    for record, resolution in zip(await ana.list_audit(), ("happened", "not-happened"), strict=True):
        await bank.people["boss"].resolve_outcome(record.outcome_id, resolution)
    found = await ana.list_audit(status="outcome_unknown")
    assert [(r.resolution, r.resolved_by) for r in found] == [("happened", "boss"), ("not-happened", "boss")]
    assert all(record.resolve_time for record in found)


async def test_a_write_gets_its_ending_although_its_caller_has_left_or_every_process_died(bank):
    ana = await bank.start()
    calling = asyncio.create_task(ana.call_tool("pay", {"amount": 1, "fails": "slowly"}))
    await eventually_async(lambda: bank.paid)
    assert await bank.statuses(status="pending") == ["pending"]
    calling.cancel()
    bank.released.set()
    await bank.until("ok")
    async with opened(bank.project) as store:
        forgetting = "UPDATE audit SET status = 'pending', deadline = ?"
        await execute(store.database, forgetting, time.time() - 20)
        await bank.routing.executor._writes.settle_overdue()
        assert await bank.statuses() == ["ok"]
        await execute(store.database, f"{forgetting}, attempt = NULL", time.time() - 3600)  # No executor asks of it.
        assert await bank.statuses() == ["outcome_unknown"]
    assert bank.paid == [1]


async def test_attempts_that_did_not_run_and_the_one_that_did_are_one_record(bank, model, monkeypatch):
    ana = await bank.start()
    ledger, attempts = bank.routing.executor._ledger, []
    enter = ledger.enter

    async def fail_twice(attempt, *others):
        attempts.append(attempt)
        if len(attempts) == 1:
            raise StoreError("It is away.")
        if len(attempts) == 2:
            assert await bank.statuses() == ["unavailable"]
            await ledger.look_up_or_seal(attempt)
        return await enter(attempt, *others)

    monkeypatch.setattr(ledger, "enter", fail_twice)
    model.script(call("pay", amount=1), "Done.")
    await ana.run("Pay.")
    assert (await bank.statuses(), bank.paid, len(attempts)) == (["ok"], [1], 3)


async def test_a_caller_sees_their_own_and_those_they_acted_for_and_nothing_of_a_lookup(bank):
    lookup = {"found": {"tool": "look", "arguments": {}}}
    rule = {"name": "own", "tools": ["label"], "lookup": lookup, "bind": {"text": "lookup.found.account"}}
    ana = await bank.start(rule | {"when": "lookup.found.account == ''"})
    await ana.call_tool("label")
    await bank.people["Ana"].call_tool("look")
    await bank.people["desk"].call_tool("look", user="bo")

    async def seen(viewer, **filters):
        return [(r.user, r.outcome) for r in await bank.people[viewer].list_audit(**filters)]

    assert await seen("ana") == await seen("ana", user="ANA") == [("ana", "denied")]
    assert await seen("ana", user="bo") == await seen("lea") == []
    assert await seen("desk") == await seen("desk", user="bo") == await seen("boss", user="BO") == [("bo", "allowed")]
    assert await seen("boss", user="ana") == [("Ana", "allowed"), ("ana", "lookup"), ("ana", "denied")]
    read, refused = await bank.people["boss"].list_audit(rule="own")
    assert (read.lookup_for, read.status, refused.arguments) == (refused.call_key, "ok", {})


async def test_a_redacted_value_is_in_no_record_and_no_digest(bank, caplog):
    caplog.set_level("INFO", "hermes.audit")
    ana = await bank.start(audit={"redact": ["card.pin"]})
    for arguments in ({"amount": 1, "card": {"PIN": "1234"}}, {"amount": 1, "card": {"PIN": "4321"}}, '{"pin": 1234'):
        await ana.call_tool("pay", arguments)
    broken, second, first = await ana.list_audit()
    assert (first.arguments["card"], first.arguments_omitted) == ({}, "redacted")
    assert (broken.arguments, broken.arguments_omitted) == (None, "unreadable")
    digests = [line.fields["arguments_sha256"] for line in caplog.records if line.name == "hermes.audit"]
    assert digests == [second.arguments_sha256, first.arguments_sha256, None]


async def test_while_the_routers_store_is_away_reads_run_and_their_records_wait(bank, monkeypatch):
    await bank.start()
    batches = bank.router.router._calls.audit._batches
    monkeypatch.setattr("hermes_agent.router.audit.batches.MOST_BYTES", 3000)

    async def fail(statements):
        raise StoreError("It is away.")

    with monkeypatch.context() as outage:
        outage.setattr(batches._database, "write", fail)
        assert await bank.router.status("label", {"text": "t"}) == "unavailable"
        assert [await bank.router.status("look") for _ in range(4)] == ["ok"] * 4
        assert "It is away." in await bank.router.problems()
    assert await bank.statuses() == ["ok", "ok", "unavailable"]
    assert await bank.router.problems() == ""
