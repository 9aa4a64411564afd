"""`hermes tools list` and `hermes tools call`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rich.padding import Padding

from hermes_agent.cli import batch, output
from hermes_agent.cli.connection import Target
from hermes_agent.cli.tasks import parse_context
from hermes_agent.client import Call
from hermes_agent.client.requests import Who
from hermes_agent.client.results import ToolInfo
from hermes_wire import limits
from hermes_wire.errors import SetupError
from hermes_wire.redact import printable

_TOO_DEEP = f"The arguments are nested deeper than the limit of {limits.JSON_DEPTH} levels."


@dataclass(frozen=True)
class Order:
    tool: str
    arguments: str
    who: Who


def list_tools(target: Target, who: Who, *, as_json: bool) -> None:
    with target.client() as client:
        tools, problems = client._catalog(who)
        if as_json:
            output.print_json(tools)
        elif tools:
            for tool in tools:
                _describe(tool)
        else:
            output.line("No tools. Put one in tools/, set `discovery`, or see whether `tool_policies` hides them.")
        for problem in problems if target.address else ():  # an embedded router has logged them
            output.line(("warning: ", "yellow"), printable(problem), console=output.err)


def orders(name: str | None, arguments: str, file: Path | None, who: Who) -> list[Order | Call]:
    """A whole file is checked before any of its calls is made. A Call in the list is one that is refused already."""
    if (name is None) == (file is None):
        raise SetupError("Give either a tool's name and arguments, or --batch FILE.")
    if file is None:
        return [Order(name or "", arguments, who)]
    return [_order(place, line, who) for place, line in batch.read(file)]


def call(
    target: Target,
    orders: list[Order | Call],
    context: str | None,
    *,
    as_json: bool,
    batched: bool,
    key: str | None = None,
) -> bool:
    """One after another. Returns whether all were ok."""
    given, succeeded = parse_context(context), True
    with target.client() as client:
        for number, order in enumerate(orders, 1):
            made = (
                order
                if isinstance(order, Call)
                else client.call_tool(
                    order.tool,
                    order.arguments,
                    context=given,
                    request_key=f"{key}.{number}" if key and batched else key,
                    **order.who,
                )
            )
            succeeded = succeeded and made.status == "ok"
            if as_json:
                output.print_json(made)
            elif batched:
                output.line(f"{output.brief(made.tool)} ", output.status(made.status), f": {output.outcome(made)}")
            elif made.status == "ok":
                output.print_json(made.result, indent=2)
            else:
                output.line(output.status(made.status), f": {printable(made.error or '')}", console=output.err)
                if made.status == "outcome_unknown":
                    output.line("Record what you find: ", target.command("outcomes", "list"), console=output.err)
    return succeeded


def _order(place: str, line: Any, who: Who) -> Order | Call:
    if line is batch.TOO_DEEP:
        return Call(tool="", arguments=None, status="invalid_arguments", error=f"{place}: {_TOO_DEEP}")
    if not isinstance(line, dict) or not isinstance(tool := line.get("tool"), str):
        raise SetupError(f'{place}: a line must be like {{"tool": "NAME", "arguments": {{}}}}.')
    if unknown := line.keys() - {"tool", "arguments", "user"}:
        raise SetupError(f"{place}: `{min(unknown)[:64]}` is not a known key. The keys are tool, arguments and user.")
    user = who.get("user") if line.get("user") is None else line["user"]
    if user is not None and not (isinstance(user, str) and user.isprintable() and 0 < len(user) <= 256):
        raise SetupError(f"{place}: `user` must be text of 1 to 256 characters, with no control characters.")
    try:
        arguments = json.dumps(line.get("arguments", {}), ensure_ascii=False, separators=(",", ":"))
    except RecursionError:
        return Call(tool=tool, arguments=None, status="invalid_arguments", error=_TOO_DEEP)
    return Order(tool.encode(errors="replace").decode(), arguments, Who(user=user, roles=who.get("roles")))


def _describe(tool: ToolInfo) -> None:
    """Not a table, whose columns leave a description no room beside a long name."""
    required = tool.parameters.get("required", ())
    names = ", ".join(name if name in required else f"[{name}]" for name in tool.parameters.get("properties", ()))
    output.line((tool.name, "bold"), f"({output.brief(names)})", (f"  {tool.effect}, server {tool.server}", "dim"))
    if description := output.brief(tool.description):
        output.out.print(Padding.indent(description, 4))
