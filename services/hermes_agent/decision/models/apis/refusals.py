"""Quirks that the Responses and Messages APIs share: a refused field, refused reasoning, and a refused schema."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple

from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import turns
from hermes_agent.decision.models.errors import ModelError

MOST_QUIRKS = 10_000

_UNSUPPORTED = re.compile("unsupported|not support|unknown|unrecognized|deprecated|not permitted|may only be")


class RefusedField(NamedTuple):
    """A field of the request that must be left out.

    Its refusal blames the field and calls it unsupported, or else fits the pattern `refusal`.
    """

    field: str
    refusal: str = ""

    def explains(self, error: ModelError) -> bool:
        said = error.detail.lower()
        if self.refusal and re.search(self.refusal, said):
            return True
        return error.blames(self.field) and _UNSUPPORTED.search(said) is not None


class Refused(NamedTuple):
    """One turn's reasoning, or one output schema, that the endpoint does not take. An empty `id` stands for all."""

    kind: str
    id: str = ""


def refused_field(known: Iterable[RefusedField], error: ModelError, sent: Collection[str]) -> Quirks:
    """Returns the quirks of the sent fields that a refusal names."""
    return frozenset(quirk for quirk in known if quirk.field in sent and quirk.explains(error))


def refused_fields(quirks: Quirks) -> list[str]:
    return [quirk.field for quirk in quirks if isinstance(quirk, RefusedField)]


def is_refused(kind: str, id_: str, quirks: Quirks) -> bool:
    return Refused(kind, id_) in quirks or Refused(kind) in quirks


def refused_reasoning(request: Request, api: str, quirks: Quirks) -> Quirks:
    """Returns quirks that leave out all of this request's reasoning. Other conversations keep theirs."""
    layouts = (turns.layout(message, api) for block in request.messages for message in block.items)
    return _new("reasoning", [layout["id"] for layout in layouts if layout], quirks)


def refused_schema(request: Request, quirks: Quirks) -> Quirks:
    """Returns the quirk that leaves this request's output schema to the system message, and no other schema."""
    return _new("schema", [turns.digest(request.output_schema_json)], quirks)


def _new(kind: str, ids: list[str], quirks: Quirks) -> Quirks:
    found = frozenset(Refused(kind, id_) for id_ in ids if not is_refused(kind, id_, quirks))
    return frozenset([Refused(kind)]) if found and len(quirks) >= MOST_QUIRKS else found
