import json
import re
import shutil
import sys
from pathlib import Path

import pytest

import examples
from tests.support.processes import has_ended
from tests.support.project import COMMAND_SECONDS
from tests.support.scripted_model import call, http_error, reply
from tests.support.waiting import eventually

SERVICES = {"hermes-decision", "hermes-router", "hermes-executor", "hermes-tools"}


@pytest.fixture
def demo(project, tmp_path):
    """Starts a copy of the demo, where the real model is neither cached nor to be fetched."""
    leftovers = shutil.ignore_patterns(".*", "__pycache__", "inbox")
    shutil.copytree(Path(examples.__file__).parent, project.path / "examples", ignore=leftovers)
    empty = tmp_path / "cache"
    project.env |= {"XDG_CACHE_HOME": empty, "HF_HOME": empty, "HF_HUB_CACHE": empty, "HF_HUB_OFFLINE": "1"}

    return lambda env=None: project.spawn(sys.executable, "-m", "examples.demo", env=env)


def reminders(project):
    lines = (project.path / "examples/weather/.hermes/reminders.jsonl").read_bytes().splitlines()
    return [json.loads(line)["text"] for line in lines]


def test_without_a_model_it_says_so_and_shows_steps_answer_and_trace(demo, project):
    shown = demo()

    assert shown.wait(COMMAND_SECONDS) == 0
    assert reminders(project) == ["Weather in Shanghai: light rain, 17°C."]
    in_order = [
        "The small real model is not available",
        "SCRIPTED, not a language model",
        "get_weather ok",
        "set_reminder ok",
        "I set a reminder for 08:00",
        "spans from 4 services",
    ]
    assert re.search(".*".join(in_order), shown.stdout, re.DOTALL)
    assert set(re.findall(r"^ *(hermes-\w+) ", shown.stdout, re.MULTILINE)) == SERVICES
    assert re.search(r"hermes-tools .*└─ invoke set_reminder", shown.stdout)


def test_uses_the_users_model_and_collector(demo, project, model, collector):
    model.script(call("set_reminder", time="08:00", text="Take a coat."), "Done.")

    shown = demo(model.env | collector.env)

    assert shown.wait(COMMAND_SECONDS) == 0
    assert "SCRIPTED" not in shown.output
    assert reminders(project) == ["Take a coat."]
    (trace_id,) = re.findall(r"^Trace (\w+):", shown.stdout, re.MULTILINE)
    assert {span.service for span in collector.trace(trace_id)} == SERVICES


def test_fails_when_the_users_model_does(demo, model):
    model.always(http_error(401, "Wrong key."))

    shown = demo(model.env)

    assert shown.wait(COMMAND_SECONDS) == 1
    assert "No reminder was stored." in shown.stdout
    assert "SCRIPTED" not in shown.output


def test_ctrl_c_leaves_no_process(demo, model):
    model.script(reply("Thinking", end="stall"))
    running = demo(model.env)
    eventually(lambda: model.requests, running)
    started = running.descendants()

    assert running.interrupt() == 130

    assert started
    eventually(lambda: all(map(has_ended, started)), "the demo's processes to end")
    assert "Traceback" not in running.output
