"""`history` in CEL: what it gives, and that the work for a call does not grow with the session."""

import gc
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_agent.cel.library import Program
from hermes_agent.router.policy.cel.history import scope
from hermes_agent.router.policy.cel.history.program import HistoryProgram
from hermes_agent.router.policy.history import History
from hermes_agent.router.policy.values import Violation
from tests.support.expressions import FAILS, NOW, answer, compiler, facts, past
from tests.support.routing import echo


@pytest.fixture
def compiled(project):
    return compiler(project)


def test_an_entry_has_these_fields(compiled):
    history = [past("get", {"id": 7}, {"paid": True}, tags=["shop"], ago=90), past("pay", status="denied")]
    fields = "[c.tool, c.arguments, c.status, c.result, c.effect, c.tags, (now - c.time).getSeconds(), size(c)]"
    assert compiled(f"history.map(c, {fields})").value(facts(history)) == [
        ["get", {"id": 7}, "ok", {"paid": True}, "read", ["shop"], 90, 7],
        ["pay", {}, "denied", None, "read", [], 0, 7],
    ]


@pytest.mark.parametrize(
    "source",
    [
        '!history.exists(c, "untrusted" in c.tags)',
        'history.all(c, c.status == "ok")',
        'history.exists(c, c.tool == "get" && c.arguments.id == arguments.id)',
        '!history.exists(c, c.tool == "pay" && c.arguments.id == arguments.id)',
        'history.all(c, c.tool != "pay" || c.arguments.id != arguments.id)',
        'history.all(c, c.tool != "get" || c.arguments.shop == arguments.shop)',
        '!history.exists(c, c.tool == "pay" && (c.arguments.id == arguments.id || c.arguments.shop == arguments.id))',
        "history.exists_one(c, c.arguments.id == arguments.id && c.arguments.shop == arguments.shop)",
        "!history.exists(c, c.tool == tool && c.arguments == arguments)",
        "history.filter(c, c.arguments == arguments).size() == 1",
        'history.filter(c, now - c.time < duration("10m")).size() > 0',
        'size(history.filter(c, c.arguments.shop == arguments.shop && c.time > now - duration("5s"))) > 0',
        '!history.filter(c, now - c.time < duration("1h")).exists(c, "untrusted" in c.tags)',
        'arguments.id in history.filter(c, c.tool == "get").map(c, c.result.id)',
        'history.map(c, c.arguments).filter(a, a.shop == "north").exists(a, a.id == arguments.id)',
        'history[size(history) - 1].tool == "get"',
        'history.filter(c, c.tool == "get")[history.filter(c, c.tool == "get").size() - 1].result.id == arguments.id',
        "[arguments.id].all(id, history.exists(c, c.arguments.id == id))",
        '!(history.exists(c, c.result.missing == arguments.id) && user == "bo")',
    ],
)
def test_the_work_for_a_call_does_not_grow_with_the_session(compiled, monkeypatch, source):
    runs, run = [], Program.run
    monkeypatch.setattr(Program, "run", lambda *given: runs.append(None) or run(*given))
    expression, history = compiled(source), History()

    def work_at(length):
        for number in range(len(history.calls), length):
            arguments = {"id": str(10**18 + number), "shop": "north"}
            arguments |= {"lines": [number] * (number % 3), "memo": None if number % 2 else "a"}
            history.calls.append(past("get", arguments, arguments, ago=-number))
            if number >= length - 2:
                runs.clear()
                assert expression.holds(facts(history, now=NOW + number, **arguments))
        return len(runs)

    early, late = work_at(10), work_at(1000)
    assert late <= early + 10 * ("now" in source)  # The edge of a window is found by bisection.


def test_a_scan_has_no_limit_on_steps_but_each_entry_has(compiled):
    history = History([past("get", {"n": number}) for number in range(20_000)])
    assert compiled("history.all(c, c.arguments.n < arguments.n)").holds(facts(history, n=20_000))
    long = [past(result=[1] * 6000), past(result=[1] * 6000)]
    expression = compiled("history.all(c, c.result.all(n, n > 0))")
    assert expression.holds(facts(long))
    assert answer(expression, facts([*long, past(result=[1] * 11_000)])) == FAILS


def test_a_scan_that_takes_too_long_is_cut_short_and_passes_nothing(compiled, monkeypatch):
    monkeypatch.setattr(scope, "MAX_SECONDS", 0.05)
    history = History([past("get", {"n": number}) for number in range(2000)])
    with pytest.raises(Violation, match="too many steps"):
        compiled("!history.exists(a, history.exists(b, a.arguments.n + b.arguments.n < 0))").holds(facts(history))


def test_threads_agree_while_the_history_grows(compiled):
    expression, history = compiled("history.filter(c, c.arguments.n == arguments.n).size() == size(history)"), History()

    def judge(_):
        history.calls.append(past("get", {"n": 1}))
        return expression.holds(facts(history, n=1))

    with ThreadPoolExecutor(6) as threads:
        assert all(threads.map(judge, range(1500)))


def test_what_is_known_of_a_history_goes_with_it(compiled):
    expression, history = compiled("history.exists(c, c.arguments.n == arguments.n)"), History([past("get", {"n": 1})])
    assert expression.holds(facts(history, n=1))
    reference = weakref.ref(history)
    del history
    gc.collect()
    assert reference() is None


@pytest.mark.parametrize(
    ("source", "given", "expected"),
    [
        ("history.exists(c, c.arguments.id == arguments.id)", "A7", False),
        ("history.exists(c, c.arguments.id == arguments.id)", "666", FAILS),
        ("history.exists(c, c.arguments.id == arguments.id)", [666], FAILS),
        ("history.exists(c, c.arguments.id == arguments.id)", 666.0, True),
        ("history.exists(c, c.result.id == arguments.id)", "A7", False),
        ('history.exists(c, c.tool == "get" && c.result.id == arguments.id)', "A7", FAILS),
        ('history.filter(c, c.tool == "get").all(c, c.result.id != arguments.id)', "A7", FAILS),
        ("history.exists(c, c.arguments == arguments)", "A7", False),
        ("history.exists(c, c.arguments == arguments)", "666", FAILS),
    ],
)
def test_two_types_may_meet_where_tools_may_differ_but_never_look_alike(compiled, source, given, expected):
    assert answer(compiled(source), facts([past("get", {"id": 666}, {"id": 666})], id=given)) == expected


def test_a_loops_variable_may_have_any_name(compiled):
    given = facts([past("get", {"id": 1})], id=1)
    assert compiled("[[1, 2]].all(history, size(history) == 2) && size(history) == 1").holds(given)
    assert compiled("history.exists(arguments, arguments.arguments.id == .arguments.id)").holds(given)
    assert compiled("[5].all(x, history.map(c, x).all(y, [6].all(x, y == 5)))").holds(given)


async def test_history_is_never_read_on_the_routers_event_loop(routing, monkeypatch):
    threads, run = [], HistoryProgram.run
    monkeypatch.setattr(HistoryProgram, "run", lambda *given: threads.append(threading.current_thread()) or run(*given))
    rule = {
        "tools": ["pay"],
        "lookup": {"seen": {"tool": "echo", "arguments": {"n": "size(history)"}}},
        "bind": {"n": "size(history)"},
        "total": {"of": "size(history)", "max": 5},
        "when": "lookup.seen.n == size(history)",
    }
    caller = routing.caller(
        await routing.start_all(echo(), echo("pay", {"type": "object", "properties": {"n": {}}}), tool_policies=[rule])
    )
    assert [(await caller.call_tool("pay", session="s")).result for _ in range(2)] == [{"n": 0}, {"n": 1}]
    assert len(threads) == 8
    assert threading.current_thread() not in threads
