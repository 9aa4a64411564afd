from hermes_tools import tool
from tests.support.mesh import mesh
from tests.support.scripted_model import call

PLAN = {"kind": "query", "parameters": {"city": "Oslo"}, "steps": ["Look.", "Tell."]}


async def test_a_ref_is_good_only_in_its_own_run_or_session(project, model, office):
    async with mesh(project, office.tools) as running:
        model.script(call("fill", size=20_000), "Filled.")
        first = await running.client.run("Go.", user="ana", session="s")
        (shown,) = model.requests[1].observations
        assert (len(first.calls[0].result), list(shown)) == (20_000, ["status", "ref", "preview"])
        assert ["read_result" in request.tools for request in model.requests] == [True, True]

        statuses = []
        for user, session in [("ana", "s"), ("ana", "other"), ("ana", None), ("bo", "s")]:
            model.script(call("fill", size=9000), call("read_result", ref=shown["ref"], page=2), "Read.")
            statuses.append((await running.client.run("Go.", user=user, session=session)).calls[1].status)
    assert statuses == ["ok", *["invalid_arguments"] * 3]


async def test_a_users_own_tool_keeps_a_built_in_tools_name(project, model, office):
    @tool(effect="read")
    async def read_result() -> str:
        return "mine " * 2000

    @tool(effect="read")
    async def plan() -> str:
        return "my plan"

    project.configure(agents={"default": {"plan": True}})
    model.script(call("hermes_plan", **PLAN), call("plan"), call("read_result"))
    model.script(lambda request: call("hermes_read_result", ref=request.observations[-1]["ref"]), "Done.")
    async with mesh(project, [read_result, plan]) as running:
        run = await running.client.run("Go.")
    assert model.requests[0].body["tool_choice"]["function"] == {"name": "hermes_plan"}
    assert (run.plan, run.calls[1].result, run.calls[3].result["pages"]) == (PLAN, "my plan", 2)
    named = [made["function"]["name"] for each in model.requests[-1].messages for made in each.get("tool_calls", ())]
    assert named == ["hermes_plan", "plan", "read_result", "hermes_read_result"]


async def test_the_server_is_asked_for_a_plan_and_then_for_a_call(project, model, office):
    project.configure(agents={"default": {"plan": True, "require_tool": True}})
    model.script(call("plan", kind="query"), call("plan", **PLAN), call("look", city="Oslo"), "Rain.")
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Is it wet?", suggested_steps=["Look at the sky.", " ", "Say so."])
    forced = {"type": "function", "function": {"name": "plan"}}
    assert [request.body.get("tool_choice") for request in model.requests] == [forced, forced, "required", None]
    assert [made.status for made in run.calls] == ["invalid_arguments", "ok", "ok"]
    assert model.requests[0].texts("user") == ["Is it wet?\n\nSuggested steps:\n1. Look at the sky.\n2. Say so."]


async def test_require_tool_with_no_tools_fails_with_the_reason(project, model, office):
    project.configure(agents={"default": {"require_tool": True}})
    model.always("From memory.")
    async with mesh(project) as running:
        run = await running.client.run("Go.")
    assert (run.state, run.error) == ("failed", "The model answered without calling a tool.")
