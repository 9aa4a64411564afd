"""`stream` against a decision service whose streams break."""

import grpc
import pytest

from hermes_agent import HermesError, Step
from hermes_agent.client.channel import Channel
from hermes_agent.client.retry import Backoff
from hermes_agent.decision.api.handlers.watching import WatchHandlers
from hermes_agent.decision.api.requests import BadRequest
from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from tests.support.mesh import mesh
from tests.support.scripted_model import call


def break_once(monkeypatch, after):
    """Ends the first stream in place of its message number `after`. Returns each watch's `after_seq`."""
    watch, watches = WatchHandlers.WatchRun, []

    class Breaking:
        def __init__(self, rpc):
            self.rpc, self.written = rpc, 0

        async def write(self, event):
            if len(watches) == 1 and self.written == after:
                raise BadRequest("The stream broke.", grpc.StatusCode.UNAVAILABLE)
            self.written += 1
            await self.rpc.write(event)

    async def breaking(self, request, caller, rpc):
        watches.append(request.after_seq)
        await watch(self, request, caller, Breaking(rpc))

    monkeypatch.setattr(WatchHandlers, "WatchRun", breaking)
    monkeypatch.setattr(Channel, "backoff", lambda _: Backoff(lambda: True))  # An embedded service is not asked again.
    return watches


async def test_one_request_gives_what_starting_and_watching_do(project, model, office):
    model.script(call("look", city="Oslo"), "Rain.")
    async with mesh(project, office.tools) as running:
        streamed = [event async for event in running.stub.StreamRun(pb.RunRequest(input="Go."))]
        run_id = streamed[-1].run.run_id
        watched = [event async for event in running.stub.WatchRun(pb.WatchRunRequest(run_id=run_id))]
    assert [event for event in streamed if not event.HasField("text")] == watched
    assert {event.run_id for event in streamed} == {run_id}
    assert streamed[-1].run.answer == "Rain."


async def test_a_refused_start_is_the_streams_error(project):
    async with mesh(project) as running:
        with pytest.raises(HermesError, match="input is empty"):
            await anext(running.client.stream(" "))


@pytest.mark.parametrize("after", [0, 1, 2])
async def test_a_broken_stream_starts_no_second_run_and_repeats_no_step(project, model, office, monkeypatch, after):
    model.script(call("look", city="Oslo"), "Rain.")
    watches = break_once(monkeypatch, after)
    async with mesh(project, office.tools) as running:
        *events, run = [event async for event in running.client.stream("Go.")]
        *stored, _ = [event async for event in running.client.watch(run.run_id)]
        assert len(await running.client.list_runs()) == 1
    assert [event for event in events if isinstance(event, Step)] == stored
    assert (run.answer, [each.tool for each in run.calls]) == ("Rain.", ["look"])
    assert bool(watches[1]) == bool(after)
