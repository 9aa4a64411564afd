import pytest

from hermes_agent.decision.loop import call_markup

TOOLS = {"look", "send"}


@pytest.mark.parametrize(
    "text",
    [
        '<tool_call>\n{"name": "other", "arguments": {}}\n</tool_call>',
        "I will look.\n<function=look><parameter=city>Oslo</parameter></function>",
        "[TOOL_CALLS]look[ARGS]{}",
        "<\uff5ctool\u2581calls\u2581begin\uff5c>",
        "<|tool_calls_section_begin|>",
        "<|channel|>commentary to=functions.look",
        '```json\n{"name": "look", "parameters": {"city": "Oslo"}}\n```',
        '[look(city="Oslo")]',
    ],
)
def test_a_call_that_is_written_as_text_is_found(text):
    assert call_markup.is_in(text, TOOLS)


@pytest.mark.parametrize(
    "text", ["I called look(city=Oslo), and it rains.", '{"name": "Ana", "arguments": 2}', '{"name": "look"}', "a < b"]
)
def test_an_answer_is_not_taken_for_a_call(text):
    assert not call_markup.is_in(text, TOOLS)
