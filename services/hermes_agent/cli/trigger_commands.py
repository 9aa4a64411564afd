"""`hermes events` and `hermes schedules`, and their arguments."""

from typing import Annotated

from typer import Argument, Exit, Option, Typer

from hermes_agent.cli.options import HERE, Address, Context, Json, Project, RequestKey, Roles, User

events = Typer(no_args_is_help=True, rich_markup_mode=None, help="Publish messages, and see what became of them.")
schedules = Typer(no_args_is_help=True, rich_markup_mode=None, help="See when schedules fire, and rehearse them.")

Id = Annotated[str, Argument(metavar="ID")]
Name = Annotated[str, Argument(metavar="NAME")]
Publisher = Annotated[
    str | None, Option("--publisher", metavar="USER", help="Whose message, if several publishers have used that id.")
]
Wait = Annotated[bool, Option("--wait", help="Until it and every message that follows has ended, or needs a person.")]


@events.command()
def publish(
    event_type: Annotated[str, Argument(metavar="TYPE", help='Or "", for the subscriber that the text suits.')],
    payload: Annotated[str, Argument(metavar="JSON")] = "{}",
    wait: Wait = False,
    context: Context = None,
    message_id: Annotated[str | None, Option("--id", metavar="ID", help="One that you repeat is handled once.")] = None,
    priority: Annotated[int, Option(metavar="N", min=0, max=9, help="Higher goes first.")] = 0,
    prefer: Annotated[
        list[str] | None, Option(metavar="NAME", help="A subscriber to try first. May be repeated.")
    ] = None,
    tags: Annotated[list[str] | None, Option("--tag", metavar="TAG", help="A routing tag. May be repeated.")] = None,
    broadcast: Annotated[bool, Option("--broadcast", help="To every subscriber that takes it.")] = False,
    ttl: Annotated[str | None, Option(metavar="DURATION", help="It expires if it is still queued after this.")] = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Publish a message. With --wait, exits 1 if it is unclaimed or any is dead or expired, and 3 for a pause."""
    from hermes_agent.cli import connection, messages, tasks

    given, seconds = tasks.parse_object("The payload", payload), messages.seconds(ttl)
    passed = tasks.parse_context(context)
    raise Exit(
        messages.send(
            connection.Target(project, address),
            lambda client: client.publish(
                event_type,
                given,
                context=passed,
                message_id=message_id,
                priority=priority,
                preferred=prefer or (),
                tags=tags or (),
                broadcast=broadcast,
                ttl=seconds,
                user=user,
                roles=roles,
            ),
            {"user": user, "roles": roles},
            wait=wait,
            as_json=as_json,
        )
    )


@events.command("list")
def list_events(
    state: Annotated[str | None, Option("--state", metavar="STATE", help="Such as dead or unclaimed.")] = None,
    event_type: Annotated[str | None, Option("--type", metavar="TYPE")] = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=100_000, help="At most this many.")] = 50,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """List messages, newest first."""
    from hermes_agent.cli import connection, messages

    with connection.Target(project, address).client(tools=False) as client:
        found = client.list_events(state=state, event_type=event_type, limit=limit, user=user, roles=roles)
    messages.show(found, as_json=as_json, whole=False)


@events.command()
def show(
    message_id: Id,
    publisher: Publisher = None,
    wait: Wait = False,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Show a message and those that followed from it."""
    from hermes_agent.cli import connection, messages

    with connection.Target(project, address).client(tools=wait) as client:
        found = client.get_events(message_id, wait=wait, publisher=publisher, user=user, roles=roles)
    messages.show(found, as_json=as_json, whole=True)
    raise Exit(messages.status(found) if wait else 0)


@events.command()
def replay(
    message_id: Id,
    publisher: Publisher = None,
    wait: Wait = False,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Queue a dead, expired or unclaimed message again."""
    from hermes_agent.cli import connection, messages

    raise Exit(
        messages.send(
            connection.Target(project, address),
            lambda client: client.replay(message_id, publisher=publisher, user=user, roles=roles),
            {"user": user, "roles": roles},
            wait=wait,
            as_json=as_json,
        )
    )


@schedules.command("list")
def list_schedules(project: Project = HERE, address: Address = None, as_json: Json = False) -> None:
    """List the schedules, with when each fires next."""
    from hermes_agent.cli import connection
    from hermes_agent.cli.schedules import list_schedules

    list_schedules(connection.Target(project, address), as_json=as_json)


@schedules.command("next")
def next_times(
    name: Name,
    after: Annotated[str, Option(metavar="TIME", help="In ISO 8601. Default: now.", show_default=False)] = "",
    count: Annotated[int, Option(metavar="N", min=1, max=1000, help="How many.")] = 5,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Show when a schedule fires."""
    from hermes_agent.cli import connection, output

    with connection.Target(project, address).client(tools=False) as client:
        times = [time for each in client._triggers({}, name, after, count).schedules for time in each.next_times]
    output.print_json(times) if as_json else output.line("\n".join(times))


@schedules.command()
def trigger(
    name: Name,
    at: Annotated[str, Option(metavar="TIME", help="What the run takes for now. Its calls are real.")] = "",
    request_key: RequestKey = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Run a schedule now, as its own user, and follow the run."""
    from hermes_agent.cli import connection, run_follower

    with (target := connection.Target(project, address)).client() as client:
        raise Exit(run_follower.follow(client, target, client._trigger(name, at, {}, request_key), {}, as_json))
