from hermes_tools import tool
from hermes_wire.proto.v1.tool_pb2 import CALL_STATUS_OK, Outcome, Tool
from tests.support.ports import free_address
from tests.support.routing import ForeignServer, echo
from tests.support.waiting import eventually_async


def says(word, name="who", **options):
    return tool(name=name, description="", **{"parameters": {}, **options})(lambda **_: word)


async def ok(request, context):
    return Outcome(status=CALL_STATUS_OK)


async def test_one_bad_tool_leaves_the_others_and_is_reported(routing):
    specs = [
        Tool(name="good"),
        Tool(name="bad_schema", parameters_json='{"type": "obj"}'),
        Tool(name="remote", parameters_json='{"$ref": "http://127.0.0.1:1/schema"}'),
        Tool(name="twice"),
        Tool(name="twice"),
        Tool(name="no spaces"),
    ]
    await routing.add(ForeignServer(specs, ok))
    router = await routing.start()
    assert await router.names() == ["good"]
    assert await router.status("good") == "ok"
    problems = await router.problems()
    assert all(f"`{spec.name}` is left out" in problems for spec in specs[1:])


async def test_servers_that_claim_one_name_at_the_start_both_lose_it(routing):
    await routing.serve(says("a"), echo("only_a"), name="a")
    await routing.serve(says("b"), name="b")
    router = await routing.start()
    assert await router.names() == ["only_a"]
    assert "`a` and `b` both offer `who`" in await router.problems()


async def test_a_newcomer_cannot_take_over_a_name(routing):
    await routing.serve(says("first"), name="z")
    routing.addresses.append(later := free_address())
    router = await routing.start()
    assert f"at {later}: it does not answer" in await router.problems()
    await routing.serve(says("newcomer"), name="a", listen=later)

    async def reported():
        return "`z` had it first" in await router.problems()

    await eventually_async(reported)
    assert (await router.call("who")).result == "first"


async def test_a_call_goes_only_to_replicas_whose_schema_it_passed(routing):
    await routing.serve(says("old", parameters={"type": "object", "required": ["city"]}))
    await routing.serve(says("new", parameters={"type": "object", "required": ["place"]}))
    router = await routing.start()
    assert {(await router.call("who", {"city": 1})).result for _ in range(4)} == {"old"}
    assert {(await router.call("who", {"place": 1})).result for _ in range(4)} == {"new"}
    assert await router.status("who") == "invalid_arguments"


async def test_a_restarted_server_runs_nothing_that_was_checked_against_its_predecessor(routing, monkeypatch):
    monkeypatch.setattr("hermes_agent.router.catalog.endpoints.POLL_SECONDS", 600)
    server = await routing.serve(says("old"), listen=free_address())
    router = await routing.start()
    await server.__aexit__()
    await routing.serve(says("new"), listen=server.address)
    first, second = await router.call("who"), await router.call("who")
    assert (first.status, first.try_again, second.result) == ("unavailable", True, "new")


async def test_a_static_server_that_is_down_keeps_its_tools_listed(routing):
    server = await routing.serve(says("here"))
    router = await routing.start()
    await server.__aexit__()
    await eventually_async(router.problems)
    answer = await router.call("who")
    assert (answer.status, await router.names()) == ("unavailable", ["who"])
    assert "Nothing ran" in answer.error
