"""The fields of a request to Anthropic's Messages API, beside its conversation."""

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import output_schemas, refusals, turns
from hermes_agent.decision.models.apis.anthropic.quirks import (
    DEFAULT_MAX_TOKENS,
    FORCED_CALL,
    FORCES_CALLS,
    OutputLimit,
)
from hermes_agent.decision.models.apis.turns import Json


def fields(settings: ModelSettings, request: Request, quirks: Quirks) -> Json:
    """Returns the fields to send. `cache_control` is among them, though it is sent as marks in the conversation."""
    made: Json = {"model": settings.name, "stream": True}
    if not request.bare:
        made |= {"temperature": settings.temperature, "max_tokens": settings.max_tokens}
        made |= {"cache_control": {"type": "ephemeral"}, **settings.extra_body}
    thinking = made.get("thinking")
    budget = turns.tokens(thinking.get("budget_tokens")) if isinstance(thinking, dict) else 0
    if request.max_tokens and request.max_tokens <= budget:
        del made["thinking"]  # The limit must be above the budget.
    made["max_tokens"] = request.max_tokens or made.get("max_tokens") or _default_max_tokens(settings, budget, quirks)
    if request.tools and request.forbids_calls:
        made["tool_choice"] = {"type": "none"}
    # A model that thinks to a budget cannot be made to call a tool.
    elif request.tools and request.requires_call and not budget and _can_force_call(settings, quirks):
        made["tool_choice"] = (
            {"type": "tool", "name": request.required_tool} if request.required_tool else {"type": "any"}
        )
    if schema := output_schemas.to_send(settings, request, quirks, takes_optional=True):
        made["output_config"] = {"format": {"type": "json_schema", "schema": schema}} | (
            made.get("output_config") or {}
        )
    refused = refusals.refused_fields(quirks)
    return {name: value for name, value in made.items() if value is not None and name not in refused}


def features(settings: ModelSettings, request: Request, quirks: Quirks) -> set[str]:
    """Names what the request holds that Hermes could do without, for finding the cause of a refusal."""
    sent = fields(settings, request, quirks)
    names = set(sent)
    if "tool_choice" in sent and request.requires_call:
        names ^= {"tool_choice", FORCED_CALL.field}  # A model that refuses a forced call still takes `none`.
    if output_schemas.to_send(settings, request, quirks, takes_optional=True):
        names.add("output_format")
    if not (request.max_tokens or settings.max_tokens or settings.extra_body.get("max_tokens")):
        names.add("default_max_tokens")
    return names


def _can_force_call(settings: ModelSettings, quirks: Quirks) -> bool:
    return FORCED_CALL not in quirks and FORCES_CALLS.search(settings.name) is not None


def _default_max_tokens(settings: ModelSettings, budget: int, quirks: Quirks) -> int:
    usual = min(DEFAULT_MAX_TOKENS, settings.context_window // 4) if settings.context_window else DEFAULT_MAX_TOKENS
    return min([budget + usual, *(quirk.tokens for quirk in quirks if isinstance(quirk, OutputLimit))])
