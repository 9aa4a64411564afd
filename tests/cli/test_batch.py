import io
import json
from pathlib import Path

import pytest

from hermes_agent.cli import batch, tasks, tool_calls, tool_search
from hermes_agent.cli.tool_calls import PlannedCall
from hermes_wire.errors import SetupError

LINES = ['{"tool": "echo", "arguments": {"text": "北京\u2028"}}', '{"tool": "ping", "user": "bo"}']


@pytest.fixture
def orders(tmp_path):
    def read(content):
        (tmp_path / "calls.jsonl").write_bytes(content if isinstance(content, bytes) else content.encode())
        return tool_calls.plan(None, "{}", tmp_path / "calls.jsonl", {"user": "ana"})

    return read


@pytest.mark.parametrize(
    "layout", ["{}\n{}\n", "{}\n{}", "\ufeff{}\r\n{}\r\n", "\n \n{}  \n\t\n\r\n  {}\n\n", "{}\r{}"]
)
def test_a_file_reads_the_same_however_it_was_saved(orders, layout):
    assert orders(layout.format(*LINES)) == [
        PlannedCall("echo", '{"text":"北京\u2028"}', {"user": "ana", "claims": None}),
        PlannedCall("ping", "{}", {"user": "bo", "claims": None}),
    ]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{tool: 1}", "not JSON"),
        ('{"tool": "a", "user": "ana", "user": "bo"}', "`user` is given twice"),
        ("{", "not JSON .* at column 2"),
        ("[]", "a line must be like"),
        ('{"tool": 7}', "a line must be like"),
        ('{"tool": "a", "args": {}}', "`args` is not a known key"),
        ('{"tool": "a", "user": 7}', "`user` must be text"),
        ('{"tool": "a", "user": "a\\u001b"}', "`user` must be text"),
    ],
)
def test_a_wrong_line_is_named(orders, line, cause):
    with pytest.raises(SetupError, match=f"calls.jsonl:3: {cause}"):
        orders(f"{LINES[0]}\n\n{line}\n")


def test_a_file_that_cannot_be_read_is_named(orders, tmp_path):
    with pytest.raises(SetupError, match="is not UTF-8"):
        orders(LINES[0].encode("utf-16"))
    with pytest.raises(SetupError, match=r"Cannot read .*absent"):
        tool_calls.plan(None, "{}", tmp_path / "absent", None)


def test_a_line_that_is_too_deep_is_refused_alone(orders):
    deep, after = orders('{"tool": "a", "arguments": ' + "[" * 100_000 + "]" * 100_000 + "}\n" + LINES[1])
    assert deep.status == "invalid_arguments"
    assert after.tool == "ping"


def test_large_integers_stay_exact(orders):
    (order,) = orders(json.dumps({"tool": "a", "arguments": {"id": 2**63 + 1}}))
    assert json.loads(order.arguments) == {"id": 2**63 + 1}


def test_a_name_or_a_file_is_needed_and_not_both(tmp_path):
    for name, file in ((None, None), ("ping", tmp_path)):
        with pytest.raises(SetupError, match="Give either"):
            tool_calls.plan(name, "{}", file, None)


def test_an_endless_line_is_refused(monkeypatch):
    with pytest.raises(SetupError, match=":1: the line is over the limit of 64 MiB"):
        list(batch.read(Path("/dev/zero")))
    with open("/dev/zero") as endless, pytest.raises(SetupError, match="a task's limit of 1 MiB"):
        monkeypatch.setattr("sys.stdin", endless)
        list(tasks._tasks(as_json=True))


def test_the_longest_task_can_be_piped(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.StringIO(f"\ufeff{'x' * 2**20}\r\nnext"))
    assert list(map(len, tasks._tasks(as_json=True))) == [2**20, 4]


def test_lines_are_counted(orders, monkeypatch):
    monkeypatch.setattr(batch, "LINES", 2)
    assert len(orders("\n".join(LINES))) == 2
    with pytest.raises(SetupError, match="or 2 lines"):
        orders("\n".join(LINES * 2))


@pytest.mark.parametrize(("query", "cause"), [("\ud83d", "surrogate"), ("北" * 2**19, "1 MiB")], ids=["broken", "long"])
def test_a_query_that_cannot_be_sent_is_named(tmp_path, query, cause):
    (file := tmp_path / "queries.jsonl").write_text(f'{{"query": "a"}}\n{json.dumps({"query": query})}')
    with pytest.raises(SetupError, match=f"queries.jsonl:2: .*{cause}"):
        tool_search.queries(None, file)


def test_a_line_may_name_its_own_session(tmp_path):
    (file := tmp_path / "calls.jsonl").write_text('{"tool": "a"}\n{"tool": "a", "session": "own"}')
    assert [each.session for each in tool_calls.plan(None, "{}", file, {}, "given")] == ["given", "own"]
