"""Approvals, on a mesh with a scripted model."""

import pytest

from hermes_agent import HermesError
from hermes_agent.store import Statement
from hermes_tools import OutcomeUnknown, ToolError, tool
from tests.support.credentials import entry, token_of
from tests.support.scripted_model import call
from tests.support.stores import opened
from tests.support.waiting import eventually_async

TOKENS = [entry("ana", roles=["lead"]), entry("lea", roles=["lead"]), entry("fay", roles=["finance"]), entry("eve")]


@pytest.fixture
def paid():
    return []


@pytest.fixture
def start(routing, project, model, paid, either_store):
    @tool
    async def pay(amount: int, fails: str = ""):
        paid.append(amount)
        if fails:
            raise {"unknown": OutcomeUnknown, "crash": KeyError, "decline": ToolError}[fails]()

    @tool(effect="read", requires_confirmation=True)
    async def peek(n: int):
        return n

    @tool(effect="read")
    async def look():
        paid.append("looked")

    async def start(*rules):
        project.use_model(model)
        router = await routing.start_all(pay, peek, look, auth={"tokens": TOKENS}, tool_policies=list(rules))
        return {each["user"]: routing.caller(router, token_of(each["user"])) for each in TOKENS}

    return start


def needs(**approval):
    return {"tools": ["pay"], "require_approval": approval or True}


def statuses(run):
    return [made.status for made in run.calls]


async def code(request):
    with pytest.raises(HermesError) as caught:
        await request
    return caught.value.code


async def test_the_runs_user_decides_once_and_the_model_is_told_what_really_ran(start, model, paid):
    people = await start(
        needs(), {"tools": ["pay"], "when": "arguments.amount < 500", "rate_limit": {"rate": "1/hour"}}
    )
    ana, eve = people["ana"], people["eve"]
    model.script(call("pay", amount="400"), "Paid.")
    run = await ana.run("Pay the bill.")
    (approval,) = await ana.list_approvals()
    assert (run.state, run.approvals, approval.arguments) == ("paused", [approval], {"amount": 400, "fails": ""})
    assert (await eve.list_approvals(), await code(eve.approve(approval.approval_id))) == ([], "NOT_FOUND")
    assert await code(ana.approve(approval.approval_id, {"amount": 900})) == "PERMISSION_DENIED"
    assert await code(ana.approve(approval.approval_id, {"amount": "much"})) == "INVALID_ARGUMENT"
    run = await ana.approve(approval.approval_id, {"amount": "40"})
    assert (run.answer, paid, model.requests[-1].observations[0]["arguments"]["amount"]) == ("Paid.", [40], 40)
    assert (await ana.list_approvals(), await code(ana.approve(approval.approval_id))) == ([], "NOT_FOUND")
    notices = [step.notice async for step in ana.watch(run.run_id) if getattr(step, "notice", None)]
    assert [(each.kind, each.by) for each in notices if each.by] == [("approved", "ana")]


async def test_each_rule_with_roles_needs_a_holder_who_learns_only_the_runs_state(start, model, paid):
    people = await start(needs(roles=["lead"]), needs(roles=["finance"], **{"if": "arguments.amount > 100"}), needs())
    model.script(call("pay", amount=50), "A private answer.")
    (own,) = (await people["ana"].run("Pay the bill.")).approvals
    assert (own.decidable, await code(people["ana"].approve(own.approval_id))) == (False, "PERMISSION_DENIED")
    assert await people["fay"].list_approvals() == []
    (seen,) = await people["lea"].list_approvals()
    assert (seen.user, seen.task, seen.decidable) == ("ana", "Pay the bill.", True)
    assert (await people["lea"].approve(seen.approval_id, {"amount": 500})).state == "paused"
    (second,) = await people["fay"].list_approvals()
    run = await people["fay"].approve(second.approval_id)
    assert (run.state, run.answer, run.calls, paid) == ("succeeded", None, [], [500])
    assert await code(people["fay"].get_run(run.run_id)) == "NOT_FOUND"


async def test_sibling_reads_each_have_an_approval_and_one_that_ran_does_not_run_again(start, model, paid):
    ana = (await start())["ana"]
    model.script([call("peek", n=1), call("look"), call("peek", n=2)], "Done.")
    first, second = sorted((await ana.run("Go.")).approvals, key=lambda each: each.arguments["n"])
    assert (await ana.reject(second.approval_id, "Not that one.")).approvals == [first]
    run = await ana.approve(first.approval_id)
    assert (statuses(run), paid) == (["ok", "ok", "denied"], ["looked"])
    assert "Not that one." in run.calls[2].error


async def test_an_approval_that_expires_is_a_denial_and_the_wait_is_no_part_of_the_timeout(start, model, project, paid):
    project.configure(agents={"default": {"timeout": "3s"}})
    ana = (await start(needs(expires="3.5s")))["ana"]
    model.script(call("pay", amount=1), "Nobody answered.")
    run_id = (await ana.run("Go.")).run_id

    async def ended():
        return (run := await ana.get_run(run_id)).end_time and run

    run = await eventually_async(ended)
    assert (run.state, statuses(run), paid, await ana.list_approvals()) == ("succeeded", ["denied"], [], [])


async def test_a_condition_that_cannot_be_judged_asks_and_a_direct_call_is_refused(start):
    ana = (await start(needs(**{"if": "arguments.amount > context.limit"})))["ana"]
    made = [await ana.call_tool("pay", {"amount": 5}, context=context) for context in ({"limit": 9}, {"limit": 1}, {})]
    assert [each.status for each in made] == ["ok", "approval_required", "approval_required"]


@pytest.mark.parametrize(
    ("fails", "again", "waits"),
    [("unknown", 2, True), ("crash", "1", True), ("crash", 2, False), ("decline", 1, False)],
)
async def test_a_call_that_could_repeat_a_doubtful_write_waits_for_a_person(start, model, paid, fails, again, waits):
    ana = (await start())["ana"]
    model.script(call("pay", amount=1, fails=fails), call("pay", fails=fails, amount=again))
    model.always("Done.")
    run = await ana.run("Go.")
    assert (run.state, len(paid)) == (("paused", 1) if waits else ("succeeded", 2))


async def test_a_cancel_closes_the_approval_and_a_retry_asks_again(start, model, paid):
    ana = (await start(needs()))["ana"]
    model.script(call("pay", amount=1), "Paid.")
    run = await ana.run("Go.")
    assert ((await ana.cancel(run.run_id)).state, await ana.list_approvals()) == ("cancelled", [])
    assert await code(ana.approve(run.approvals[0].approval_id)) == "NOT_FOUND"
    (again,) = (await ana.retry(run.run_id)).approvals
    assert ((await ana.approve(again.approval_id)).answer, paid) == ("Paid.", [1])


async def test_a_client_can_be_asked_on_the_spot(start, model, paid):
    ana, answers = (await start(needs()))["ana"], [True, False, {"amount": 30}, None]
    model.script([call("pay", amount=n) for n in (1, 2, 3, 4)])
    run = await ana.run("Go.", on_approval=lambda approval: answers[approval.arguments["amount"] - 1])
    assert (run.state, statuses(run), paid) == ("paused", ["ok", "denied", "ok"], [1, 30])


async def test_a_write_that_crashed_holds_the_same_call_in_the_session_until_the_tool_has_worked(start, model, paid):
    ana, crashing = (await start())["ana"], call("pay", amount=1, fails="crash")
    model.script(
        crashing, "It failed.", "Hello.", crashing, "Not paid.", call("pay", amount=2), "Paid.", crashing, "No."
    )
    assert [(await ana.run("Go.", session="s")).problems for _ in range(2)] == [["error"], []]
    (approval,) = (await ana.run("Try again.", session="s")).approvals
    await ana.reject(approval.approval_id)
    assert [(await ana.run("Go.", session="s")).state for _ in range(2)] == ["succeeded"] * 2
    assert paid == [1, 2, 1]


async def test_deleting_a_run_deletes_the_results_that_the_ledger_kept(start, model, project):
    ana = (await start())["ana"]
    model.script(call("pay", amount=1), "Paid.", call("pay", amount=2), "Paid.")
    first, _ = [await ana.run("Go.") for _ in range(2)]
    async with opened(project) as store:
        await store.database.write([Statement("UPDATE ledger SET outcome = '{}'")])  # Their callers had gone.
        await ana.delete_run(first.run_id)
        assert await store.database.read("SELECT outcome FROM ledger ORDER BY attempt") == [(None,), ("{}",)]


async def test_deleting_a_run_does_not_free_its_crashed_write(start, model, paid):
    ana, crashing = (await start())["ana"], call("pay", amount=1, fails="crash")
    model.script(crashing, "It failed.", crashing, "Not paid.", call("pay", amount=2), "Paid.", crashing, "No.")
    await ana.delete_run((await ana.run("Go.", session="s")).run_id)
    (approval,) = (await ana.run("Try again.", session="s")).approvals
    await ana.reject(approval.approval_id)
    assert [(await ana.run("Go.", session="s")).state for _ in range(2)] == ["succeeded"] * 2
    assert paid == [1, 2, 1]
