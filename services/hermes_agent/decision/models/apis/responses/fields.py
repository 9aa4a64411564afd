"""The fields of a request to OpenAI's Responses API, beside its conversation."""

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.models.adapter import Quirks
from hermes_agent.decision.models.apis import output_schemas, refusals
from hermes_agent.decision.models.apis.turns import Json

LEAST_MAX_TOKENS = 16  # The API refuses a lower limit.


def fields(settings: ModelSettings, request: Request, quirks: Quirks) -> Json:
    made: Json = {"model": settings.name, "stream": True}
    if not request.bare:
        made |= {"temperature": settings.temperature, "include": ["reasoning.encrypted_content"]}
        made |= {"max_output_tokens": settings.max_tokens and max(settings.max_tokens, LEAST_MAX_TOKENS)}
        made |= settings.extra_body
    made["store"] = False
    if request.max_tokens:
        made["max_output_tokens"] = max(request.max_tokens, LEAST_MAX_TOKENS)
    if not request.tools:
        made.pop("parallel_tool_calls", None)  # `extra_body` may set it, and some servers refuse it without tools.
    elif request.forbids_calls:
        made["tool_choice"] = "none"
    elif request.requires_call:
        made["tool_choice"] = (
            {"type": "function", "name": request.required_tool} if request.required_tool else "required"
        )
    if schema := output_schemas.to_send(settings, request, quirks, takes_optional=False):
        form = {"type": "json_schema", "name": "answer", "schema": schema, "strict": True}
        made["text"] = {"format": form} | (made.get("text") or {})
    refused = refusals.refused_fields(quirks)
    return {name: value for name, value in made.items() if value is not None and name not in refused}


def features(settings: ModelSettings, request: Request, quirks: Quirks) -> set[str]:
    """Names what the request holds that Hermes could do without, for finding the cause of a refusal."""
    has_schema = output_schemas.to_send(settings, request, quirks, takes_optional=False)
    return {*fields(settings, request, quirks), *(["output_format"] if has_schema else [])}
