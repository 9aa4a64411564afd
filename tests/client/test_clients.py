"""Both clients, against the mesh of an Agent."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from opentelemetry.sdk.trace import TracerProvider

from hermes_agent import Agent, AsyncClient, Client, HermesError, Step, Text
from hermes_agent.client import channel
from hermes_tools import ToolServer
from hermes_wire import limits
from tests.support.ports import free_address
from tests.support.scripted_model import call, http_error, reply


def echo(text: str) -> str:
    return text


def fill(size: int) -> str:
    return "x" * size


@pytest.fixture
def agent(project, model):
    project.use_model(model)
    model.script("Ready.")
    with Agent(tools=[echo, fill], project=project.path) as made:
        made.run("Start", user="setup")
        yield made


@pytest.fixture
def address(agent):
    return agent._mesh.address


@pytest.fixture
def client(address):
    with Client(address) as made:
        yield made


def code_of(function, *arguments, **options):
    with pytest.raises(HermesError) as raised:
        function(*arguments, **options)
    return raised.value.code


def test_a_run_reads_the_same_by_every_route(client, model):
    model.script(call("echo", text="北京"), "Done.")
    run = client.run("Go", user="ana", session="s")
    assert (run.state, run.answer, run.session, run.calls[0].result) == ("succeeded", "Done.", "s", "北京")
    *steps, watched = client.watch(run.run_id)
    assert run == watched == client.get_run(run.run_id)
    assert [step.call for step in steps if step.call] == run.calls
    assert [listed.run_id for listed in client.list_runs(user="ana")] == [run.run_id]
    assert [listed.user for listed in client.list_runs(limit=1)] == ["ana"]


def test_a_failed_run_is_a_result_and_a_refused_request_an_error(client, model):
    model.script(http_error(401))
    run = client.run("Go", user="ana")
    assert (run.state, run.answer) == ("failed", None)
    assert code_of(client.get_run, run.run_id, user="bo") == "NOT_FOUND"
    assert code_of(list, client.watch("nonsense")) == "NOT_FOUND"
    for task, options in [(" ", {}), ("\ud800", {}), ("Go", {"agent": "nobody"}), ("Go", {"context": {"a": object()}})]:
        assert code_of(client.run, task, **options) == "INVALID_ARGUMENT"
    with pytest.raises(TypeError, match="no option `sesion`"):
        client.run("Go", sesion="s")


def test_tools_are_listed_and_called(client):
    assert [(tool.name, tool.effect) for tool in client.list_tools()] == [("echo", "write"), ("fill", "write")]
    assert client.call_tool("echo", {"text": date(2031, 2, 3)}).result == "2031-02-03"
    for arguments in ("{", {"text": "\ud800"}, {"text": float("nan")}, {"text": "x" * limits.JSON_BYTES}):
        assert client.call_tool("echo", arguments).status == "invalid_arguments"


def test_results_too_large_for_one_message_arrive_whole(client, model):
    size = 14 * limits.MIB
    model.script([call("fill", size=size)] * 3, "Done.")
    assert [len(made.result) for made in client.run("Go").calls] == [size] * 3


def test_a_run_joins_the_callers_trace(client, model):
    model.script("Done.")
    with TracerProvider().get_tracer("test").start_as_current_span("request") as span:
        assert client.run("Go").trace_id == f"{span.get_span_context().trace_id:032x}"


def test_threads_share_a_client(client):
    with ThreadPoolExecutor(8) as pool:
        echoed = pool.map(lambda text: client.call_tool("echo", {"text": text}).result, "abcdefgh")
    assert "".join(echoed) == "abcdefgh"


async def test_leaving_a_stream_does_not_end_the_run(address, client, model):
    model.script(reply("Slow answer.", end="stall"))
    async with AsyncClient(address) as waiting:
        started = await waiting.start("Go")
        events = waiting.watch(started.run_id)
        assert isinstance(await anext(events), Text | Step)
        await events.aclose()
    model.release()
    assert list(client.watch(started.run_id))[-1].answer == "Slow answer."


def test_an_async_client_outlives_an_event_loop(address):
    shared = AsyncClient(address)
    with ThreadPoolExecutor(1) as pool:
        for text in "ab":
            assert pool.submit(asyncio.run, shared.call_tool("echo", {"text": text})).result().result == text


async def test_a_wrong_address_is_explained(monkeypatch):
    assert code_of(Client, "http://127.0.0.1") == "INVALID_ARGUMENT"
    assert code_of(Client, free_address(), token="two\nlines") == "INVALID_ARGUMENT"
    async with ToolServer([], "127.0.0.1:0") as other, AsyncClient(other.address) as client:
        with pytest.raises(HermesError, match="is not a decision service"):
            await client.list_tools()
    monkeypatch.setattr(channel, "CONNECT_SECONDS", 0.05)
    with Client(free_address()) as lonely:
        assert code_of(lonely.run, "Go") == code_of(list, lonely.watch("id")) == "UNAVAILABLE"
