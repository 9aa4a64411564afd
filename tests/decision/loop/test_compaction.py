import pytest

from hermes_agent.decision.loop import compaction, estimates, summaries
from hermes_agent.decision.models.apis.chat.encoder import encoding
from tests.decision.transcript import begin, play, prompt_of, use


def after(steps, result="word " * 80):
    state = begin(max_steps=100)
    play(state, *(use("look", day=day) for day in range(steps)), outcome=lambda _: {"result_json": f'"{result}"'})
    return state


def test_a_prompt_that_fits_or_has_no_steps_is_not_compacted():
    prompt = prompt_of(after(10))
    assert compaction.choose(prompt, 100, prompt.tokens + 100) is None
    assert compaction.choose(prompt_of(begin("word " * 5000)), 0, 500) is None


def test_the_oldest_groups_go_until_half_the_room_is_free():
    prompt = prompt_of(after(30))
    chosen = compaction.choose(prompt, 0, room := prompt.tokens - 1)
    kept = prompt.groups[len(chosen.groups) :]
    assert chosen.groups + kept == prompt.groups
    assert 0 < sum(group.tokens for group in kept) <= room // 2 - chosen.summary_room


@pytest.mark.parametrize("free", [-100, 0, 50])
def test_no_step_is_compacted_where_the_tools_leave_no_room_for_a_summary(free):
    prompt = prompt_of(after(2))
    assert compaction.choose(prompt, 3000 - prompt.fixed_tokens - free, 3000) is None


def test_the_list_of_calls_drops_reads_before_writes():
    state = begin(max_steps=100)
    play(state, use("send", to="ana"), *(use("look", day=day) for day in range(40)))
    head, first, *_, last = summaries.call_list([(state, state.rounds)], 150).splitlines()
    assert "earlier ones are not listed" in head
    assert (first, last[:16]) == ('send {"to": "ana"}: ok, ref run-3-0', 'look {"day": 39}')


@pytest.mark.parametrize("result", ["word " * 400, "订单" * 400], ids=["english", "chinese"])
def test_the_request_for_notes_fits_the_window(result):
    state = after(30, result)
    request = summaries.notes_request(state, "note " * 2000, [(state, state.rounds)], 2000, 200)
    assert estimates.tokens(request.messages_json(encoding())) <= 2000
