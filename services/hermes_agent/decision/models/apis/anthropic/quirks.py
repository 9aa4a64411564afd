"""The ways in which models and servers of the Messages API differ. Most are recognised by the refusal they cause."""

import re
from collections.abc import Collection
from typing import NamedTuple

from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import refusals
from hermes_agent.decision.models.apis.refusals import RefusedField
from hermes_agent.decision.models.errors import ModelError

DEFAULT_MAX_TOKENS = 32_000  # The API demands a limit, and thinking counts towards it.


class OutputLimit(NamedTuple):
    """The most tokens that the model can write, where that is below Hermes's default for `max_tokens`."""

    tokens: int


# The model refuses thinking once anything before it has changed, as after a compaction.
BOUND_THINKING = "bound thinking"
# With thinking on, the server refuses a turn whose calls came without any, as those of another model do.
DEMANDED_THINKING = "demanded thinking"

# These are the models that can be made to call a tool. Later ones refuse that, so the loop's reminder must do.
FORCES_CALLS = re.compile(r"claude-(3|(opus|sonnet|haiku)-4|(opus|sonnet|fable|mythos)-5(?!-\d\b)|haiku-5-5)")

FORCED_CALL = RefusedField("forced_call", r"tool_choice\b")
REFUSED_FIELDS = (
    FORCED_CALL,
    RefusedField("tool_choice", r"tool_choice\b"),
    RefusedField("temperature"),  # Later models have one temperature, and so do earlier ones while they think.
    RefusedField("cache_control", r"cache_control\b|(support|allow) prompt caching"),
)

_THINKING = re.compile(r"invalid `?(signature|data)`? in `?(redacted_)?thinking|thinking`? blocks .*cannot be modified")
_NO_THINKING = re.compile(r"expected `thinking`|must start with a thinking block|thinking.{0,40}must be passed back")
_SCHEMA = re.compile(r"output_config(?!\.effort)|output[ _]format|structured output|grammar|schemas? (is too|contains)")
_OUTPUT_LIMIT = re.compile(r"max_tokens(?:: \d+ > | is \[1, ?)([1-9][0-9]{2,6})")


def explaining(error: ModelError, request: Request, sent: Collection[str], known: Quirks) -> Quirks:
    """Returns the quirks, beyond the known ones, that explain the refusal of a request with the `sent` features."""
    said = error.detail.lower()
    if _THINKING.search(error.said.lower()):  # Some gateways give this refusal another status.
        if BOUND_THINKING not in known:
            return frozenset([BOUND_THINKING])
        return refusals.refused_reasoning(request, "anthropic", known)  # Another account or server signed it.
    if _NO_THINKING.search(said):
        return frozenset([DEMANDED_THINKING]) - known
    if "output_format" in sent and _SCHEMA.search(said):
        return refusals.refused_schema(request, known)
    if "default_max_tokens" in sent and (limit := _OUTPUT_LIMIT.search(said)):
        return frozenset([OutputLimit(int(limit[1]))]) - known
    if "default_max_tokens" in sent and error.window and error.window // 4 < DEFAULT_MAX_TOKENS:
        return frozenset([OutputLimit(error.window // 4)]) - known  # The server may count the limit into the prompt.
    return refusals.refused_field(REFUSED_FIELDS, error, sent) - known
