"""The hand-written commands of `hermes memory`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from hermes_agent.cli import FAILED
from hermes_agent.cli.groups import group, mesh_command
from hermes_agent.cli.options import Namespace

if TYPE_CHECKING:
    from hermes_agent.cli.context import CommandContext

memory = group("memory", "Tend the long-term facts that agents recall.")


@mesh_command(memory)
def search(
    ctx: "CommandContext",
    query: Annotated[str, Argument(metavar="TEXT")],
    top: Annotated[int, Option(metavar="K", min=1, max=1000, help="At most this many.")] = 5,
    namespace: Namespace = None,
) -> None:
    """Show the facts that a task would recall, with their scores."""
    from hermes_agent.cli import displays, output

    with ctx.client(tools=False) as client:
        facts = client.list_facts(query, limit=top, namespace=namespace, **ctx.who)
    output.print_json(facts) if ctx.as_json else displays.show_facts(facts, ctx)


@mesh_command(memory)
def forget(
    ctx: "CommandContext",
    ids: Annotated[list[str] | None, Argument(metavar="ID...")] = None,
    everything: Annotated[bool, Option("--all", help="Your earlier tasks, and all facts but shared ones.")] = False,
    namespace: Namespace = None,
) -> int:
    """Delete facts. Exits 1 if one of the ids is not there."""
    from hermes_agent.cli import output

    with ctx.client(tools=False) as client:
        count = client.forget_facts(ids or (), all=everything, namespace=namespace, **ctx.who)
        shared = everything and not count and client.list_facts(limit=1, namespace=namespace, **ctx.who)
    tasks = ", and your earlier tasks" if everything else ""
    output.print_json({"facts": count}) if ctx.as_json else output.line(f"Forgot {count:,} fact(s){tasks}.")
    if shared:
        output.line("The namespace is shared, so its facts stay. Forget those by id.", console=output.err)
    return FAILED if count < len(set(ids or ())) else 0
