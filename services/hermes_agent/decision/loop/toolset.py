"""The tools on offer to a run, under names and schemas that any provider accepts."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hermes_agent.decision.loop.inlining import inline_references
from hermes_agent.decision.loop.steps import Effect
from hermes_tools._wire import jsontext

MOST_TOOLS = 128
NAME_LENGTH = 64

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters_json: str
    effect: Effect


class Toolset:
    def __init__(self, digest: str, tools: Sequence[OfferedTool]) -> None:
        self.digest = digest
        self._tools = tools
        self._safe_names = _safe_names([tool.name for tool in tools])
        self._by_name = {name: tool for tool in tools for name in (tool.name, self._safe_names[tool.name])}

    def __len__(self) -> int:
        return len(self._tools)

    def own_name(self, written: str) -> str:
        return self._by_name[written].name if written in self._by_name else written

    def effect(self, written: str) -> Effect | None:
        return self._by_name[written].effect if written in self._by_name else None

    def safe_name(self, name: str) -> str:
        """Also for a name that the model made up, since providers check the history too."""
        return self._safe_names.get(name) or _UNSAFE.sub("_", name)[:NAME_LENGTH] or "unnamed"

    @cached_property
    def encoded(self) -> bytes:
        """The request's `tools`, encoded once for all runs that share them."""
        return jsontext.dump([{"type": "function", "function": self._function(tool)} for tool in self._tools]).encode()

    def _function(self, tool: OfferedTool) -> dict[str, object]:
        schema = inline_references(jsontext.parse_object(tool.parameters_json))
        schema.pop("$schema", None)
        parameters = {"type": "object", "properties": {}} | schema
        return {"name": self._safe_names[tool.name], "description": tool.description, "parameters": parameters}


def _safe_names(names: Sequence[str]) -> dict[str, str]:
    safe = {name: name for name in names if len(name) <= NAME_LENGTH and not _UNSAFE.search(name)}
    taken = set(safe)
    for name in names:
        if name not in safe:
            candidate = plain = _UNSAFE.sub("_", name)
            while candidate in taken or len(candidate) > NAME_LENGTH:
                candidate = f"{plain[: NAME_LENGTH - 9]}_{hashlib.sha256((name + candidate).encode()).hexdigest()[:8]}"
            safe[name] = candidate
            taken.add(candidate)
    return safe
