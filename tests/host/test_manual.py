"""Runs the samples of docs/python.md, and the batch file of docs/cli.md."""

import sys

from hermes_agent.cli import scaffold
from hermes_agent.host import serve_lock
from tests.support.manual import samples
from tests.support.ports import free_address
from tests.support.scripted_model import call
from tests.support.waiting import eventually


def test_the_samples_work(project, model):
    scaffold.create(project.path, quiet=True)
    address = free_address()
    project.configure(services={"decision": address})
    project.env = model.env
    served = project.start("serve")
    eventually(lambda: serve_lock.find(project.path), served)

    model.script(
        call("add", a=2, b=3), "Five.", call("add", a=4, b=5), "Nine.", call("add", a=2, b=3), "Done.", "Late."
    )
    project.write("main.py", "\n".join(samples("python.md", "python")).replace("127.0.0.1:7101", address))
    program = project.spawn(sys.executable, "main.py")
    assert (program.wait(), program.stdout, program.stderr) == (0, "Five.\nadd ok\nNine.5\nok\nLate.\n", "")

    project.write("calls.jsonl", *samples("cli.md", "jsonl"))
    made = project.run("tools", "call", "--batch", "calls.jsonl", "--json").json_lines
    assert [each["result"]["timezone"] for each in made] == ["Europe/Paris", "UTC"]
