import json

from examples.demo import TASK
from tests.support.waiting import eventually

RUN_SECONDS = 600  # the model is slow on a busy machine


def test_the_real_model_puts_the_forecast_that_it_looked_up_into_a_reminder(real_model, project, copy_example):
    copy_example("weather")
    project.env |= real_model
    agent = project.config["agents"]["default"] | {"timeout": RUN_SECONDS}
    project.configure(agents={"default": agent}, discovery={"static": [project.start_tools().address]})
    project.start_services()
    eventually(lambda: "set_reminder" in project.run("tools", "list", code=None).stdout, "the catalog")

    command = project.start("run", TASK, "--json")
    assert command.wait(RUN_SECONDS) == 0, command

    run = command.json
    assert [(call["tool"], call["status"]) for call in run["calls"]] == [("get_weather", "ok"), ("set_reminder", "ok")]
    (reminder,) = map(json.loads, (project.path / ".hermes" / "reminders.jsonl").read_bytes().splitlines())
    assert (reminder["time"], reminder["run_id"]) == ("08:00", run["run_id"])
    # Neither fact is in the task or in a tool's description.
    assert "light rain" in reminder["text"].lower()
    assert "17" in reminder["text"]
