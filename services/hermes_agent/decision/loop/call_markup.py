"""Recognises a tool call that a model wrote as text. Some servers pass it on so when the request allows no calls."""

import re
from collections.abc import Collection

# How each family of models begins a call.
_OPENERS = (
    r"<(?:\w+:)?(?:tool_calls?|toolcall|tool_use|function_calls?)>",  # Qwen, Granite, GLM, MiniMax, Nemotron
    r"<function=|<(?:function|invoke) name=",  # Llama, Qwen Coder, Claude
    r"<\|(?:tool_call|python_tag|python_start|action_start|START_ACTION)",  # Kimi, Gemma, Llama, InternLM, Command
    r"<[|\uff5c]+(?:tool\u2581call|DSML)",  # DeepSeek
    r"\[TOOL_(?:CALLS|REQUEST)\]",  # Mistral, LM Studio
    r"(?:<\|channel\|>\w+ )?to=functions\.",  # gpt-oss
    r"<start_function_call>|```tool_(?:code|call)",  # Gemma
    r"functools\[",  # Phi
)
_MARKUP = re.compile("|".join(_OPENERS), re.IGNORECASE)
_JSON_NAME = re.compile(r'"(?:name|tool|tool_name|function)"\s*:\s*"([\w.-]{1,64})"')
_JSON_ARGUMENTS = re.compile(r'"(?:arguments|parameters|args|input)"\s*:')
_PYTHON_CALL = re.compile(r"\s*\[?([\w-]{1,64})\((?:\)|\w{1,64}=)")


def is_in(text: str, tools: Collection[str]) -> bool:
    """Whether the text holds a call's markup, or a call of one of these tools as bare JSON or Python."""
    if _MARKUP.search(text) or ((call := _PYTHON_CALL.match(text)) and call[1] in tools):
        return True
    return bool(_JSON_ARGUMENTS.search(text)) and any(name in tools for name in _JSON_NAME.findall(text))


def begins(text: str) -> bool:
    """Whether the text opens with a call's markup, and so is no answer that only quotes some."""
    return bool(_MARKUP.match(text.lstrip()))
