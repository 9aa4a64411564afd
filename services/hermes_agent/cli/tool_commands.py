"""`hermes tools` and `hermes policy`, and their arguments."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from hermes_agent.cli.options import (
    HERE,
    Address,
    AgentName,
    Context,
    Insecure,
    Json,
    Project,
    RequestKey,
    Roles,
    User,
)

tools = Typer(no_args_is_help=True, rich_markup_mode=None, help="List, call and serve tools.")
policy = Typer(no_args_is_help=True, rich_markup_mode=None, help="Ask about `tool_policies`.")


@tools.command("list")
def list_tools(
    user: User = None, roles: Roles = None, project: Project = HERE, address: Address = None, as_json: Json = False
) -> None:
    """List the tools that a user may call."""
    from hermes_agent.cli import connection, tool_calls

    tool_calls.list_tools(connection.Target(project, address), {"user": user, "roles": roles}, as_json=as_json)


@tools.command("search")
def search_tools(
    query: Annotated[str | None, Argument(metavar="TEXT", help="A task.")] = None,
    batch: Annotated[Path | None, Option(metavar="FILE", help="Search for the {query} on each line.")] = None,
    top: Annotated[int, Option(metavar="K", min=1, max=10_000, help="How many.")] = 20,
    agent: AgentName = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Show which tools of a large catalog an agent would be offered for a task, best first."""
    from hermes_agent.cli import connection, tool_search

    queries = tool_search.queries(query, batch)
    tool_search.search(
        connection.Target(project, address), queries, top, agent, {"user": user, "roles": roles}, as_json
    )


@tools.command("call")
def call_tool(
    name: Annotated[str | None, Argument(metavar="NAME", help="The tool.")] = None,
    arguments: Annotated[str, Argument(metavar="JSON", help="Its arguments.")] = "{}",
    batch: Annotated[
        Path | None, Option(metavar="FILE", help="Make the call on each line: {tool, arguments} and optionally user.")
    ] = None,
    user: User = None,
    roles: Roles = None,
    context: Context = None,
    request_key: RequestKey = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Call a tool with no model, under the same validation and policy."""
    from hermes_agent.cli import connection, tool_calls

    orders = tool_calls.orders(name, arguments, batch, {"user": user, "roles": roles})
    succeeded = tool_calls.call(
        connection.Target(project, address), orders, context, as_json=as_json, batched=bool(batch), key=request_key
    )
    raise Exit(0 if succeeded or batch else 1)


@tools.command("serve")
def serve_tools(
    listen: Annotated[str, Option(metavar="HOST:PORT", help="Where to listen.")],
    name: Annotated[
        str, Option("--name", metavar="NAME", help="The name that all replicas of this server share.")
    ] = "tools",
    advertise: Annotated[str | None, Option(metavar="HOST:PORT", help="What others dial, if not --listen.")] = None,
    reload: Annotated[bool, Option("--reload", help="Start again when a file under tools/ changes.")] = False,
    project: Project = HERE,
    insecure: Insecure = False,
) -> None:
    """Serve tools/, and register in `discovery.consul` if that is set."""
    from hermes_agent.cli import servers

    serve = servers.serve_reloading if reload else servers.serve_one
    serve(
        servers.Role(
            name="tools",
            folder=str(project),
            listen=listen,
            insecure=insecure,
            server_name=name,
            advertise=advertise,
            registers=True,
        )
    )


@tools.command("check")
def check_server(
    address: Annotated[str, Argument(metavar="HOST:PORT", help="A tool server, in any language.")],
    name: Annotated[
        str | None, Option("--name", metavar="NAME", help="The name that its key and certificate are for.")
    ] = None,
    call: Annotated[
        tuple[str, str] | None,
        Option(metavar="TOOL JSON", help="Really make this call, even a write. A broken server may repeat it."),
    ] = None,
    project: Project = HERE,
    as_json: Json = False,
) -> None:
    """Try a tool server against the protocol. Without --call, it calls no tool that has an effect."""
    from hermes_agent.cli import tool_check

    raise Exit(tool_check.check(project, address, name, call, as_json=as_json))


@tools.command("key")
def show_key(
    name: Annotated[str, Argument(help="The tool server.")], project: Project = HERE, as_json: Json = False
) -> None:
    """Print a tool server's key, for its HERMES_TOOL_KEY. It is made from the first `auth.mesh_token`."""
    from hermes_agent.cli import servers

    print(servers.tool_key(project, name))


@policy.command("explain")
def explain_call(
    name: Annotated[str, Argument(metavar="TOOL")],
    arguments: Annotated[str, Argument(metavar="JSON", help="Its arguments.")] = "{}",
    user: User = None,
    roles: Roles = None,
    agent: Annotated[str | None, Option(metavar="NAME", help="As a call by this agent, not a direct one.")] = None,
    context: Context = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Show which rule decides a call, without making it. Exits 0 if it would run."""
    from hermes_agent.cli import connection, policy_explain

    raise Exit(
        policy_explain.explain(
            connection.Target(project, address),
            name,
            arguments,
            agent,
            {"user": user, "roles": roles},
            context,
            as_json,
        )
    )


@policy.command("check")
def check_policy(project: Project = HERE, address: Address = None, as_json: Json = False) -> None:
    """Check the rules against the tools. Exits 1 if one names no tool or argument, or cannot hold by type."""
    from hermes_agent.cli import connection, policy_check

    raise Exit(policy_check.check(connection.Target(project, address), as_json=as_json))
