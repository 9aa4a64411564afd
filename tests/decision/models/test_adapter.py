"""The boundary between the loop and a model's API."""

import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

from hermes_agent import decision
from hermes_agent.decision.loop.messages import Block, CallPart, Encoding, Message, ResultPart
from hermes_agent.decision.loop.steps import Replied, ToolCall
from tests.support.mesh import mesh


async def test_a_new_api_needs_only_its_module_and_its_name_in_the_config(project, model, office, monkeypatch):
    requests = []
    replies = [Replied(calls=(ToolCall(id="c1", tool="send", arguments='{"text":"hi"}'),)), Replied(text="Sent.")]
    as_lists = Encoding(lambda items: json.dumps(items)[1:-1].encode(), lambda _: b"[]")

    class Adapter:
        vendor = "another"

        def __init__(self, settings):
            pass

        def encoding(self, quirks=frozenset()):
            return as_lists

        def encode(self, request, quirks):
            requests.append(request)
            return request.messages_json(as_lists)

        async def send(self, body, on_output):
            return replies.pop(0)

        async def close(self):
            pass

    monkeypatch.setitem(sys.modules, "hermes_agent.decision.models.apis.chat", SimpleNamespace(Adapter=Adapter))
    async with mesh(project, office.tools) as running:
        run = await running.client.run("Go.")
    assert (run.answer, [made.status for made in run.calls], model.requests) == ("Sent.", ["ok"], [])
    assert "send" in [tool.name for tool in requests[0].tools.items]
    assert requests[1].messages[:-1] == requests[0].messages
    said, answered = requests[1].messages[-1].items
    assert said.parts[-1] == CallPart("c1", "send", '{"text":"hi"}', {})
    assert [(type(part), part.call_id) for part in answered.parts] == [(ResultPart, "c1")]


def test_a_block_is_encoded_once_for_each_encoding():
    used = []
    first, second = (lambda _, made=made: used.append(made) or made for made in (b"1", b"2"))
    block = Block(Message.user("Go."))
    assert [block.encoded(encode) for encode in (first, second, first, second)] == [b"1", b"2", b"1", b"2"]
    assert used == [b"1", b"2"]


def test_the_loop_and_the_runs_name_no_field_of_a_provider():
    fields = re.compile(r"""["'](role|content|function|tool_calls|tool_call_id|tool_choice)["']""")
    files = [file for part in ("loop", "runs") for file in (Path(decision.__file__).parent / part).rglob("*.py")]
    assert files
    assert [file.name for file in files if fields.search(file.read_text())] == []
