"""Random sessions, in which each request must begin with the one before, unless a compaction came between them."""

import json
import random

import pytest

from hermes_agent.decision.loop import compaction, decide
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import AgentSpec, Entry, Recalled, Replied, Started, ToolCall
from tests.decision.transcript import START, append, calls, play, prompt_of
from tests.support import provider_rules

FACTS = ["Ana pays in euros.", "The office opens at nine.", "Reports are weekly."]


def random_agent(dice):
    return AgentSpec(
        name="default",
        max_steps=dice.randint(1, 6),
        plan=dice.random() < 0.3,
        require_tool=dice.random() < 0.3,
        output_schema_json=dice.choice(["", '{"type":"object"}']),
        token_budget=dice.choice([None, 2000]),
    )


def random_run(dice, agent, history):
    started = Started(
        input=f"Task {len(history)}.",
        agent=agent,
        user="ana",
        session="s",
        context_json=dice.choice(["", '{"shop":7}', '{"shop":8}']),
        suggested_steps=dice.choice([(), ("Look.",)]),
    )
    state = RunState(f"run{len(history)}", Entry(1, START + 4000 * len(history), 0, started))
    facts = tuple(dice.sample(FACTS, dice.randint(0, 2)))
    return append(state, Recalled(facts=facts, repeated=tuple(run.run_id for run in history)))


def random_reply(dice):
    fields = {"provider": dice.choice(["own", "own", "other"]), "extra": dice.choice([{}, {"reasoning": "Hm."}])}
    fields |= {"input_tokens": 300, "finish_reason": dice.choice(["stop"] * 9 + ["length"])}
    if dice.random() < 0.3:
        return Replied(text=dice.choice(["Done.", "{}", ""]), **fields)
    if dice.random() < 0.2:
        return calls(ToolCall(tool="plan", arguments='{"kind":"query","steps":["Look."]}'), **fields)
    made = (
        ToolCall(
            tool=dice.choice(["look", "look", "send", "crm_get", "9 made up"]),
            id=dice.choice(["", "call_0", "call_1"]),
            arguments=dice.choice(["{}", "{"]),
        )
        for _ in range(dice.randint(1, 3))
    )
    return calls(*made, **fields)


def random_outcome(dice):
    large = {"result_json": json.dumps("word " * 200)}
    return dice.choice([{"result_json": "1"}, large, large | {"preview_json": '"word"'}, {"status": "error"}])


def requests_of_a_session(dice):
    """Yields each request's tools and messages, and None for a compaction. Every prompt is built anew from the logs."""
    agent, room, history = random_agent(dice), dice.choice([1200, 100_000]), []
    for _ in range(5):
        state = random_run(dice, agent, history)
        play(state)
        while not state.ended:
            if chosen := compaction.choose(prompt := prompt_of(state, history, "own"), 0, room):
                append(state, compaction.step(prompt, chosen, Replied(text="Notes.")))
                yield None
            prompt, final = prompt_of(state, history, "own"), decide.next_action(state, 1).final
            request = Request(prompt.messages(final=final), prompt.tools().block)
            yield request.tools_json(prompt.encoding), json.loads(request.messages_json(prompt.encoding))
            play(state, random_reply(dice), outcome=lambda _: random_outcome(dice))
            if not state.ended and dice.random() < 0.05:
                append(state, *decide.stop(state, "cancelled", "Stopped."))
        history.append(state)


@pytest.mark.parametrize("seeds", [range(start, start + 40) for start in (0, 40, 80)], ids=str)
def test_each_request_of_a_session_begins_with_the_one_before(seeds):
    compared = compactions = 0
    for seed in seeds:
        before = None
        for request in requests_of_a_session(random.Random(seed)):
            if request:
                assert provider_rules.faults({"model": "any", "messages": request[1]}) == [], seed
            if before and request:
                assert (request[0], request[1][: len(before[1])]) == before, seed
                compared += 1
            compactions += request is None
            before = request
    assert compared > 300 and compactions > 10
