import asyncio

from hermes_agent.gateway import sse
from tests.support.gateway import events, gateway
from tests.support.scripted_model import reply
from tests.support.waiting import eventually_async


async def until(stream, name):
    async for event in stream:
        if event.get("event") == name:
            return event
    raise AssertionError(f"The stream ended with no `{name}`")


async def test_a_run_is_followed_kept_alive_and_resumed(project, model, monkeypatch):
    monkeypatch.setattr(sse, "KEEP_ALIVE_SECONDS", 0.01)
    project.use_model(model)
    model.script(reply("Line\n\nevent: run", end="stall"))
    async with gateway(project) as door, door.http.get("/v1/runs/changes") as changes:
        _, run = await door.post("/v1/runs", {"input": "Write"})
        path = f"/v1/runs/{run['run_id']}/events"
        async with door.http.get(path) as response:
            assert response.content_type == "text/event-stream"
            began = await until(stream := events(response), "step")
            assert began["id"] == str(began["data"]["seq"])
            assert (await until(stream, None))[""] == "keep-alive"
        model.release()
        async with door.http.get(path, headers={"Last-Event-ID": began["id"]}) as response:
            rest = [event async for event in events(response) if "event" in event]
        assert min(int(event["id"]) for event in rest if "id" in event) > int(began["id"])
        assert (rest[-1]["event"], rest[-1]["data"]["answer"]) == ("run", "Line\n\nevent: run")
        assert (await until(events(changes), "change"))["data"]["run_id"] == run["run_id"]
        assert (await door.get(f"/v1/runs/{'0' * 26}/events"))[0] == 404


async def test_a_reader_that_has_gone_frees_its_place(project, monkeypatch):
    async def opens():
        async with door.http.get("/v1/runs/changes") as response:
            return response.status == 200 and await is_listened_to(response)

    async def is_listened_to(response):
        stream = events(response)
        return all([(await anext(stream)).get("event") != "error" for _ in range(2)])

    monkeypatch.setattr("hermes_agent.decision.api.handlers.base.WATCHERS", 1)
    monkeypatch.setattr(sse, "KEEP_ALIVE_SECONDS", 0.1)
    async with gateway(project) as door:
        async with door.http.get("/v1/runs/changes"):
            await eventually_async(lambda: refused(opens))
        await eventually_async(opens)


async def refused(opens):
    return not await opens()


async def test_a_reader_that_takes_nothing_holds_up_no_run(project, model):
    project.use_model(model)
    model.script(reply("Begun", end="stall"))
    async with gateway(project) as door:
        _, run = await door.post("/v1/runs", {"input": "x" * 1_000_000})
        async with door.http.get(f"/v1/runs/{run['run_id']}/events", read_bufsize=1):
            model.release()
            await door.mesh.client.wait(run["run_id"])
            assert (await door.get("/v1/runs"))[1]["runs"][0]["state"] == "succeeded"


async def test_a_drain_ends_streams_and_lets_requests_finish(project, model):
    project.use_model(model)
    model.script(reply("Done.", end="stall"))
    async with gateway(project) as door, door.http.get("/v1/runs/changes") as changes:
        waiting = asyncio.create_task(door.post("/v1/runs", {"input": "Work", "wait": True}))
        await eventually_async(lambda: model.requests)
        draining = asyncio.create_task(door.service.__aexit__())
        assert (await until(events(changes), "error"))["data"]["error"]["code"] == "UNAVAILABLE"
        model.release()
        assert (await waiting)[1]["answer"] == "Done."
        await draining
