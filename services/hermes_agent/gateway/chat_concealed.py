"""Concealed values in a chat: a marked block after the answer, which is cut from every message that comes back."""

import json
import re
from collections.abc import Sequence

from hermes_agent.client.results import ConcealedValue

_OPENING = "Shown only to you, and not to the model"
_CLOSING = "End of what only you are shown"
_IN_ITS_PLACE = "[concealed: the user has been shown a value]"
_BLOCK = re.compile(f"{_OPENING}.*?(?:{_CLOSING}\\.?|\\Z)", re.DOTALL)


def block(values: Sequence[ConcealedValue]) -> str:
    """The text to add to an answer. It is fenced, so that a client shows each character of a value as it is."""
    lines = "\n".join(map(_line, values))
    return f"\n\n{_OPENING}:\n\n```\n{lines}\n```\n\n{_CLOSING}." if values else ""


def without_blocks(text: str) -> str:
    """A block whose end a client has cut off reaches to the end of the text."""
    return _BLOCK.sub(_IN_ITS_PLACE, text)


def _line(each: ConcealedValue) -> str:
    """A value on one line, which can end neither the fence nor the block."""
    value = f"(too large to show here: see run {each.run_id})" if each.value is None else each.value
    shown = value if isinstance(value, str) and value.isprintable() else json.dumps(value, ensure_ascii=False)
    line = "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in f"{each.label}: {shown}")
    return line.replace(_CLOSING, _CLOSING.replace(" ", "\\u0020"))
