"""The benchmarks reach into the services, so they are run here at a tiny size. No figure of time is asserted."""

import json
import sys

import pytest

from benchmarks import large_inputs, mcp_proxy, policy_cost, router_scale, standard_run, store_scale, waiting_runs
from benchmarks.conversations import __main__ as conversations
from benchmarks.conversations.model import next_reply
from benchmarks.conversations.recording import Recording
from tests.support.ports import free_port


@pytest.fixture(autouse=True)
def _claimed_ports(monkeypatch):
    """The kernel could give a benchmark's own ports to another test, while its server starts or restarts."""
    for name, module in list(sys.modules.items()):
        if name.startswith("benchmarks.") and hasattr(module, "free_ports"):
            monkeypatch.setattr(module, "free_ports", lambda names: {each: free_port() for each in names})


def test_the_standard_run_is_checked_and_its_spans_arrive(monkeypatch, capsys):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
    monkeypatch.setattr("benchmarks.processes._DROPPED", ())
    standard_run.benchmark(rounds=1, runs=16, hermes_only=True)
    assert "Hermes decision" in capsys.readouterr().out


@pytest.fixture
def recorded(tmp_path):
    """A made-up recording of two conversations that begin alike."""
    schema = {"type": "object", "properties": {"id": {"type": "integer"}}}
    tools = [{"name": name, "description": "Of a loan.", "parameters": schema} for name in ("get_loan", "renew_loan")]
    read = {"tool": "get_loan", "arguments": {"id": 7}, "result": '{"due": "Monday"}'}
    write = {"tool": "renew_loan", "arguments": {"id": 7}, "result": "Renewed."}
    asked = {"text": "When is my book due?", "calls": [read], "answer": "It is due on Monday.\n\nShall I renew it?"}
    held = [[asked, {"text": "Yes.", "calls": [write], "answer": None}], [asked | {"calls": [], "answer": "Which?"}]]
    (tmp_path / "instructions.md").write_text("You work at a library.")
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    (tmp_path / "conversations.jsonl").write_text("\n".join(json.dumps({"turns": turns}) for turns in held))
    return tmp_path


def test_recorded_conversations_are_replayed(recorded, monkeypatch, capsys):
    monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "100")
    monkeypatch.setattr("benchmarks.processes._DROPPED", ())
    conversations.benchmark(recorded, conversations=None, rounds=1, token_ms=20, hermes_only=True)
    assert "2 conversations with 3 turns and 2 calls" in capsys.readouterr().out


@pytest.mark.parametrize(("result", "reply"), [('{"due": "Monday"}', "It is due"), ("{}", "A call of get_loan failed")])
def test_the_replaying_model_answers_only_the_recorded_result(recorded, result, reply):
    messages = [
        {"role": "system", "content": "You work at a library."},
        {"role": "user", "content": "When is my book due? #0"},
        {"role": "assistant", "tool_calls": [{"function": {"name": "get_loan", "arguments": '{"id": 7}'}}]},
        {"role": "tool", "content": result},
    ]
    tools = [{"function": {"name": name}} for name in ("get_loan", "renew_loan")]
    assert next_reply(Recording(recorded), {"messages": messages, "tools": tools}).startswith(reply)


def test_every_mcp_call_brings_back_its_own_result(monkeypatch, capsys):
    monkeypatch.setattr(mcp_proxy, "WARM_UP_CALLS", 1)
    mcp_proxy.benchmark(rounds=1, calls=16, hermes_only=True)
    assert "CPU ms per write, 16 at once" in capsys.readouterr().out


async def test_the_router_passes_every_call(monkeypatch, capsys):
    for name, small in {
        "SIZES": ((2, 1), (20, 2)),
        "ROUNDS": 1,
        "CALLS": 200,
        "LISTINGS": 200,
        "SAVES": 1,
        "ALONE_SECONDS": 0.1,
    }.items():
        monkeypatch.setattr(router_scale, name, small)
    await router_scale.main()
    assert "Ratio" in capsys.readouterr().out


async def test_a_large_input_is_permitted_beside_small_calls(capsys):
    await large_inputs.benchmark(seconds=0.2, size=300_000, kinds=["an array"])
    assert "| an array |" in capsys.readouterr().out


async def test_every_call_meets_its_rule_about_state(monkeypatch, capsys):
    for name, small in {"EARLY": 4, "LATE": 12, "ROUNDS": 1, "BATCH": 2, "PLAIN_CALLS": 3}.items():
        monkeypatch.setattr(policy_cost, name, small)
    await policy_cost.main()
    assert "the same id" in capsys.readouterr().out


async def test_the_stores_queries_find_what_they_must(monkeypatch, capsys):
    for name, small in {"STEPS": (10, 50), "STEP_ROUNDS": 1}.items():
        monkeypatch.setattr(store_scale, name, small)
    monkeypatch.setattr(sys, "argv", ["store_scale", "--small=2000", "--sqlite=3000", "--rounds=1"])
    await store_scale.main()
    assert "claim the due runs" in capsys.readouterr().out


async def test_every_kind_of_waiting_run_outlives_a_restart_and_goes_on(monkeypatch, capsys):
    monkeypatch.setattr(waiting_runs, "SETTLE_SECONDS", 0)
    await waiting_runs.benchmark(runs=4, idle_seconds=0.1)
    assert "subscriber's question" in capsys.readouterr().out
