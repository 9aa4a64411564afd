from tests.support.ports import free_address
from tests.support.waiting import eventually

PAY = '''
@tool
def pay(account: str):
    """Pay an account."""
'''
SLIPS = """
tool_policies:
  - {tools: [pay], when: arguments.account != "X"}
  - {tools: [pay], when: arguments.account != 666}
"""


def test_check_explain_doctor_and_a_call_say_the_same(project):
    project.add_tools(PAY)
    project.write("config.yaml", SLIPS)
    slip = "`tool_policies[1]` compares `account`, which is text in `pay`, with `666`. Compare it with text."
    checked = project.run("policy", "check", code=1)
    assert checked.stdout.endswith(f"config.yaml:3: {slip}\n") and not checked.stderr
    called = project.json("tools", "call", "pay", '{"account": "666"}', code=1)
    assert called["status"] == "denied" and called["error"].endswith(slip)
    assert project.json("policy", "explain", "pay", '{"account": "666"}', code=1)["reason"] == called["error"]
    (found,) = [each for each in project.json("doctor", code=1)["checks"] if each["check"] == "policy"]
    assert found["status"] == "failed" and found["detail"].endswith(slip)


def test_check_of_a_running_mesh_sees_a_change_that_was_just_saved(project):
    project.add_tools(PAY)
    services = {role: free_address() for role in ("decision", "router", "executor", "gateway")}
    project.configure(services=services, tool_policies=[{"tools": ["pay"]}])
    project.start("serve").wait_until_listening(services["decision"])
    eventually(lambda: project.run("policy", "explain", "pay", '{"account": "A"}', code=None).code == 0)
    assert project.json("policy", "check") == {"ok": True, "problems": [], "warnings": []}
    project.configure(tool_policies=[{"tools": ["Pay"], "allow_users": []}])
    (problem,) = project.json("policy", "check", code=1)["problems"]
    assert "names `Pay`, which matches no tool, and may mean `pay`" in problem
    project.configure(tool_policies=[])
    project.write("cases.yaml", "cases: [{tool: pay, arguments: {account: A}, expect: denied}]")
    project.run("policy", "test", "cases.yaml", code=1)
    project.configure(default_policy="deny")
    project.run("policy", "test", "cases.yaml")
    project.configure(tool_policies=[{"tools": ["pay"], "when": "user != 5"}])
    assert "`tool_policies[0].when` is not valid CEL" in project.run("policy", "check", code=2).stderr
