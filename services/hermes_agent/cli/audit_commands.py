"""`hermes audit`."""

from typing import TYPE_CHECKING, Annotated

from typer import BadParameter, Option

from hermes_agent.cli.groups import group, mesh_command
from hermes_agent.cli.options import Owner

if TYPE_CHECKING:
    from hermes_agent.cli.context import CommandContext

audit = group("audit", "See who did what.")


def _given(value: str | None) -> str | None:
    """Refuse an empty filter, or a shell variable that is not set would give more than was asked for."""
    if value == "":
        raise BadParameter("it is empty. Give a value, or leave the option out.")
    return value


def _filter(metavar: str, about: str) -> object:
    return Option(metavar=metavar, help=about, callback=_given)


@mesh_command(audit, "list", user=Owner)
def list_records(
    ctx: "CommandContext",
    tool: Annotated[str | None, _filter("NAME", "Only calls of this tool.")] = None,
    status: Annotated[str | None, _filter("WORD", "Only calls that ended so, such as error or denied.")] = None,
    rule: Annotated[str | None, _filter("NAME", "Only calls that this rule decided, held or warned of.")] = None,
    run_id: Annotated[str | None, _filter("ID", "Only this run's own calls.")] = None,
    since: Annotated[str | None, _filter("WHEN", "From then on: a duration such as 7d, a date or a time.")] = None,
    until: Annotated[str | None, _filter("WHEN", "Up to then, in the same forms.")] = None,
    limit: Annotated[
        int | None, Option(metavar="N", min=1, help="At most this many. Default: 50, or all with --json and --csv.")
    ] = None,
    as_csv: Annotated[bool, Option("--csv", help="Print CSV for a spreadsheet.")] = False,
) -> None:
    """List the calls that were made or refused, newest first."""
    from hermes_agent.cli import audit_list

    if as_csv and ctx.as_json:
        raise BadParameter("--csv and --json exclude each other.")
    filters = {"tool": tool, "status": status, "rule": rule, "run_id": run_id, "since": since, "until": until}
    audit_list.show(ctx, filters, limit, as_csv=as_csv)
