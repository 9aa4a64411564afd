"""However a command ends, nothing that it started stays."""

import signal
import tempfile
from pathlib import Path

import psutil
import pytest

from hermes_agent import Client
from hermes_agent.host import serve_lock
from tests.support.ports import free_address
from tests.support.processes import has_ended
from tests.support.scripted_model import call
from tests.support.waiting import eventually

TOOLS = """
    import os, pathlib, re, subprocess, time

    @tool(effect="read")
    def pid():
        return os.getpid()

    @tool(effect="read", timeout=600)
    def hang(in_c: bool):
        subprocess.Popen(["sleep", "600"])
        pathlib.Path("began").touch()
        re.match("(a+)+$", "a" * 99 + "b") if in_c else time.sleep(600)
"""


@pytest.fixture
def scratch(project):
    """Where the command keeps its sockets. The path must be short."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        project.env["TMPDIR"] = folder
        yield Path(folder)


def end(process, how, scratch):
    """Returns the exit status."""
    family = process.descendants()
    assert family
    try:
        code = how()
        eventually(lambda: all(map(has_ended, family)), family)
    finally:
        for member in family:
            if not has_ended(member):
                member.kill()
    assert not list(scratch.iterdir())
    assert "Traceback" not in process.stderr
    return code


def hanging_run(project, model, *, in_c):
    project.use_model(model)
    project.add_tools(TOOLS)
    model.script(call("hang", in_c=in_c))
    process = project.start("run", "Hang")
    eventually((project.path / "began").exists, process)
    return process


def test_ctrl_c_cancels_the_run(project, model, scratch):
    process = hanging_run(project, model, in_c=False)
    assert end(process, process.interrupt, scratch) == 130
    assert [run["state"] for run in project.json("runs", "list")] == ["cancelled"]


def test_sigkill_ends_even_a_tool_that_lets_no_thread_run(project, model, scratch):
    process = hanging_run(project, model, in_c=True)
    assert end(process, process.kill, scratch) == -signal.SIGKILL


def test_ctrl_c_while_a_tool_file_loads(project, scratch):
    project.add_tools("import pathlib, time\npathlib.Path('began').touch()\ntime.sleep(600)")
    process = project.start("tools", "list")
    eventually((project.path / "began").exists, process)
    assert end(process, process.interrupt, scratch) == 130


def test_serve_restarts_what_dies_and_takes_all_with_it(project, scratch):
    address = free_address()
    project.configure(services={"decision": address})
    project.add_tools(TOOLS)
    process = project.start("serve")
    assert eventually(lambda: serve_lock.find(project.path), process) == address
    with Client(address) as client:
        first = client.call_tool("pid").result
        psutil.Process(first).kill()
        eventually(lambda: client.call_tool("pid").result not in (None, first), process)
    assert "starting it again" in process.stderr
    end(process, process.kill, scratch)
    assert serve_lock.find(project.path) is None


def test_a_tool_server_registers_and_leaves(project, consul):
    project.configure(discovery={"consul": consul.url})
    project.add_tools(TOOLS)
    process = project.start_tools("--name", "ids")
    eventually(lambda: consul.instances("ids"), process)
    assert process.interrupt() == 0
    assert not consul.instances("ids")
