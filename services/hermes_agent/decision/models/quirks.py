"""Fields that some providers refuse, or demand. Their 400 says so, and requests are mended from then on."""

import json
import re
from dataclasses import dataclass
from typing import Any

from hermes_wire import jsontext


@dataclass(frozen=True)
class Quirk:
    field: str
    signs: tuple[str, ...]  # the refusal names the field and one of these
    renamed: str | None = None  # else the field is left out


_UNKNOWN = ("unsupported", "not support", "unrecognized", "unknown", "not permitted", "extra_forbidden", "deprecated")
QUIRKS = (
    Quirk("max_tokens", ("max_completion_tokens",), renamed="max_completion_tokens"),  # OpenAI's reasoning models
    Quirk("temperature", (*_UNKNOWN, "only 1")),  # reasoning models, which have one temperature
    Quirk("stream_options", _UNKNOWN),  # older servers, which then count no tokens
    Quirk("tool_choice", ("",)),  # thinking models, among others. The loop enforces the choice anyway
)


def mend(fields: dict[str, Any], refusal: str) -> dict[str, Any] | None:
    """The fields that the provider should accept, or None if the refusal is about something else."""
    refusal = refusal.lower()
    for quirk in QUIRKS:
        if quirk.field in fields and quirk.field in refusal and any(sign in refusal for sign in quirk.signs):
            others = {name: value for name, value in fields.items() if name != quirk.field}
            return others | ({quirk.renamed: fields[quirk.field]} if quirk.renamed else {})
    return None


@dataclass(frozen=True)
class Demand:
    """A field that a provider wants back on every turn, also on one that another model or a fold has written."""

    signs: tuple[str, ...]  # the refusal has all of these
    field: str
    stand_in: object
    on_call: bool = False  # the turn's first call carries it, not the message


DEMANDS = (
    Demand(("reasoning_content", "passed back"), "reasoning_content", ""),  # DeepSeek, when thinking
    Demand(  # Gemini
        ("missing", "thought_signature"),
        "extra_content",
        {"google": {"thought_signature": "skip_thought_signature_validator"}},
        on_call=True,
    ),
)


def demanded(refusal: str) -> set[str]:
    return {demand.field for demand in DEMANDS if all(sign in refusal.lower() for sign in demand.signs)}


def with_stand_ins(messages: bytes, fields: frozenset[str]) -> bytes:
    """The messages, with a stand-in wherever one of the demanded fields is missing."""
    if not fields:
        return messages
    parsed = json.loads(messages)
    for demand in (demand for demand in DEMANDS if demand.field in fields):
        for turn in (message for message in parsed if message["role"] == "assistant"):
            for carrier in turn.get("tool_calls", [])[:1] if demand.on_call else [turn]:
                carrier.setdefault(demand.field, demand.stand_in)
    return jsontext.dump(parsed).encode()


def description_limit(refusal: str) -> int | None:
    """The most characters that a tool's description may have, if the refusal is about that."""
    found = re.search(r"function\.description.{0,80}maximum length ([1-9][0-9]{1,5})", refusal)
    return int(found[1]) if found else None


def with_short_descriptions(tools: bytes | None, limit: int | None) -> bytes | None:
    if not (tools and limit):
        return tools
    parsed = json.loads(tools)
    for tool in parsed:
        tool["function"]["description"] = tool["function"]["description"][:limit]
    return jsontext.dump(parsed).encode()
