"""Follows the page, and the README's first screen, as they are written. The model is scripted."""

import re
import shlex
import sys

import pytest

from hermes_agent.cli import scaffold
from hermes_agent.host import serve_lock
from tests.support.manual import PAGES, blocks, samples
from tests.support.ports import free_address
from tests.support.scripted_model import call
from tests.support.servers import find_program
from tests.support.waiting import eventually

PAGE = "getting-started.md"
TASK = (call("find_order", order_id="HK20"), call("refund", order_id="HK20", amount=30), "Refunded.")


def write_files(project, page, **replaced):
    """Those whose first line names them."""
    for _, text in blocks(page):
        if named := re.match(r"# ([\w./]+\.(?:py|yaml))\n", text):
            project.write(named[1], filled(text, replaced))


def filled(text, replaced):
    for placeholder, value in replaced.items():
        text = text.replace(placeholder, value)
    return text


def command(start, page=PAGE, **replaced):
    """The arguments of the page's one command that begins so."""
    lines = "\n".join(samples(page, "sh")).replace("\\\n", " ").splitlines()
    (line,) = (line for line in lines if line.startswith(start))
    return shlex.split(filled(line, replaced).removesuffix(" &"), comments=True)[1:]


@pytest.fixture(autouse=True)
def _as_a_reader_runs_them(project):
    project.real_processes = True


def test_a_tool_a_policy_and_an_approval_from_the_command_line(project, model):
    scaffold.create(project.path, quiet=True)
    write_files(project, PAGE, **{'discovery: {static: ["127.0.0.1:7200"]}': ""})
    project.env = model.env
    assert project.json(*command("hermes tools call"))["result"]["total"] == 30
    assert "denied" in project.run(*command("hermes policy explain"), code=1).stdout

    model.script(*TASK)
    paused = project.run(*command("hermes run "), code=3).stdout
    (approval,) = project.json("approvals", "list")
    approve = command("hermes approvals approve", APPROVAL_ID=approval["approval_id"])
    assert shlex.join(approve) in paused.replace("YOUR_NAME", "bo")
    project.run(*approve)
    run = project.json(*command("hermes runs show", RUN_ID=approval["run_id"]))
    assert ([each["status"] for each in run["calls"]], run["answer"]) == (["ok", "ok"], "Refunded.")


def test_a_tool_server_a_call_over_grpc_and_the_slow_step_in_jaeger(project, model, jaeger):
    grpcurl, places = find_program("grpcurl"), {"127.0.0.1:7200": free_address(), "127.0.0.1:7101": free_address()}
    scaffold.create(project.path, quiet=True)
    project.configure(services={"decision": places["127.0.0.1:7101"], "gateway": free_address()})
    write_files(project, PAGE, **places)
    project.env = model.env | jaeger.env
    assert project.spawn("mv", *command("mv ")).wait() == 0
    project.spawn(sys.executable, *command("python server.py")).wait_until_listening(places["127.0.0.1:7200"])
    served = project.start(*command("hermes serve"))
    eventually(lambda: serve_lock.find(project.path), served)

    def rpc(start, **replaced):
        process = project.spawn(grpcurl, *command(start, **places, **replaced))
        assert process.wait() == 0
        return process.stdout

    def field(name, printed):
        """The spelling depends on the version of grpcurl."""
        return re.search(rf'"{name}_?id": "(\w+)"', printed, re.IGNORECASE)[1]

    model.script(*TASK)
    paused = rpc('grpcurl -plaintext -d \'{"input"')
    assert "RUN_STATE_PAUSED" in paused
    rpc('grpcurl -plaintext -d \'{"approval_id"', APPROVAL_ID=field("approval", paused))
    assert "Refunded." in rpc('grpcurl -plaintext -d \'{"run_id"', RUN_ID=field("run", paused))

    wanted = {("hermes-orders", "invoke find_order"), ("hermes-orders", "invoke refund")}
    jaeger.wait_for_trace(field("trace", paused), lambda spans: wanted <= {(s.service, s.name) for s in spans})


def test_the_readmes_tool_and_policy(project):
    write_files(project, PAGES[0])
    assert project.json(*command("hermes tools call", PAGES[0]))["result"] == {"refunded": 30}
    assert "amount < 500" in project.run(*command("hermes policy explain", PAGES[0]), code=1).stdout
