import json
import re
import urllib.request
from contextlib import closing

import pytest

from examples.demo import TASK
from tests.support.waiting import eventually
from tests.support.web import WebServer

RUN_SECONDS = 600  # the model is slow on a busy machine
CLOCK = re.compile(rb"\w+day, \d{4}-\d\d-\d\d \d\d:\d\d")


@pytest.fixture
def steady_model(real_model):
    """The prompt tells the time, which sways the model even at temperature 0. This relay makes it always the same."""
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def relay(exchange):
        body, found = CLOCK.subn(b"Monday, 2026-03-02 07:00", exchange.body)
        if not found:
            return exchange.send(400, {"error": {"message": "CLOCK no longer matches the time in the prompt."}})
        url = real_model["LLM_BASE_URL"] + exchange.path
        with direct.open(urllib.request.Request(url, body, {"Content-Type": "application/json"})) as reply:
            exchange.begin(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
            for line in reply:
                exchange.send_chunk(line)
        return exchange.send_chunk(b"")

    with closing(WebServer(relay)) as server:
        yield real_model | {"LLM_BASE_URL": server.url}


def test_the_real_model_puts_the_forecast_that_it_looked_up_into_a_reminder(steady_model, project, copy_example):
    copy_example("weather")
    project.env |= steady_model
    agent = project.config["agents"]["default"] | {"timeout": RUN_SECONDS}
    project.configure(timezone="UTC", agents={"default": agent}, discovery={"static": [project.start_tools().address]})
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
