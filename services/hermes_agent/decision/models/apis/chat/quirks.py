"""The ways in which endpoints depart from Chat Completions. Each is recognised by the refusal that it causes."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

from hermes_agent.decision.loop.messages import CallPart, ReasoningPart, Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import refusals
from hermes_agent.decision.models.errors import ModelError


class RefusedField(NamedTuple):
    """A field of the request that must be renamed, or else left out. The refusal blames it, and has one of `signs`."""

    field: str
    signs: tuple[str, ...]
    renamed: str = ""


@dataclass(frozen=True)
class RefusedEcho:
    """A field that the endpoint puts on its own messages or calls, but does not take back."""

    field: str


@dataclass(frozen=True, eq=False)
class DemandedField:
    """A field that each assistant message, or `on_call` its first call, must have. The refusal has all of `signs`."""

    field: str
    signs: tuple[str, ...]
    placeholder: object  # It is sent in a turn that another model or a compaction wrote.
    on_call: bool = False


class DescriptionLimit(NamedTuple):
    characters: int


class Habit(Enum):
    NO_FORCED_CALL = "`tool_choice` cannot demand a call, as with thinking models. The loop enforces it anyway."
    NO_FORBIDDEN_CALL = "`tool_choice` cannot be `none`. The loop runs no call of a last answer anyway."
    NO_USER_AFTER_TOOL = "An assistant message must come between a tool message and a user message, as at Mistral."


_UNKNOWN = (
    *("unsupported", "not support", "unrecognized", "unknown", "unexpected", "deprecated"),
    *("not permitted", "not allowed", "extra_forbidden"),
)
_SKIP_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}
_SCHEMA = re.compile(
    r"response[_ ]?(format|mime|schema)|json[_ ](schema|mode)|structured.output|grammar", re.IGNORECASE
)
_USER_AFTER_TOOL = re.compile(r"\buser\W.{0,30}(after|follow).{0,20}\btool\b")

REFUSED_FIELDS = (
    RefusedField("max_tokens", ("max_completion_tokens",), "max_completion_tokens"),  # OpenAI's reasoning models
    RefusedField("temperature", (*_UNKNOWN, "only 1")),  # Reasoning models have one temperature.
    RefusedField("stream_options", _UNKNOWN),  # Older servers refuse it, and then count no tokens.
)
DEMANDED_FIELDS = (
    DemandedField("reasoning_content", ("reasoning_content", "passed back"), ""),  # DeepSeek, when thinking
    DemandedField("extra_content", ("missing", "thought_signature"), _SKIP_SIGNATURE, on_call=True),  # Gemini
)


def explaining(error: ModelError, request: Request, fields: Collection[str], known: Quirks) -> Quirks:
    """Returns the first quirk, beyond the known ones, that explains the refusal of a request with these fields."""
    blames_schema = "response_format" in fields and _SCHEMA.search(f"{error.param} {error.said}")
    if blames_schema and (refused := refusals.refused_schema(request, known)):  # llama.cpp refuses it with a 500.
        return refused
    found = (quirk for quirk in _suspects(error, request, fields) if quirk not in known)
    quirk = next(found, None) if error.detail else None
    is_limited = isinstance(quirk, DescriptionLimit) and any(isinstance(each, DescriptionLimit) for each in known)
    return frozenset() if quirk is None or is_limited else frozenset([quirk])


def _suspects(error: ModelError, request: Request, fields: Collection[str]) -> Iterator[object]:
    said = f"{error.fields.get('code')} {error.param} {error.detail}".lower()
    for quirk in REFUSED_FIELDS:
        if quirk.field in fields and error.blames(quirk.field) and any(sign in said for sign in quirk.signs):
            yield quirk
    if "tool_choice" in fields and re.search(r"\btool[_ ]choice\b", said):
        yield Habit.NO_FORCED_CALL if request.requires_call else Habit.NO_FORBIDDEN_CALL
    yield from (demand for demand in DEMANDED_FIELDS if all(sign in said for sign in demand.signs))
    if limit := re.search(r"function\.description.{0,80}maximum length ([1-9][0-9]{1,5})", said):
        yield DescriptionLimit(int(limit[1]))
    if _USER_AFTER_TOOL.search(said):
        yield Habit.NO_USER_AFTER_TOOL
    if any(sign in said for sign in _UNKNOWN) and re.search("message|assistant", said):
        # A validator's own list of faults quotes the whole message beside each, so there only the places count.
        faults = error.fields.get("detail")
        places = [each.get("loc") for each in faults if isinstance(each, dict)] if isinstance(faults, list) else []
        named = set(re.findall(r"""(?<=['"`.])\w+""", str(places) if places else f"{error.param} {error.detail}"))
        yield from map(RefusedEcho, sorted(_echoed_fields(request) & named))


def _echoed_fields(request: Request) -> set[str]:
    found: set[str] = set()
    for part in (part for block in request.messages for message in block.items for part in message.parts):
        found.update(
            part.fields if isinstance(part, ReasoningPart) else part.extra if isinstance(part, CallPart) else ()
        )
    return found


def without_refused(fields: dict[str, Any], quirks: Quirks) -> dict[str, Any]:
    """Returns a copy of a request's fields, with the refused ones renamed or left out."""
    fields = dict(fields)
    for quirk in quirks:
        if isinstance(quirk, RefusedField):
            value = fields.pop(quirk.field, None)
            fields |= {quirk.renamed: value} if quirk.renamed else {}
    return fields
