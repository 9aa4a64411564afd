import pytest

from hermes_agent.config import Config, ConfigError, restrictions


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("{name: b}", "exactly one of"),
        ("{name: b, max_runs: 1, max_tokens: 1}", "exactly one of"),
        ("{name: b, max_runs: -1}", "max_runs"),
        ("{name: a, max_runs: 1}", r"used twice.*config\.yaml"),
        ("{name: b, max_runs: 1, over: week}", "must be day, month"),
        ("{name: b, max_runs: 1, key: usr}", "not valid CEL"),
        ("{name: b, max_runs: 1, key: arguments.id}", "uses `arguments`"),
        ("{name: b, max_runs: 1, when: user}", "true or false"),
        ("{name: b, max_cost: 1}", "`spare`, which has no prices"),
    ],
)
def test_a_mistake_names_its_file_and_line(project, entry, problem):
    model = {"base_url": "http://127.0.0.1:1/v1", "name": "m"}
    priced = model | {"prices": {"input": 0, "output": 0}, "fallback": "spare"}
    project.configure(models={"default": priced, "spare": model}, budgets=[{"name": "a", "max_runs": 1}])
    project.write("config.d/more.yaml", f"budgets:\n  - {entry}\n")
    with pytest.raises(ConfigError, match=rf"more\.yaml:2.*{problem}"):
        Config(project.path).read_what_runs_need()


def test_a_budget_is_a_restriction_whatever_its_maximum():
    before = restrictions.find({"budgets": [{"name": "a", "max_runs": "1"}, {"name": "b", "max_runs": "1"}]})
    assert list(before - restrictions.find({"budgets": [{"name": "b", "max_runs": "2"}]})) == [("budgets", "a")]
