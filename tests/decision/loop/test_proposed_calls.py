from itertools import product

import pytest

from hermes_agent.decision.loop import proposed_calls
from tests.decision.transcript import TOOLS, begin, calls, play


def kept(proposed, mode):
    reply = proposed_calls.admit(calls(*proposed), TOOLS, begin(parallel_calls=mode))
    return [call.tool for call in reply.calls if not call.cut]


def test_a_write_waits_until_the_model_has_seen_the_read():
    assert play(begin(), calls("look", "send", "find"), calls("send"), "Sent.") == [
        "ask, cut send find",
        "call look",
        "ask",
        "call send",
        "ask",
        "succeeded",
    ]


@pytest.mark.parametrize(
    ("mode", "proposed", "expected"),
    [
        ("safe", "look find", "look find"),
        ("safe", "send save send", "send save send"),
        ("safe", "send look save", "send look"),
        ("safe", "loko send", "loko"),
        ("safe", "crm_get send", "crm.get"),
        ("none", "look find", "look"),
        ("all", "look send", "look send"),
    ],
)
def test_which_calls_are_kept(mode, proposed, expected):
    assert kept(proposed.split(), mode) == expected.split()


def test_no_mix_of_calls_runs_a_write_on_a_guess():
    for proposed in product(["look", "unheard_of", "send", "save"], repeat=4):
        effects = [tool in ("send", "save") for tool in kept(proposed, "safe")]
        assert effects and effects == sorted(effects, reverse=True), proposed


def test_a_reply_keeps_a_limited_number_of_calls():
    assert len(kept(["look"] * 200, "all")) == proposed_calls.CALLS_PER_REPLY
