"""Each service, and the tool server, in a process of its own. The model is scripted."""

from tests.support.scripted_model import call
from tests.support.waiting import eventually

TOOL = '''
@tool(effect="read")
def {name}() -> str:
    """Says who it is."""
    return "{name}"
'''


def test_tool_servers_are_found_through_consul_also_after_it_restarts(project, model, consul):
    project.use_model(model)
    project.configure(discovery={"consul": consul.url})
    project.start_services()

    def names():
        return [each["name"] for each in project.json("tools", "list")]

    def run_calls(name):
        model.script(call(name), "Done.")
        return [made["result"] for made in project.json("run", "Go.")["calls"]]

    project.add_tools(TOOL.format(name="early"))
    early = project.start_tools("--name", "early")
    eventually(lambda: names() == ["early"])

    consul.stop()
    assert run_calls("early") == ["early"]
    consul.start()
    project.add_tools(TOOL.format(name="late"))
    project.start_tools("--name", "late")
    eventually(lambda: consul.instances("early") and names() == ["early", "late"])
    assert run_calls("late") == ["late"]

    assert early.stop() == 0
    eventually(lambda: names() == ["late"])
