"""The ways in which endpoints depart from Chat Completions. Each is recognised by the refusal that it causes."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

from hermes_agent.decision.models.adapter import Quirks


class RefusedField(NamedTuple):
    """A field of the request that must be renamed, or else left out. The refusal names it and one of `signs`."""

    field: str
    signs: tuple[str, ...]
    renamed: str = ""


@dataclass(frozen=True, eq=False)
class DemandedField:
    """A field that each assistant message, or `on_call` its first call, must have. The refusal has all of `signs`."""

    field: str
    signs: tuple[str, ...]
    placeholder: object  # It is sent in a turn that another model or a compaction wrote.
    on_call: bool = False


class DescriptionLimit(NamedTuple):
    characters: int


_UNKNOWN = ("unsupported", "not support", "unrecognized", "unknown", "not permitted", "extra_forbidden", "deprecated")
_SKIP_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

REFUSED_FIELDS = (
    RefusedField("max_tokens", ("max_completion_tokens",), "max_completion_tokens"),  # OpenAI's reasoning models
    RefusedField("temperature", (*_UNKNOWN, "only 1")),  # Reasoning models have one temperature.
    RefusedField("stream_options", _UNKNOWN),  # Older servers refuse it, and then count no tokens.
    RefusedField("tool_choice", ("",)),  # Thinking models refuse it, among others. The loop enforces the choice anyway.
)
DEMANDED_FIELDS = (
    DemandedField("reasoning_content", ("reasoning_content", "passed back"), ""),  # DeepSeek, when thinking
    DemandedField("extra_content", ("missing", "thought_signature"), _SKIP_SIGNATURE, on_call=True),  # Gemini
)


def explaining(refusal: str, fields: Collection[str], known: Quirks) -> Quirks:
    """Returns the quirks, beyond the known ones, that explain the refusal of a request with these fields."""
    said = refusal.lower()
    for quirk in REFUSED_FIELDS:
        if quirk.field in fields and quirk.field in said and any(sign in said for sign in quirk.signs):
            return frozenset([quirk])
    if demands := frozenset(each for each in DEMANDED_FIELDS if all(sign in said for sign in each.signs)) - known:
        return demands
    limit = re.search(r"function\.description.{0,80}maximum length ([1-9][0-9]{1,5})", refusal)
    is_limited = any(isinstance(quirk, DescriptionLimit) for quirk in known)
    return frozenset([DescriptionLimit(int(limit[1]))] if limit and not is_limited else [])


def without_refused(fields: dict[str, Any], quirks: Quirks) -> dict[str, Any]:
    """Returns a copy of a request's fields, with the refused ones renamed or left out."""
    fields = dict(fields)
    for quirk in quirks:
        if isinstance(quirk, RefusedField):
            value = fields.pop(quirk.field, None)
            fields |= {quirk.renamed: value} if quirk.renamed else {}
    return fields
