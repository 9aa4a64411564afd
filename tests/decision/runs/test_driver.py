import asyncio

import pytest

from hermes_agent import HermesError
from hermes_agent.decision.runs import execution
from hermes_agent.store import Sqlite, Statement, StoreError
from hermes_tools import tool
from tests.support.mesh import mesh
from tests.support.scripted_model import Call, Http, call, reply
from tests.support.waiting import eventually_async


def outcomes(run):
    return [(made.tool, made.status) for made in run.calls]


@pytest.mark.parametrize(
    ("read", "policies", "status"),
    [("look", [], "ok"), ("lookk", [], "not_found"), ("look", [{"tools": ["look"], "allow_users": ["bob"]}], "denied")],
)
async def test_a_write_never_runs_on_a_guess(project, model, office, read, policies, status):
    project.configure(tool_policies=policies)
    model.script([call(read, city="Oslo"), call("send", text="a guess")], call("send", text="informed"), "Done.")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.", user="ana")
    assert office.sent == ["informed"]
    assert outcomes(run) == [(read, status), ("send", "ok")]
    assert b"a guess" not in model.requests[-1].raw


async def test_reads_run_at_once(project, model, office):
    both = asyncio.Barrier(2)

    @tool(effect="read")
    async def meet() -> int:
        return await both.wait()

    model.script([call("meet"), call("meet")], "Met.")
    async with mesh(project, [meet]) as running:
        assert {made.result for made in (await running.client.run("Go.")).calls} == {0, 1}


async def test_odd_calls_become_observations_and_the_run_goes_on(project, model, office):
    broken = [Call("fill", text, id="") for text in ('{"size": NaN}', '{"size": 1e999}', '{"size": ', "[]")]
    model.script(
        reply(*broken, Call("fill", {"size": "2"}, id=""), finish_reason="stop"),
        reply(call("send", text="parses, but more was coming"), finish_reason="length"),
        "Done.",
    )
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    statuses = [*["invalid_arguments"] * 4, "ok", "invalid_arguments"]
    assert (
        [made.status for made in run.calls] == [seen["status"] for seen in model.requests[-1].observations] == statuses
    )
    assert "max_tokens" in run.calls[-1].error
    assert (run.state, office.sent) == ("succeeded", [])


async def test_an_agent_is_offered_and_may_call_only_its_own_tools(project, model, office):
    project.configure(agents={"default": {"tools": ["look"]}})
    model.script(call("send", text="hi"), "Done.")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert list(model.requests[0].tools) == ["look", "read_result"]
    assert run.calls[0].status != "ok"
    assert office.sent == []


async def test_a_tool_gets_the_callers_context_and_a_key_of_its_own(project, model, office):
    model.script(*[Call("look", {"city": "Oslo"}, id="same")] * 2, "Done.")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.", user="ana", context={"shop": 7})
    first, second = office.contexts
    assert (first.user, first.run_id, first.context) == ("ana", run.run_id, {"shop": 7})
    assert first.call_key != second.call_key


async def test_after_max_steps_the_model_may_call_no_tools(project, model, office):
    project.configure(agents={"default": {"max_steps": 2}})
    model.always(lambda request: call("look", city="Oslo") if "tool_choice" not in request.body else "Rain, I think.")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert (run.state, run.answer, len(run.calls), len(model.requests)) == ("succeeded", "Rain, I think.", 2, 3)


@pytest.mark.parametrize("hang", [reply("Well", end="stall"), call("slow_look")], ids=["model", "read"])
async def test_the_timeout_ends_a_run_with_its_steps_and_the_session_goes_on(project, model, office, hang):
    project.configure(agents={"hasty": {"timeout": "1500ms"}, "default": {}})
    model.script(call("look", city="Oslo"), hang, "Where were we?")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.", agent="hasty", session="s")
        office.go.set()
        assert (run.state, outcomes(run)) == ("timeout", [("look", "ok")])
        assert (await running.client.run("Again.", session="s")).state == "succeeded"


async def test_the_timeout_lets_a_write_report_and_starts_no_other(project, model, office):
    project.configure(agents={"default": {"timeout": "1500ms"}})
    model.script([call("slow_send", text="first"), call("send", text="second")])
    async with mesh(project, office.tools) as running:
        waiting = asyncio.create_task(running.client.run("Go."))
        await asyncio.wait_for(office.entered.wait(), 30)
        await asyncio.sleep(1.5)
        office.go.set()
        run = await waiting
    assert (run.state, outcomes(run), office.sent) == ("timeout", [("slow_send", "ok")], ["first"])


async def test_a_model_that_fails_ends_the_run_with_its_steps(project, model, office):
    model.script(call("send", text="hi"), Http(401))
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert (run.state, run.answer, outcomes(run)) == ("failed", None, [("send", "ok")])
    assert "API key" in run.error


async def test_a_write_is_not_sent_unless_its_attempt_is_stored(project, model, office, monkeypatch):
    write = Sqlite.write

    async def full_disk(database, statements):
        if any("attempted" in statement.values for statement in statements):
            raise StoreError("The disk is full.")
        return await write(database, statements)

    monkeypatch.setattr("hermes_agent.decision.runs.store.EMBEDDED_RETRY_SECONDS", 0)
    monkeypatch.setattr(Sqlite, "write", full_disk)
    model.script(call("send", text="hi"))
    async with mesh(project, office.tools) as running:
        with pytest.raises(HermesError, match="disk is full") as caught:
            await running.client.run("Go.")
    assert (caught.value.code, office.sent) == ("UNAVAILABLE", [])


async def test_a_session_belongs_to_one_user_and_outlives_the_service(project, model, office):
    model.always("Noted.")
    async with mesh(project) as running:
        await running.client.run("I am Ana.", user="ana", session="s")
        await running.client.run("I am Bob.", user="bob", session="s")
        await running.client.run("No session.", user="ana")
    async with mesh(project) as running:
        await running.client.run("Who am I?", user="ana", session="s")
    asked = [[text.splitlines()[-1] for text in request.texts("user")] for request in model.requests]
    assert asked == [["I am Ana."], ["I am Bob."], ["No session."], ["I am Ana.", "Who am I?"]]


async def test_a_run_whose_holders_keep_dying_is_failed(project, model, office, new_journal, runs_database):
    run_id = (await new_journal()).state.run_id
    await runs_database.write([Statement("UPDATE runs SET due = 0, lapses = ?", [execution.MOST_LAPSES - 1])])
    async with mesh(project) as running:
        run = await running.client.wait(run_id)
    assert (run.state, model.requests) == ("failed", [])
    assert "5 processes in a row stopped" in run.error


async def test_a_holder_that_loses_a_run_and_lives_does_not_count_against_it(project, model, office, runs_database):
    project.configure(runs={"lease": "1s"})
    model.script(reply("Well", end="stall"))
    async with mesh(project) as running:
        await running.client.start("Go.")
        await eventually_async(lambda: model.requests)
        taking = "UPDATE runs SET holder = 'another', epoch = epoch + 1, lapses = 3, due = {now} + 600"
        await runs_database.write([Statement(taking)])

        async def excused():
            return await runs_database.read("SELECT lapses, state FROM runs") == [(2, "running")]

        await eventually_async(excused)
