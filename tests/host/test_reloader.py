"""`hermes tools serve --reload`."""

import os
import re
import signal

import grpc
import pytest

from hermes_wire.keys import Keyring
from hermes_wire.proto.v1 import tool_pb2, tool_pb2_grpc
from tests.support.processes import has_ended
from tests.support.waiting import WAIT_SECONDS, eventually

TOKEN = "m" * 64
KEY = [("authorization", f"Bearer {Keyring([TOKEN]).tool_keys('tools')[0]}")]
HELD_WRITE = """
    import pathlib, time

    @tool(effect="write")
    def pay() -> str:
        "Pay, once the test allows it."
        pathlib.Path("begun").touch()
        while not pathlib.Path("go").exists():
            time.sleep(0.02)
        return "paid"
"""


def named(name):
    return f'@tool(effect="read")\ndef {name}() -> None:\n    "Do nothing."\n'


def start(project):
    project.configure(auth={"mesh_token": "${MESH}"})
    env = {"MESH": TOKEN, "PYTHONDONTWRITEBYTECODE": None}
    return project.start("tools", "serve", "--listen", "127.0.0.1:0", "--reload", env=env)


def address_of(server):
    return eventually(lambda: re.search(r"listening on (127.0.0.1:\d+)", server.stderr), server)[1]


def offered(address):
    with grpc.insecure_channel(address, [("grpc.use_local_subchannel_pool", 1)]) as channel:
        try:
            reply = tool_pb2_grpc.ToolServiceStub(channel).Describe(tool_pb2.DescribeRequest(), metadata=KEY)
        except grpc.RpcError:
            return None
    return sorted(tool.name for tool in reply.tools)


def test_the_server_follows_its_files_through_mistakes_on_one_address(project):
    project.write("tools/fatal.py", "import os; os._exit(3)")
    file = project.add_tools(named("old"))
    server = start(project)
    eventually(lambda: re.search(r"status 3 while loading \S+fatal.py", server.stderr), server)

    project.write("tools/fatal.py", "import pathlib, time; pathlib.Path('hung').touch(); time.sleep(600)")
    eventually((project.path / "hung").exists, server)
    project.write("tools/fatal.py", "def (")
    address = address_of(server)
    eventually(lambda: re.search(r"Cannot load \S+fatal.py:1", server.stderr), server)
    assert offered(address) == ["old"]

    before = file.stat()
    project.add_tools(named("new"))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))  # its bytecode still looks current
    eventually(lambda: offered(address) == ["new"], server)

    children = server.descendants()
    assert server.interrupt() == 0
    eventually(lambda: all(map(has_ended, children)))


@pytest.mark.parametrize("stopped_meanwhile", [False, True])
def test_a_write_under_way_finishes_first(project, stopped_meanwhile):
    project.add_tools(HELD_WRITE)
    server = start(project)
    address = address_of(server)
    with grpc.insecure_channel(address) as channel:
        stub = tool_pb2_grpc.ToolServiceStub(channel)
        process_id = stub.Describe(tool_pb2.DescribeRequest(), metadata=KEY).process_id
        request = tool_pb2.InvokeRequest(tool="pay", arguments_json="{}", process_id=process_id, attempt="a")
        paying = stub.Invoke.future(request, timeout=WAIT_SECONDS, metadata=KEY)
        eventually((project.path / "begun").exists, server)
        children = server.descendants()
        project.add_tools(named("new"))
        eventually(lambda: "is draining" in server.stderr, server)
        if stopped_meanwhile:
            server.send(signal.SIGTERM)
        project.write("go", "")
        assert paying.result().result_json == '"paid"'
    if not stopped_meanwhile:
        eventually(lambda: offered(address) == ["new"], server)
        children += server.descendants()
        server.send(signal.SIGTERM)
    assert server.wait() == 0
    eventually(lambda: all(map(has_ended, children)))


def test_a_wrong_option_ends_the_command(project):
    refused = project.run("tools", "serve", "--listen", "127.0.0.1:0", "--name", "no spaces", "--reload", code=2)
    assert "cannot name a tool server" in refused.stderr
