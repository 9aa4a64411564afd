from tests.support.scripted_model import http_error


def test_runs_are_listed_by_each_filter(project, model):
    project.use_model(model)
    project.configure(agents={"default": {}, "other": {}})
    model.script("One.", http_error(400))
    first = project.json("run", "First", "--user", "ana")
    project.run("run", "Second", "--agent", "other", "--user", "bo", code=1)

    def listed(*flags):
        return [run["input"] for run in project.json("runs", "list", *flags)]

    assert listed("--state", "failed") == listed("--agent", "other") == ["Second"]
    assert listed("--trace-id", first["trace_id"]) == listed("--owner", "ana") == ["First"]
    assert "The states are pending" in project.run("runs", "list", "--state", "done", code=2).stderr


def test_a_group_lists_and_suggests_its_declared_commands(project):
    assert "List runs, newest first." in project.run("runs", "--help").stdout
    assert "'list'" in project.run("runs", "lsit", code=2).stderr
