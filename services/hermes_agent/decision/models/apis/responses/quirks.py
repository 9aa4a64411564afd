"""The ways in which models and servers of the Responses API differ. Each is recognised by the refusal it causes."""

import re
from collections.abc import Collection

from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import refusals
from hermes_agent.decision.models.apis.refusals import RefusedField
from hermes_agent.decision.models.errors import ModelError

REFUSED_FIELDS = (
    RefusedField("temperature"),  # Reasoning models have one temperature.
    RefusedField("include", "encrypted content is not supported"),  # The model does not reason.
    RefusedField("tool_choice", r"tool[_ ]choice\b"),  # The loop enforces the choice anyway.
)

_REASONING = re.compile(r"encrypted[ _]content|item with id 'rs_|of type 'reasoning'|required 'reasoning' item")
_SCHEMA = re.compile(r"text\.format|response_format|json_schema|structured output|parameter: 'text'")


def explaining(error: ModelError, request: Request, sent: Collection[str], known: Quirks) -> Quirks:
    """Returns the quirks, beyond the known ones, that explain the refusal of a request with the `sent` features."""
    if found := refusals.refused_field(REFUSED_FIELDS, error, sent) - known:
        return found
    if _REASONING.search(error.said.lower()):  # Another organisation or region encrypted it. The status may be 404.
        return refusals.refused_reasoning(request, "responses", known)
    if "output_format" in sent and _SCHEMA.search(f"{error.param} {error.detail}".lower()):
        return refusals.refused_schema(request, known)
    return frozenset()
