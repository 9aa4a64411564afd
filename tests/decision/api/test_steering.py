"""Pause, resume, cancel, retry, request keys and sessions, with two decision services on one store."""

import asyncio
import json

import pytest

from hermes_agent import AsyncClient, HermesError, Step
from hermes_agent.config import Config
from hermes_agent.decision import Decision
from tests.support.routing import ANY_PORT
from tests.support.scripted_model import Http, call, reply
from tests.support.waiting import eventually_async


@pytest.fixture
async def clients(routing, project, office, either_store):
    router = await routing.start_all(*office.tools)
    second = await routing.stack.enter_async_context(Decision(Config(project.path), ANY_PORT, router.router.address))
    return routing.caller(router), await routing.stack.enter_async_context(AsyncClient(second.address))


def statuses(run):
    return [made.status for made in run.calls]


@pytest.mark.parametrize(("stop", "state", "go_on"), [("pause", "paused", "resume"), ("cancel", "cancelled", "retry")])
async def test_a_stop_from_another_service_lets_the_write_report_and_starts_no_other(
    clients, model, office, monkeypatch, stop, state, go_on
):
    monkeypatch.setattr("hermes_agent.decision.api.handlers.control.SIGNAL_SECONDS", 0)
    first, second = clients
    model.script([call("slow_send", text="a"), call("send", text="b")], "Done.")
    run_id = (await first.start("Go.")).run_id
    await asyncio.wait_for(office.entered.wait(), 30)
    assert (await getattr(second, stop)(run_id)).state == "waiting_tool"
    office.go.set()
    run = await second.wait(run_id)
    assert (run.state, statuses(run), office.sent) == (state, ["ok"], ["a"])
    run = await getattr(second, go_on)(run_id)
    assert (run.answer, office.sent, len(model.requests)) == ("Done.", ["a", "b"], 2)


async def test_a_cancel_interrupts_the_model_and_an_ended_run_takes_no_order(clients, model):
    first, second = clients
    model.script(reply("Well", end="stall"))
    run_id = (await first.start("Go.")).run_id
    await eventually_async(lambda: model.requests)
    await second.cancel(run_id, user=(await second.get_run(run_id)).user)
    assert (await first.wait(run_id)).state == "cancelled"
    for order in (first.pause, first.resume):
        with pytest.raises(HermesError, match="`cancelled`, so it cannot be"):
            await order(run_id)


@pytest.mark.parametrize("failure", [Http(401), reply("Half an ans", finish_reason="length")])
async def test_a_retry_goes_on_from_the_last_good_step(clients, model, office, failure):
    model.script(call("send", text="once"), failure, "Done.")
    run = await clients[0].run("Go.")
    assert run.state == "failed"
    retries = await asyncio.gather(*(each.retry(run.run_id) for each in clients), return_exceptions=True)
    assert sorted(getattr(each, "answer", None) or each.code for each in retries) == ["ABORTED", "Done."]
    assert (office.sent, model.requests[2].messages) == (["once"], model.requests[1].messages)


async def test_a_request_key_starts_one_run_and_makes_one_call(clients, model, office):
    model.always("Done.")
    runs = await asyncio.gather(*(each.run("Go.", request_key="k", session="s") for each in clients * 3))
    calls = await asyncio.gather(*(each.call_tool("send", {"text": "a"}, request_key="k") for each in clients * 3))
    assert (len({run.run_id for run in runs}), len(model.requests)) == (1, 1)
    assert ({made.result for made in calls}, office.sent) == ({"sent"}, ["a"])
    assert (await clients[0].run("Go.", request_key="k", session="s", user="bo")).run_id != runs[0].run_id
    for other in (
        clients[0].run("Else.", request_key="k"),
        clients[0].call_tool("send", {"text": "b"}, request_key="k"),
    ):
        with pytest.raises(HermesError, match="different request"):
            await other


async def test_runs_of_a_session_take_turns_and_none_goes_behind_a_paused_one(clients, model, office):
    first, second = clients
    model.script(call("slow_look"), "One.", "Two.", reply("Well", end="stall"))
    await first.start("First.", session="s")
    await asyncio.wait_for(office.entered.wait(), 30)
    behind = await second.start("Second.", session="s")
    office.go.set()
    assert (await second.wait(behind.run_id)).answer == "Two."
    assert model.requests[2].texts("assistant")[-1] == "One."

    ahead = await first.start("Third.", session="s")
    await eventually_async(lambda: len(model.requests) == 4)
    queued = await second.start("Fourth.", session="s")
    await first.pause(ahead.run_id)
    assert ahead.run_id in (await second.wait(queued.run_id)).error
    with pytest.raises(HermesError, match=f"run {ahead.run_id}, which is paused"):
        await second.run("Fifth.", session="s")


async def test_each_change_of_state_is_an_event_for_one_run_and_for_all(clients, model):
    first, second = clients
    model.script(call("send", text="a"), "Done.")
    model.always("Not for ana.")
    opened = asyncio.Event()
    stream = second.watch_runs(on_open=opened.set, user="ana")
    earliest = asyncio.ensure_future(anext(stream))
    await opened.wait()
    run = await first.run("Go.", user="ana")
    await first.run("Go.", user="bo")
    seen = [await earliest, *[await anext(stream) for _ in range(4)]]
    await stream.aclose()
    assert [change.state for change in seen] == ["pending", "running", "waiting_tool", "running", "succeeded"]
    later = {step.seq: step.state async for step in first.watch(run.run_id, after_seq=2) if isinstance(step, Step)}
    assert {change.seq: change.state for change in seen[2:]}.items() <= later.items() and min(later) == 3
    exported = [json.loads(line) async for line in first.export_run(run.run_id)]
    assert [line["kind"] for line in exported] == [
        "started",
        "prepared",
        "replied",
        "attempted",
        "observed",
        "replied",
        "ended",
    ]
