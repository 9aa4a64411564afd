import asyncio

import grpc
import pytest

from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire.limits import MIB
from hermes_wire.proto.v1 import tool_pb2
from tests.support.mesh import mesh
from tests.support.scripted_model import Http, call, reply
from tests.support.waiting import eventually_async

GO = pb.RunRequest(input="Go.")


async def refusal(rpc):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await rpc
    return f"{caught.value.code().name}: {caught.value.details()}"


async def watch(stub, run_id, **options):
    return [event async for event in stub.WatchRun(pb.WatchRunRequest(run_id=run_id, **options))]


def steps(events):
    return [event.step for event in events if event.HasField("step") and not event.step.HasField("notice")]


async def test_run_returns_what_get_run_reads_back(project, model, office):
    model.script(call("look", city="北京"), "Rain.")
    async with mesh(project, office.tools) as running:
        run = await running.stub.Run(GO)
        assert run == await running.stub.GetRun(pb.GetRunRequest(run_id=run.run_id))
    assert (run.state, run.answer, run.user, run.agent) == (pb.RUN_STATE_SUCCEEDED, "Rain.", "anonymous", "default")
    assert (run.usage.input_tokens, run.usage.output_tokens) == (20, 10)
    assert run.calls[0].result_json == '{"city":"北京","sky":"rain"}'
    assert run.HasField("end_time")


async def test_a_failed_run_is_no_grpc_error(project, model, office):
    model.script(Http(404))
    async with mesh(project) as running:
        run = await running.stub.Run(GO)
    assert (run.state, run.HasField("answer")) == (pb.RUN_STATE_FAILED, False)


async def test_a_bad_request_is_refused_with_its_cause_and_stores_nothing(project, office):
    bad = [
        ({"input": " \n"}, "input is empty"),
        ({"input": "北" * (MIB // 3 + 1)}, "1 MiB"),
        ({"agent": "nobody"}, "no agent `nobody`"),
        ({"user": "a\0"}, "user"),
        ({"session": "s" * 257}, "session"),
        ({"context_json": "[]"}, "not a JSON object"),
        ({"context_json": '{"a": NaN}'}, "not valid JSON"),
        ({"context_json": '{"a": 1e999}'}, "not finite"),
        ({"context_json": '{"a": "' + "x" * 65536 + '"}'}, "64 KiB"),
    ]
    async with mesh(project) as running:
        for fields, cause in bad:
            said = await refusal(running.stub.StartRun(pb.RunRequest(**{"input": "Go."} | fields)))
            assert said.startswith("INVALID_ARGUMENT") and cause in said
        assert "INVALID_ARGUMENT" in await refusal(running.stub.ListRuns(pb.ListRunsRequest(page_token="next")))
        assert await running.client.list_runs() == []


async def test_with_no_model_tools_work_and_a_run_says_what_to_set(project, office):
    project.configure(models={})
    async with mesh(project, office.tools) as running:
        said = await refusal(running.stub.Run(GO))
        assert said.startswith("FAILED_PRECONDITION") and "LLM_BASE_URL" in said
        assert [each.name for each in await running.client.list_tools()] == sorted(each.name for each in office.tools)
        made = await running.stub.CallTool(pb.CallToolRequest(tool="fill", arguments_json='{"size": "2"}'))
        assert (made.status, made.result_json) == (tool_pb2.CALL_STATUS_OK, '"xx"')
        assert (await running.client.call_tool("absent")).status == "not_found"


async def test_another_users_run_reads_as_one_that_does_not_exist(project, model, office):
    model.script(reply("A secret", end="stall"))
    async with mesh(project) as running:
        run = await running.client.start("Go.", user="ana")
        for run_id in (run.run_id, "0" * 26, "nonsense"):
            assert "NOT_FOUND" in await refusal(running.stub.GetRun(pb.GetRunRequest(run_id=run_id, user="bob")))
            assert "NOT_FOUND" in await refusal(watch(running.stub, run_id, user="bob"))


async def test_runs_in_flight_are_limited(project, model, office):
    project.configure(runs={"capacity": 1})
    model.always(reply("Hi.", end="stall"))
    async with mesh(project) as running:
        first = await running.stub.StartRun(keyed := pb.RunRequest(input="Go.", request_key="once"))
        assert "RESOURCE_EXHAUSTED" in await refusal(running.stub.StartRun(GO))
        assert (await running.stub.StartRun(keyed)).run_id == first.run_id
        model.release()
        await watch(running.stub, first.run_id)
        assert (await running.stub.Run(GO)).answer == "Hi."


async def test_one_user_cannot_take_all_of_the_capacity(project, model, office):
    project.configure(runs={"capacity": 4, "user_share": 0.5})
    model.always(reply("Hi.", end="stall"))
    async with mesh(project) as running:

        def start(user):
            return running.stub.StartRun(pb.RunRequest(input="Go.", user=user))

        first = [await start("ana"), await start("ana")]
        assert "`ana` has their limit of 2" in await refusal(start("ana"))
        await start("bob")
        model.release()
        for run in first:
            await watch(running.stub, run.run_id)
        await start("ana")


async def test_a_long_refusal_keeps_its_status(project, model, office):
    project.configure(agents={f"{number}{'北' * 200}": {} for number in range(50)})
    async with mesh(project) as running:
        assert (await refusal(running.stub.Run(GO))).startswith("INVALID_ARGUMENT: There is no agent `default`")


async def test_a_burst_of_requests_is_answered_and_none_is_dropped(project, model, office):
    async with mesh(project) as running:
        answers = await asyncio.gather(*(refusal(running.stub.GetRun(pb.GetRunRequest())) for _ in range(3500)))
    assert all("NOT_FOUND" in each for each in answers)


async def test_a_reader_who_reads_nothing_or_vanishes_holds_up_no_run(project, model, office):
    """The results are far more than a stream buffers."""
    model.script(call("slow_look"), *(call("fill", size=2e6 + number) for number in range(6)), "Done.")
    async with mesh(project, office.tools) as running:
        request = pb.WatchRunRequest(run_id=(await running.stub.StartRun(GO)).run_id)
        idle, vanishing = running.stub.WatchRun(request), running.stub.WatchRun(request)
        for stream in (idle, vanishing):
            await stream.read()
        vanishing.cancel()
        office.go.set()
        assert (await running.client.wait(request.run_id)).answer == "Done."
        assert not idle.done()
        while not (event := await idle.read()).HasField("run"):
            pass
        assert event.run.answer == "Done."


async def test_pages_list_a_users_runs_newest_first_while_new_ones_arrive(project, model, office):
    model.always("Hi.")
    async with mesh(project) as running:
        for number, user in enumerate(["ana", "ana", "bob", "ana", "ana"]):
            await running.client.run(str(number), user=user)
        first = await running.stub.ListRuns(pb.ListRunsRequest(user="ana", page_size=2))
        await running.client.run("late", user="ana")
        last = await running.stub.ListRuns(
            pb.ListRunsRequest(user="ana", page_size=2, page_token=first.next_page_token)
        )
    assert [[run.input for run in page.runs] for page in (first, last)] == [["4", "3"], ["1", "0"]]
    assert last.next_page_token == ""


async def test_watching_gives_steps_then_text_as_it_is_written_then_the_run(project, model, office):
    model.script([call("look", city="Oslo"), call("send", text="a guess")], reply("It will rain.", end="stall"))
    async with mesh(project, office.tools) as running:
        run_id = (await running.stub.StartRun(GO)).run_id
        events, text = [], ""
        async for event in running.stub.WatchRun(pb.WatchRunRequest(run_id=run_id)):
            events.append(event)
            if event.HasField("text") and (text := text + event.text.text) == "It will rain.":
                so_far = await watch(running.stub, run_id, stored_only=True)
                model.release()
        asked, seen, answered = steps(events)
        resumed = await watch(running.stub, run_id, after_seq=asked.seq)
    assert [made.cut for made in asked.reply.calls] == [False, True]
    assert (seen.observation.reply_seq, seen.observation.call.tool) == (asked.seq, "look")
    assert answered.reply.text == events[-1].run.answer == text
    assert (steps(so_far), so_far[-1].run.state) == ([asked, seen], pb.RUN_STATE_RUNNING)
    assert (steps(resumed), resumed[-1]) == ([seen, answered], events[-1])


async def test_a_run_can_be_watched_from_another_service_on_the_same_store(project, model, office):
    model.script(call("slow_look"), "Seen.")
    async with mesh(project, office.tools) as driving, mesh(project) as other:
        run_id = (await driving.stub.StartRun(GO)).run_id
        async for event in other.stub.WatchRun(pb.WatchRunRequest(run_id=run_id)):
            office.go.set()
            last = event
    assert last.run.answer == "Seen."


async def test_a_callers_deadline_ends_the_wait_and_never_the_run(project, model, office):
    model.script("Warm.", call("slow_send", text="hi"), "Sent.")
    async with mesh(project, office.tools) as running:
        await running.stub.Run(GO)
        assert "DEADLINE_EXCEEDED" in await refusal(running.stub.Run(GO, timeout=1))
        await asyncio.wait_for(office.entered.wait(), 30)
        office.go.set()
        newest, _ = await running.client.list_runs()
        assert (await watch(running.stub, newest.run_id))[-1].run.answer == "Sent."
    assert office.sent == ["hi"]


async def test_large_calls_are_omitted_from_a_run_and_whole_in_its_stream(project, model, office):
    sizes = [2 * MIB, 2 * MIB, 1]
    model.script([*(call("fill", size=size) for size in sizes), call("fill", size="x" * 2 * MIB)], "Done.")
    async with mesh(project, office.tools) as running:
        run = await running.stub.Run(GO)
        whole = await running.client.get_run(run.run_id)
    assert run.ByteSize() < 4 * MIB
    assert [made.omitted for made in run.calls] == [False, True, False, True]
    assert "size" in run.calls[-1].error
    assert [len(made.result) for made in whole.calls[:3]] == sizes


async def test_with_the_router_away_each_request_says_so(project, office, monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.runs.direct_calls.TRY_AGAIN_SECONDS", 0)
    project.configure(agents={"default": {"timeout": "4s"}})
    async with mesh(project, router=False) as running:
        run, made, listing = await asyncio.gather(
            running.client.run("Go."),
            running.client.call_tool("send"),
            refusal(running.stub.ListTools(pb.ListToolsRequest())),
        )
    assert (run.state, made.status, listing.partition(":")[0]) == ("timeout", "unavailable", "UNAVAILABLE")
    assert all("Cannot reach the router" in said for said in (run.error, made.error, listing))


async def test_stopping_cancels_a_run_and_tells_its_caller(project, model, office):
    model.script(reply("Well", end="stall"))
    async with mesh(project) as running:
        waiting = asyncio.create_task(running.client.run("Go."))
        await eventually_async(lambda: model.requests)
        await running.services.stop()
        run = await waiting
    async with mesh(project) as running:
        assert run.state == (await running.client.get_run(run.run_id)).state == "cancelled"


async def test_stopping_waits_for_a_write_and_starts_no_other(project, model, office):
    model.script(reply("Well", end="stall"), [call("slow_send", text="first"), call("send", text="second")])
    async with mesh(project, office.tools) as running:
        witness = asyncio.create_task(running.client.run("Wait."))
        await eventually_async(lambda: model.requests)
        writing = asyncio.create_task(running.client.run("Go."))
        await asyncio.wait_for(office.entered.wait(), 30)
        stopping = asyncio.create_task(running.services.stop())
        await witness  # which ends once every run has been told to stop
        office.go.set()
        run = await writing
        await stopping
    assert (run.state, [made.status for made in run.calls], office.sent) == ("cancelled", ["ok"], ["first"])


async def test_a_write_that_outlasts_the_drain_is_recorded_as_in_doubt(project, model, office, monkeypatch):
    monkeypatch.setattr("hermes_agent.decision.service.EMBEDDED_DRAIN_SECONDS", 0.1)
    model.script(call("slow_send", text="hi"))
    async with mesh(project, office.tools) as running:
        writing = asyncio.create_task(running.client.run("Go."))
        await asyncio.wait_for(office.entered.wait(), 30)
        stopping = asyncio.create_task(running.services.stop())
        run = await writing
        office.go.set()
        await stopping
    assert (run.state, [made.status for made in run.calls]) == ("cancelled", ["outcome_unknown"])


async def test_a_huge_tool_name_is_not_found_and_not_passed_on(project, office):
    async with mesh(project, office.tools) as running:
        made = await running.client.call_tool("x" * 20 * MIB, {})
    assert (made.status, len(made.tool)) == ("not_found", 256)
