"""Aliases for the argument names that Anthropic refuses, such as `$top` and `filter[id]`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hermes_agent.decision.loop.messages import Block, Tool
from hermes_agent.decision.loop.steps import ToolCall
from hermes_agent.decision.models.apis import turns
from hermes_agent.mesh import exact_json

NAME_LENGTH = 64
DIGEST_LENGTH = 6

_UNSAFE = re.compile(r"[^A-Za-z0-9_.-]")
_MAY_HOLD_ALIAS = re.compile(rf'_[0-9a-f]{{{DIGEST_LENGTH}}}"\s*:')


def alias(name: str) -> str:
    """Depends on the name alone, so that a call in the history reads the same whichever tools are offered."""
    if 0 < len(name) <= NAME_LENGTH and not _UNSAFE.search(name):
        return name
    readable = _UNSAFE.sub("_", name).strip("_")[: NAME_LENGTH - DIGEST_LENGTH - 1]
    return f"{readable}_{turns.digest(name)[:DIGEST_LENGTH]}"


def aliased_schema(schema: dict[str, Any]) -> dict[str, Any]:
    """Renames a tool's arguments. Anthropic does not check the keys of objects inside them."""
    properties = {alias(name): _described(name, part) for name, part in schema["properties"].items()}
    required = {"required": list(map(alias, schema["required"]))} if isinstance(schema.get("required"), list) else {}
    return schema | {"properties": properties} | required


def restored(call: ToolCall, tools: Block[Tool] | None) -> ToolCall:
    """Returns the call with its tool's own argument names. Arguments that are not an object are left to the router."""
    if not tools or not _MAY_HOLD_ALIAS.search(call.arguments):
        return call
    names = [name for tool in tools.items if tool.name == call.tool for name in tool.parameters()["properties"]]
    originals: Mapping[str, str] = {alias(name): name for name in names}
    try:
        given = exact_json.parse_object(call.arguments)
        return replace(call, arguments=exact_json.dump({originals.get(k, k): value for k, value in given.items()}))
    except ValueError:
        return call


def _described(name: str, part: Any) -> Any:
    """Tells the model an argument's own name, which the tool's description and its errors use."""
    if alias(name) == name or not isinstance(part, dict):
        return part
    return part | {"description": f"This is `{name}`. {part.get('description', '')}".strip()}
