"""A tool as a server describes it, checked and made ready for calls."""

import hashlib
from collections.abc import Iterable
from weakref import WeakValueDictionary

from hermes_agent.router.arguments.schema import Schema
from hermes_wire import limits, specs
from hermes_wire.proto.v1 import tool_pb2
from hermes_wire.redact import printable

TOOL_BYTES = limits.MIB


class CompiledTool:
    """Replicas that describe a tool alike share one instance, so identity says whether they agree."""

    def __init__(self, spec: tool_pb2.Tool, digest: bytes) -> None:
        """Raises ValueError."""
        specs.check_fields(spec)
        self.size = spec.ByteSize()
        if self.size > TOOL_BYTES:
            raise ValueError(f"its description and schema are too large: {limits.excess(self.size, TOOL_BYTES)}")
        self.spec = tool_pb2.Tool()
        self.spec.CopyFrom(spec)
        if spec.effect not in specs.EFFECT_NAMES:
            self.spec.effect = tool_pb2.EFFECT_WRITE
        self.spec.parameters_json = spec.parameters_json or "{}"
        self.name = spec.name
        self.digest = digest
        self.effect = self.spec.effect
        self.timeout = specs.timeout_seconds(spec)
        self.schema = Schema(self.spec.parameters_json)


_known: WeakValueDictionary[bytes, CompiledTool] = WeakValueDictionary()


def compile_tools(described: Iterable[tool_pb2.Tool]) -> tuple[list[CompiledTool], list[str]]:
    """The valid tools, and what is wrong with the others. Slow for thousands, so call it in a thread."""
    described = list(described)
    if len(described) > limits.TOOLS_PER_SERVER:
        return [], [f"it offers {len(described):,} tools, and the limit is {limits.TOOLS_PER_SERVER:,}"]
    tools: dict[str, CompiledTool | None] = {}
    problems = []
    for spec in described:
        digest = hashlib.sha256(spec.SerializeToString()).digest()
        try:
            if spec.name in tools:
                raise ValueError("two tools have this name")
            tools[spec.name] = _known.get(digest) or _known.setdefault(digest, CompiledTool(spec, digest))
        except ValueError as error:
            tools[spec.name] = None
            problems.append(f"tool `{printable(spec.name[:128])}` is left out: {printable(str(error)[:500])}")
    return [tool for tool in tools.values() if tool], problems
