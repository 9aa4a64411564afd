"""`hermes runs`, `hermes sessions`, `hermes approvals` and `hermes outcomes`, and their arguments."""

from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from hermes_agent.cli.options import HERE, Address, Json, Owner, Project, Roles, User

runs = Typer(no_args_is_help=True, rich_markup_mode=None, help="Look at runs, and steer them.")
approvals = Typer(no_args_is_help=True, rich_markup_mode=None, help="Decide the calls that wait for a person.")
outcomes = Typer(no_args_is_help=True, rich_markup_mode=None, help="Rule on writes that may or may not have happened.")
sessions = Typer(no_args_is_help=True, rich_markup_mode=None, help="Tend conversations.")

Id = Annotated[str, Argument(metavar="ID")]


@runs.command("list")
def list_runs(
    user: Owner = None,
    roles: Roles = None,
    limit: Annotated[int, Option(metavar="N", min=1, max=100_000, help="At most this many.")] = 50,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """List runs, newest first."""
    from hermes_agent.cli import connection, run_history

    run_history.list_runs(connection.Target(project, address), {"user": user, "roles": roles}, limit, as_json=as_json)


def _about_a_run(name: str, summary: str) -> None:
    @runs.command(name, help=summary)
    def command(
        run_id: Id,
        user: Owner = None,
        roles: Roles = None,
        project: Project = HERE,
        address: Address = None,
        as_json: Json = False,
    ) -> None:
        from hermes_agent.cli import connection, run_control

        raise Exit(
            run_control.on_run(
                name, connection.Target(project, address), run_id, {"user": user, "roles": roles}, as_json
            )
        )


_about_a_run("show", "Show a run's steps, with their times and tokens.")
_about_a_run("export", "Print a run's whole log as JSON Lines.")
_about_a_run("wait", "Follow a run until it ends or pauses.")
_about_a_run("pause", "Pause a run, once any write under way has its outcome.")
_about_a_run("resume", "Go on with a run that was paused, or whose process died.")
_about_a_run("cancel", "End a run. It makes no further call.")
_about_a_run("retry", "Go on with a run that failed, timed out or was cancelled, from its last good step.")


@sessions.command()
def reset(
    session: Annotated[str, Argument(metavar="NAME")],
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Drop a session's calls and results from the prompt, and keep its tasks and answers."""
    from hermes_agent.cli import connection, output

    with connection.Target(project, address).client(tools=False) as client:
        count = client.reset_session(session, user=user, roles=roles)
    said = f"The model will see only the tasks and answers of {count:,} earlier run(s)."
    output.print_json({"runs": count}) if as_json else output.line(said)


@approvals.command("list")
def list_approvals(
    user: Owner = None, roles: Roles = None, project: Project = HERE, address: Address = None, as_json: Json = False
) -> None:
    """List the open approvals, oldest first."""
    from hermes_agent.cli import connection
    from hermes_agent.cli.approvals import list_approvals

    list_approvals(connection.Target(project, address), {"user": user, "roles": roles}, as_json=as_json)


@approvals.command()
def approve(
    approval_id: Id,
    arguments: Annotated[str | None, Option(metavar="JSON", help="Make the call with these instead.")] = None,
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Let a call be made, and follow its run."""
    from hermes_agent.cli import connection, run_control

    target = connection.Target(project, address)
    raise Exit(run_control.approve(target, approval_id, arguments, {"user": user, "roles": roles}, as_json))


@approvals.command()
def reject(
    approval_id: Id,
    reason: Annotated[str, Option(metavar="TEXT", help="What the model is told.", show_default=False)] = "",
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Refuse a call, and follow its run."""
    from hermes_agent.cli import connection, run_control

    raise Exit(
        run_control.reject(
            connection.Target(project, address), approval_id, reason, {"user": user, "roles": roles}, as_json
        )
    )


@outcomes.command("list")
def list_outcomes(
    include_resolved: Annotated[bool, Option("--all", help="Also those that have been resolved.")] = False,
    user: Owner = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """List the writes whose outcome is unknown, oldest first."""
    from hermes_agent.cli import connection
    from hermes_agent.cli.outcomes import list_outcomes

    target = connection.Target(project, address)
    list_outcomes(target, {"user": user, "roles": roles}, include_resolved=include_resolved, as_json=as_json)


@outcomes.command()
def resolve(
    outcome_id: Id,
    resolution: Annotated[Literal["happened", "not-happened"], Argument(metavar="happened|not-happened")],
    note: Annotated[str, Option(metavar="TEXT", help="How you know.", show_default=False)] = "",
    user: User = None,
    roles: Roles = None,
    project: Project = HERE,
    address: Address = None,
    as_json: Json = False,
) -> None:
    """Record whether a write took effect, once you have checked in the system that it went to."""
    from hermes_agent.cli import connection
    from hermes_agent.cli.outcomes import resolve

    target = connection.Target(project, address)
    resolve(target, outcome_id, resolution, note, {"user": user, "roles": roles}, as_json=as_json)
