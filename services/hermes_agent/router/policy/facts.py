"""Everything that checks may know of a call. It is gathered before they run, so that none of them has to fetch it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from hermes_agent.mesh.proto.internal.v1.router_pb2 import CallRequest, EarlierWrite, GivenApproval
from hermes_agent.router.arguments.schema import Arguments, InvalidArguments
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.history import History
from hermes_agent.store.amounts import Charge, Usage
from hermes_wire.proto.v1.tool_pb2 import CallContext

_NO_ARGUMENTS = Arguments({}, "")


@dataclass(slots=True)
class Facts:
    """The facts of one call. A check that runs before the arguments are read has only `tool` and `caller`."""

    tool: CompiledTool
    caller: CallContext
    arguments: Arguments = _NO_ARGUMENTS
    root_run_id: str = ""
    approvals: Sequence[GivenApproval] = ()  # People gave these for exactly these arguments.
    repeated_writes: Sequence[EarlierWrite] = ()  # These may have happened, and this call could repeat them.
    # The rest comes from `Sources`, and only where a check needs it.
    is_whole: bool = False  # All of it has been gathered.
    now: float = 0
    history: History | None = None
    lookups: dict[str, dict[str, Any]] = field(default_factory=dict)  # By rule and name: a result, or a LookupFailed.
    totals: dict[str, tuple[Charge, Usage]] = field(default_factory=dict)  # These are by rule.


def gather(call: CallRequest, tool: CompiledTool, arguments: Arguments) -> Facts:
    approvals = call.approvals if call.approvals and call.arguments_json == arguments.text else ()
    repeated_writes = [each for each in call.earlier_writes if _could_repeat(each, tool, arguments)]
    return Facts(tool, call.context, arguments, call.root_run_id, approvals, repeated_writes)


def _could_repeat(write: EarlierWrite, tool: CompiledTool, arguments: Arguments) -> bool:
    """Whether the write stands for any arguments, or the tool would receive the same ones, in any order of keys."""
    if not write.HasField("arguments_json") or write.arguments_json == arguments.text:
        return True
    try:
        values = tool.schema.check(write.arguments_json).values
    except InvalidArguments:
        return False
    return values == arguments.values and _canonical(values) == _canonical(arguments.values)


def _canonical(values: object) -> str:
    """JSON with sorted keys, in which 5.0 is 5 but true is not 1."""
    plain = json.loads(json.dumps(values), parse_float=lambda text: int(n) if (n := float(text)).is_integer() else n)
    return json.dumps(plain, sort_keys=True)
