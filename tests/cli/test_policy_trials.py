import pytest

from tests.support.scripted_model import call

PAY = '''
@tool
def pay(account: str):
    """Pay an account."""
'''
CASES = """\ufeffcases:\r
- {name: Norway, tool: pay, arguments: {account: no}, expect: allowed}\r
- {name: closed, tool: pay, arguments: {account: X}, expect: allowed}\r
"""
RULES = "tool_policies: [{name: open, tools: [pay], when: arguments.account != 'X', message: It is closed.}]"


@pytest.fixture(autouse=True)
def _with_a_tool(project):
    project.add_tools(PAY)


def test_a_failing_case_is_shown_with_its_line_rule_and_reason(project):
    project.write("config.yaml", RULES)
    (project.path / "cases.yaml").write_bytes(CASES.encode())
    assert project.run("policy", "test", "cases.yaml", code=1).stdout.splitlines() == [
        "✓ Norway",
        "✗ closed (cases.yaml:3): Expected allowed, but it is denied by open. Policy denies this call: It is closed.",
        "1 passed, 1 failed.",
    ]
    assert "There is no file none.yaml" in project.run("policy", "test", "none.yaml", code=2).stderr


def test_a_replay_groups_the_calls_that_change(project, model):
    project.use_model(model)
    model.script(call("pay", account="A"), call("pay", account="X"), "Paid.")
    run = project.json("run", "Pay.", "--user", "ana")
    (project.path / "next.yaml").write_bytes(RULES.encode("utf-16"))
    title, line, summary = project.run("policy", "replay", "next.yaml", "--since", "7d").stdout.splitlines()
    assert title == "allowed → denied, by open: 1"
    assert line.endswith(f'{run["run_id"]}  ana  pay {{"account": "X"}}')
    assert summary == "2 call(s) replayed: 1 changed, 0 warning(s), 0 unjudged."
