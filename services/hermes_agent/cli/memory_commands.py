"""`hermes memory`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from hermes_agent.cli import FAILED
from hermes_agent.cli.options import HERE, Address, Json, Namespace, Project, Roles, User

memory = Typer(no_args_is_help=True, rich_markup_mode=None, help="Tend the long-term facts that agents recall.")


@memory.command()
def add(
    text: Annotated[str, Argument(metavar="TEXT")],
    namespace: Namespace = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Keep a fact. It replaces any that says nearly the same."""
    from hermes_agent.cli import connection, output

    with connection.Target(project, address).client(tools=False) as client:
        fact = client.add_fact(text, namespace=namespace, user=user, roles=roles)
    output.print_json(fact) if as_json else output.line(fact.fact_id)


@memory.command("list")
def list_facts(
    limit: Annotated[int, Option(metavar="N", min=1, max=1000, help="At most this many.")] = 50,
    namespace: Namespace = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """List facts, newest first."""
    _show("", limit, namespace, user, roles, project, address, as_json)


@memory.command()
def search(
    query: Annotated[str, Argument(metavar="TEXT")],
    top: Annotated[int, Option(metavar="K", min=1, max=1000, help="At most this many.")] = 5,
    namespace: Namespace = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Show the facts that a task would recall, with their scores."""
    _show(query, top, namespace, user, roles, project, address, as_json)


@memory.command()
def forget(
    ids: Annotated[list[str] | None, Argument(metavar="ID...")] = None,
    everything: Annotated[bool, Option("--all", help="Your earlier tasks, and all facts but shared ones.")] = False,
    namespace: Namespace = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Delete facts. Exits 1 if one of the ids is not there."""
    from hermes_agent.cli import connection, output

    with connection.Target(project, address).client(tools=False) as client:
        count = client.forget_facts(ids or (), all=everything, namespace=namespace, user=user, roles=roles)
        shared = everything and not count and client.list_facts(limit=1, namespace=namespace, user=user, roles=roles)
    tasks = ", and your earlier tasks" if everything else ""
    output.print_json({"facts": count}) if as_json else output.line(f"Forgot {count:,} fact(s){tasks}.")
    if shared:
        output.line("The namespace is shared, so its facts stay. Forget those by id.", console=output.err)
    raise Exit(FAILED if count < len(set(ids or ())) else 0)


def _show(
    query: str,
    most: int,
    namespace: str | None,
    user: str | None,
    roles: list[str] | None,
    project: Path,
    address: str | None,
    as_json: bool,
) -> None:
    from hermes_agent.cli import connection, output

    with connection.Target(project, address).client(tools=False) as client:
        facts = client.list_facts(query, limit=most, namespace=namespace, user=user, roles=roles)
    if as_json:
        return output.print_json(facts)
    for fact in facts:
        score = "" if fact.score is None else f"{fact.score:.2f}  "
        output.line(
            (f"{fact.fact_id}  {fact.time.astimezone():%Y-%m-%d}  {score}", "dim"), output.brief(fact.text, 2000)
        )
    return None if facts else output.line('No facts. Add one: hermes memory add "The fiscal year begins in April."')
