"""Writes of unknown outcome, on a mesh with a scripted model."""

import asyncio

import pytest

from hermes_agent import HermesError
from hermes_tools import OutcomeUnknown, ToolError, tool
from tests.support.credentials import entry, token_of
from tests.support.scripted_model import call
from tests.support.waiting import eventually_async

TOKENS = [entry("ana"), entry("bo"), entry("lea", roles=["lead"]), entry("root", roles=["admin"])]
LEADS = {"unknown_outcomes": {"roles": ["lead"]}}


class Bank:
    """Loses its answer to the first `losses` payments."""

    def __init__(self):
        self.paid, self.told, self.losses, self.answers = [], [], 1, asyncio.Event()
        self.answers.set()

        @tool
        async def pay(amount: int, currency: str = "EUR"):
            self.paid.append(amount)
            await self.answers.wait()
            if len(self.paid) <= self.losses:
                raise OutcomeUnknown("The bank did not answer.")

        @tool
        async def refund():
            raise ToolError("Too late.")

        @tool
        async def tell(text: str, data: dict):
            self.told.append(data)
            raise OutcomeUnknown("The chat did not answer.")

        self.tools = [pay, refund, tell]


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def start(routing, project, model, bank, either_store):
    async def start(**sections):
        project.use_model(model)
        router = await routing.start_all(*bank.tools, auth={"tokens": TOKENS}, **sections)
        return [routing.caller(router, token_of(each["user"])) for each in TOKENS]

    return start


@pytest.fixture
def pays(model):
    """Runs a task in which the model makes one payment."""

    async def pays(client, amount, session=None, **more):
        model.always(
            lambda request: "Done." if request.messages[-1]["role"] == "tool" else call("pay", **more, amount=amount)
        )
        return await client.run("Pay.", session=session)

    return pays


async def code(request):
    with pytest.raises(HermesError) as caught:
        await request
    return caught.value.code


async def test_an_open_outcome_holds_its_tool_in_the_session_and_the_same_call_anywhere(start, pays, bank):
    ana, bo, *_ = await start()
    first = await pays(ana, 50, "s")
    (outcome,) = await ana.list_outcomes()
    assert (first.state, first.problems) == ("succeeded", ["outcome_unknown"])
    assert (outcome.run_id, outcome.user, outcome.tool) == (first.run_id, "ana", "pay")
    assert outcome.arguments == {"amount": 50, "currency": "EUR"}
    held = [await pays(ana, 7, "s"), await pays(ana, "50", "other", currency="EUR"), await pays(ana, 50.0)]
    assert [run.approvals[0].outcome_ids for run in held] == [[outcome.outcome_id]] * 3
    assert bank.paid == [50]
    assert [run.problems for run in (await pays(ana, 8), await pays(bo, 50, "s"))] == [[], []]
    assert (await ana.call_tool("pay", {"amount": 50})).status == "ok"
    assert (await bo.list_outcomes(), await code(bo.resolve_outcome(outcome.outcome_id, "happened"))) == (
        [],
        "NOT_FOUND",
    )
    assert (await ana.approve(held[0].approvals[0].approval_id)).state == "succeeded"
    assert (bank.paid, await ana.list_outcomes()) == ([50, 8, 50, 50, 7], [outcome])


@pytest.mark.parametrize(("resolution", "same_again"), [("happened", "paused"), ("not-happened", "succeeded")])
async def test_what_each_resolution_still_holds(start, pays, resolution, same_again):
    ana, *_ = await start()
    await pays(ana, 50, "s")
    (outcome,) = await ana.list_outcomes()
    resolved = await ana.resolve_outcome(outcome.outcome_id, resolution, "Seen on the statement.")
    assert (resolved.resolution, resolved.resolved_by, resolved.note) == (resolution, "ana", "Seen on the statement.")
    assert (await ana.list_outcomes(), await ana.list_outcomes(include_resolved=True)) == ([], [resolved])
    runs = [await pays(ana, 7, "s"), await pays(ana, 50), await pays(ana, 50, "s")]
    assert [run.state for run in runs] == ["succeeded", "succeeded", same_again]
    assert await ana.resolve_outcome(outcome.outcome_id, resolution) == resolved
    other = "happened" if resolution == "not-happened" else "not-happened"
    assert await code(ana.resolve_outcome(outcome.outcome_id, other)) == "ABORTED"


async def test_a_resolution_sends_none_of_the_tries_that_wait(start, pays, bank):
    ana, *_ = await start()
    for _ in range(3):
        await pays(ana, 50)
    await ana.resolve_outcome((await ana.list_outcomes())[0].outcome_id, "not-happened")
    first, _ = await ana.list_approvals()
    assert (await ana.approve(first.approval_id)).problems == []
    assert (bank.paid, len(await ana.list_approvals())) == ([50, 50], 1)


async def test_staff_and_admins_rule_on_it_and_its_user_does_not(start, pays, bank):
    ana, _, lea, root = await start(**LEADS)
    await pays(ana, 50)
    (outcome,) = await lea.list_outcomes()
    assert [(await each.list_outcomes())[0].resolvable for each in (ana, lea, root)] == [False, True, True]
    assert await lea.list_outcomes(user="bo") == []
    for staff in (lea, root):
        (approval,) = (await pays(ana, 50)).approvals
        assert await code(ana.approve(approval.approval_id)) == "PERMISSION_DENIED"
        assert await code(staff.approve(approval.approval_id, {"amount": 9000})) == "PERMISSION_DENIED"
        assert (await staff.approve(approval.approval_id)).state == "succeeded"
    assert await code(ana.resolve_outcome(outcome.outcome_id, "not-happened")) == "PERMISSION_DENIED"
    assert (await root.resolve_outcome(outcome.outcome_id, "not-happened")).resolved_by == "root"
    assert bank.paid == [50] * 3


async def test_an_approval_from_before_the_doubt_does_not_cover_it_nor_the_other_way(start, pays, bank):
    ana, _, _, root = await start(tool_policies=[{"tools": ["pay"], "require_approval": True}])
    first, second = [(await pays(ana, 50)).approvals[0] for _ in range(2)]
    await ana.approve(first.approval_id)
    (again,) = (await ana.approve(second.approval_id)).approvals
    assert (bank.paid, len(again.outcome_ids)) == ([50], 1)
    await root.approve((await pays(ana, 50)).approvals[0].approval_id)
    assert (bank.paid, [len(each.outcome_ids) for each in await ana.list_approvals()]) == ([50], [1, 0])


async def test_an_approval_covers_only_the_outcomes_that_it_named(start, pays, bank):
    ana, *_ = await start()
    bank.losses = 2
    await pays(ana, 50)
    first, second = [(await pays(ana, 50)).approvals[0] for _ in range(2)]
    await ana.approve(first.approval_id)
    assert ((await ana.approve(second.approval_id)).state, bank.paid) == ("paused", [50, 50])


async def test_a_sibling_that_is_already_running_is_held(start, model, bank):
    agents = {name: {"instructions": f"You are {name}."} for name in ("first", "second")}
    ana, *_ = await start(
        agents=agents, teams={"both": {"steps": [{"parallel": [{"agent": "first"}, {"agent": "second"}]}]}}
    )
    loop = asyncio.get_running_loop()

    def reply(request):
        if request.messages[-1]["role"] == "tool":
            return "Done."
        if "You are first." in request.texts("system")[0]:
            return call("pay", amount=1)
        asyncio.run_coroutine_threadsafe(eventually_async(ana.list_outcomes), loop).result()
        return call("pay", amount=2)

    model.always(reply)
    team = await ana.run("Pay.", team="both", session="s")
    assert (team.state, team.problems, bank.paid) == ("paused", ["outcome_unknown"], [1])
    assert [each.run_id for each in await ana.list_outcomes(run_id=team.run_id)] == team.child_run_ids[:1]
    await ana.cancel(team.run_id)
    await eventually_async(lambda: _has_ended(ana, team))
    assert (await ana.run("Pay.", agent="second", session="s")).state == "paused"


async def _has_ended(client, run):
    return (await client.get_run(run.run_id)).end_time


@pytest.mark.parametrize("request_key", [None, "k"])
async def test_a_direct_call_opens_one_too(start, pays, bank, request_key):
    ana, *_ = await start()
    assert (await ana.call_tool("pay", {"amount": 50}, request_key=request_key)).status == "outcome_unknown"
    assert [(each.run_id, each.arguments["amount"]) for each in await ana.list_outcomes()] == [(None, 50)]
    assert ((await pays(ana, 50)).state, (await pays(ana, 7)).state) == ("paused", "succeeded")


@pytest.mark.parametrize("request_key", [None, "k"])
async def test_so_does_one_whose_caller_has_gone(start, bank, request_key):
    ana, *_ = await start()
    bank.answers.clear()
    calling = asyncio.create_task(ana.call_tool("pay", {"amount": 50}, request_key=request_key))
    await eventually_async(lambda: bank.paid)
    calling.cancel()
    await ana.list_runs()  # By its answer, the service has seen the cancellation.
    bank.answers.set()
    assert [each.arguments["amount"] for each in await eventually_async(ana.list_outcomes)] == [50]


async def test_a_call_that_waited_for_its_rate_limit_is_held_and_gives_its_turn_back(start, pays, bank):
    ana, bo, *_ = await start(tool_policies=[{"tools": ["pay"], "rate_limit": {"rate": "1/second", "wait": "1m"}}])
    runs = await asyncio.gather(*(pays(ana, 50) for _ in range(3)))
    assert (sorted(run.state for run in runs), bank.paid) == (["paused", "paused", "succeeded"], [50])
    assert [run.problems for run in await asyncio.gather(pays(bo, 1), pays(bo, 2))] == [[], []]


async def test_it_outlives_its_run_until_it_is_resolved(start, pays):
    ana, *_ = await start(runs={"keep": "1s"})
    await pays(ana, 50)

    async def is_empty(listing):
        return not await listing

    await eventually_async(lambda: is_empty(ana.list_runs()))
    (outcome,) = await ana.list_outcomes()
    assert (await pays(ana, 50)).state == "paused"
    await ana.resolve_outcome(outcome.outcome_id, "happened")
    await eventually_async(lambda: is_empty(ana.list_outcomes(include_resolved=True)))


async def test_with_too_many_to_compare_every_call_of_the_tool_is_held(start, pays, bank, monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.runs.store.outcomes.MOST_COMPARED", 2)
    ana, *_ = await start()
    bank.losses = 3
    assert [(await pays(ana, amount)).state for amount in range(4)] == ["succeeded"] * 3 + ["paused"]


async def test_a_list_of_runs_has_their_problems_each_once(start, model):
    ana, *_ = await start()
    model.script(call("refund"), call("pay", amount=1), call("refund"), call("pay"), "Done.")
    run = await ana.run("Go.")
    assert run.problems == (await ana.list_runs())[0].problems == ["error", "outcome_unknown", "invalid_arguments"]


async def test_one_notice_is_made_and_none_about_its_own_delivery(start, pays, bank):
    ana, _, _, root = await start(subscribers={"chat": {"events": ["hermes.outcome.unknown"], "tool": "tell"}})
    run = await pays(ana, 50)
    await eventually_async(lambda: root.list_events(state="dead"))
    await asyncio.sleep(1.5)  # in which another would have been made
    own, _ = await root.list_outcomes()
    told = {"outcome_id": own.outcome_id, "run_id": run.run_id, "user": "ana", "tool": "pay"}
    assert bank.told == [{"event_type": "hermes.outcome.unknown", **told, "link": None}]
