"""`hermes schedules list`."""

from hermes_agent.cli import output
from hermes_agent.cli.connection import Target
from hermes_agent.client import events


def list_schedules(target: Target, *, as_json: bool) -> None:
    with target.client(tools=False) as client:
        found = [events.schedule(each) for each in client._triggers({}).schedules]
    if as_json:
        output.print_json(found)
    elif not found:
        output.line("No schedules. Add one under `schedules` in config.yaml.")
    for each in () if as_json else found:
        about = f"{each.cron} ({each.timezone}), {each.starts} as {each.user}"
        output.line((output.brief(each.name), "bold"), (f"  {output.brief(about)}", "dim"))
        for label, text in (("next", each.next_time), ("last run", each.last_run_id), ("note", each.note)):
            if text:
                output.line((f"  {label}: ", "dim"), output.brief(text, 500))
    if found and not (as_json or target.address):
        output.line(
            ("No mesh is running, so none of these will fire. Start `hermes serve`.", "dim"), console=output.err
        )
