"""The tools on offer to a run, under names and schemas that any provider accepts."""

import copy
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from hermes_agent.decision.loop import estimates, schemas
from hermes_agent.decision.loop.steps import Effect, ToolCall
from hermes_wire import jsontext

MOST_TOOLS = 128
OFFERS_KEPT = 256
NAME_LENGTH = 64

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True)
class OfferedTool:
    name: str
    description: str
    parameters_json: str
    effect: Effect
    builtin: bool = False


class Toolset:
    """A catalog's tools, or with `offer`, some of them and built-in ones. All of the catalog's can be called.

    A built-in tool gives way to one that has its name, so what is offered never changes a tool's name.
    """

    def __init__(self, digest: str, tools: Sequence[OfferedTool]) -> None:
        self.digest, self.tools = digest, tools
        self._safe_names = _safe_names([tool.name for tool in tools])
        self._by_name = {name: tool for tool in tools for name in (tool.name, self._safe_names[tool.name])}
        self._offered = {self._safe_names[tool.name]: tool for tool in tools}
        self._offers: dict[object, Toolset] = {}

    def __len__(self) -> int:
        return len(self._offered)

    @property
    def offered_names(self) -> list[str]:
        return list(self._offered)

    def offer(self, selected: tuple[str, ...] | None, builtins: tuple[OfferedTool, ...]) -> "Toolset":
        """Of more than a model takes, those selected last. A tool that has left the catalog is left out."""
        if (known := self._offers.get((selected, builtins))) is not None:
            return known
        made = copy.copy(self)
        for cached in ("encoded", "tokens"):
            vars(made).pop(cached, None)
        names = self._safe_names if selected is None else [name for name in selected if name in self._safe_names]
        made._offered = {self._safe_names[n]: self._by_name[n] for n in list(names)[len(builtins) - MOST_TOOLS :]}
        made._offered |= {self.builtin_name(tool.name): tool for tool in builtins}
        if len(self._offers) >= OFFERS_KEPT:
            self._offers.clear()
        return self._offers.setdefault((selected, builtins), made)

    def find(self, written: str) -> OfferedTool | None:
        return self._offered.get(written) or self._by_name.get(written)

    def builtin_name(self, name: str) -> str:
        return self.builtin_name(f"hermes_{name}") if name in self._by_name else name

    def safe_name(self, call: ToolCall) -> str:
        """Also for a name that the model made up, since providers check the history too."""
        if call.builtin:
            return self.builtin_name(call.tool)
        return self._safe_names.get(call.tool) or _UNSAFE.sub("_", call.tool)[:NAME_LENGTH] or "unnamed"

    @cached_property
    def tokens(self) -> int:
        return estimates.tokens(self.encoded) if self._offered else 0

    @cached_property
    def encoded(self) -> bytes:
        """The request's `tools`, encoded once for all runs that share them."""
        functions = (_function(name, tool) for name, tool in self._offered.items())
        return jsontext.dump([{"type": "function", "function": function} for function in functions]).encode()


def _function(name: str, tool: OfferedTool) -> dict[str, object]:
    schema = schemas.offered(jsontext.parse_object(tool.parameters_json))
    return {"name": name, "description": tool.description, "parameters": schema}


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
