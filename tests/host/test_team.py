import asyncio
import sys

import pydantic
import pytest

from hermes_agent import Agent, AgentTeam, HermesError
from hermes_tools import tool
from tests.support.cast import Cast, agents, delegate
from tests.support.manual import samples
from tests.support.scripted_model import call, http_error


@pytest.fixture
def cast(project, model):
    project.use_model(model)
    return Cast(model)


@pytest.fixture
def member(project):
    return lambda name, *tools, **options: Agent(
        name, instructions=f"<{name}>", tools=tools, project=project.path, **options
    )


def search():
    return "found"


async def test_each_agent_has_only_its_own_tools_in_the_callers_loop(cast, member):
    class Article(pydantic.BaseModel):
        title: str

    async def is_home():
        return asyncio.get_running_loop() is loop

    loop = asyncio.get_running_loop()
    a, b, c = member("a", search), member("b", search), member("c", output_schema=Article)
    cast.script(a=[call("is_home")], b=[call("is_home")], c=['{"title": "Tea"}'])
    with AgentTeam([[(a, "Find."), b], c]) as team:
        b.tool(is_home)
        assert (await team.arun("Go")).output == Article(title="Tea")
    assert [set(cast.requests[name][0].tools) - {"read_result"} for name in "abc"] == [
        {"search"},
        {"search", "is_home"},
        set(),
    ]
    assert cast.requests["a"][1].observations[0]["status"] == "denied"
    assert cast.requests["b"][1].observations[0]["data"] is True


def test_a_team_streams_and_is_approved_and_retried_after_a_restart(cast, member):
    paid = []
    a = member("a", tool(lambda: paid.append(1), name="pay", requires_confirmation=True))
    cast.script(a=[call("pay")], b=[http_error(400)])
    with AgentTeam([a, member("b")], name="shop") as team, a:
        *steps, run = team.stream("Go")
        assert "`a` has the task" in str(steps)
        team.close()
        with pytest.raises(HermesError, match="only in the Python AgentTeam `shop`"):
            a.approve(run.approvals[0].approval_id)
        assert team.approve(run.approvals[0].approval_id).state == "failed"
        assert (team.retry(run.run_id).answer, paid) == ("b is done.", [1])


def test_mistakes_are_named(member, tmp_path):
    a = member("a", search)
    for steps, error, text in [
        ([], ValueError, "at least one step"),
        ([a, []], ValueError, "at least one step"),
        ([(a, a)], TypeError, "a team's step is"),
        ([a, member("a")], ValueError, "named `a`"),
        ([a, Agent("b", project=tmp_path)], ValueError, "one project"),
        ([a, member("b", tool(search, requires_confirmation=True))], ValueError, "different tools named `search`"),
        ([a] * 51, HermesError, "`steps` of team `default`"),
    ]:
        with pytest.raises(error, match=text):
            AgentTeam(steps)


def test_an_agent_delegates_to_the_configs_agents(project, cast, member):
    project.configure(agents=agents(a={"delegates": ["b"]}, b={"delegates": ["a"]}, c={"delegates": ["nobody"]}))
    cast.script(a=[delegate("b")], b=[call("search")])
    with member("a", search) as agent:
        assert agent.run("Go").calls[0].result == "b is done."
    assert cast.requests["b"][1].observations[0]["data"] == "found"
    with pytest.raises(HermesError, match="names `nobody`"):
        member("c")


def test_the_manuals_sample_works(project, model):
    model.script(call("search", topic="tea"), "Facts.", "An article.")
    project.write("main.py", *samples("teams.md", "python"))
    program = project.spawn(sys.executable, "main.py", env=model.env)
    assert (program.wait(), program.stdout, program.stderr) == (0, "An article.\n", "")
