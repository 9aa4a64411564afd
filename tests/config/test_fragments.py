import pytest

from hermes_agent import HermesError
from hermes_agent.config import Config, ConfigError
from tests.support.routing import echo
from tests.support.waiting import eventually_async


def test_files_add_to_the_config_in_the_order_of_their_names(project):
    project.write("config.yaml", "agents: {main: {}}\ntool_policies: [{tools: [a]}]\nmodels:\n")
    project.write("config.d/20-orders.yml", "\ufeffagents: {orders: {}}\r\ntool_policies: [{tools: [c]}]\r\n")
    project.write("config.d/10-billing.yaml", "tool_policies:\n  - tools: [b]\nagents:\nauth: {tool_servers: {b: }}")
    project.write("config.d/30-empty.yaml", "# nothing yet")
    for ignored in (".hidden.yaml", "notes.txt", "10-billing.yaml~"):
        project.write(f"config.d/{ignored}", "not: [valid")
    config = Config(project.path)
    assert (list(config.agents), list(config.auth("tool_servers").tool_servers)) == (["main", "orders"], ["b"])
    assert [rule.tools for rule in config.tool_policies] == [("a",), ("b",), ("c",)]
    assert config.document.locate(("tool_policies", 1)).endswith("10-billing.yaml:2")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (
            "\nagents:\n  main: {view: x}",
            r"team\.yaml:2: `agents\.main` is defined twice; the first is at .*config\.yaml:2",
        ),
        ("default_policy: allow", r"team\.yaml:1: `default_policy` is defined twice"),
        (
            "tool_policies:\n  - {tools: [b], alow_users: [x]}",
            r"team\.yaml:2: `tool_policies\[0\]\.alow_users` is not a",
        ),
        ("tool_policies: {tools: [b]}", r"team\.yaml:1: `tool_policies` must be a list"),
        ("agnets: {}", r"team\.yaml:1: `agnets` is not a known key"),
        ("- a", r"team\.yaml:1: the file must be a mapping"),
    ],
)
def test_a_fault_is_named_in_its_own_file(project, text, words):
    project.write("config.yaml", "agents:\n  main:\ndefault_policy: deny\ntool_policies: [{tools: [a]}]\n")
    project.write("config.d/team.yaml", text)
    with pytest.raises(ConfigError, match=words):
        Config(project.path)


async def test_agents_and_policies_follow_a_configmap_that_kubernetes_swaps(routing, project, model, quick_reload):
    def mount(version, text):
        """As the kubelet does: each file is a link through `..data`, which is replaced in one step."""
        project.write(f"config.d/..{version}/team.yaml", text)
        (folder / "..data_tmp").symlink_to(f"..{version}")
        (folder / "..data_tmp").replace(folder / "..data")

    folder = project.path / "config.d"
    mount(1, "agents: {first: {}}")
    (folder / "team.yaml").symlink_to("..data/team.yaml")
    project.use_model(model)
    model.always("Done.")
    router = await routing.start_all(echo(), default_policy="deny")
    client = routing.caller(router)
    assert await router.status("echo") == "denied"
    mount(2, "agents: {second: {}}\ntool_policies: [{tools: [echo]}]")

    async def swapped():
        try:
            return await router.status("echo") == "ok" and await client.run("Go.", agent="second")
        except HermesError:
            return False

    assert (await eventually_async(swapped)).answer == "Done."
