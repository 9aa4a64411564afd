"""`hermes store`, which works on the project's database itself and needs no service."""

from typer import Typer

from hermes_agent.cli.options import HERE, Json, Project

store = Typer(no_args_is_help=True, rich_markup_mode=None, help="Tend the database.")


@store.command()
def restored(project: Project = HERE, as_json: Json = False) -> None:
    """Keep a restored backup from repeating work. Run it once, before any service starts.

    It pauses unfinished runs, makes writes that were under way unknown, and makes queued messages dead.
    """
    import asyncio

    from hermes_agent.cli import connection, output
    from hermes_agent.decision.restoring import declare_restored

    target = connection.Target(project, None)
    name, done = asyncio.run(declare_restored(target.config))
    if as_json:
        return output.print_json(done)
    output.line(f"Nothing in {output.brief(name, 500)} goes on without a person now. Once the services are up:")
    for count, what, command in (
        (done.unknown_outcomes, "write(s) may or may not have happened", ("outcomes", "list")),
        (done.paused_runs, "run(s) are paused, to resume or cancel", ("runs", "list")),
        (done.dead_messages, "message(s) are dead, to replay or leave", ("events", "list", "--state", "dead")),
    ):
        output.line(f"  {count:,} {what}", (f": {target.command(*command)}" if count else "", "dim"))
    return None
