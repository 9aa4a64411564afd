"""Follows a run until it ends or pauses, and in a terminal asks about its approvals on the spot."""

import sys

from hermes_agent.cli import FAILED, PAUSED, approvals, outcomes, output
from hermes_agent.cli.connection import Target
from hermes_agent.cli.live_view import LiveView
from hermes_agent.client import Client, HermesError, Run
from hermes_agent.client.requests import Who


def follow(client: Client, target: Target, run_id: str, who: Who, as_json: bool, after_seq: int = 0) -> int:
    """Returns the exit status."""
    view, attended = LiveView(target), sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    while True:
        run = _watch(client, target, run_id, who, after_seq, None if as_json else view)
        after_seq = run.seq
        if not (attended and any(approvals.ask(client, each, who) for each in run.approvals if each.decidable)):
            break
    if as_json:
        output.print_json(run)
    else:
        view.end_line()
        outcomes.show_of_run(client, run, who, target)
        view.show(run)
    return 0 if run.state == "succeeded" else PAUSED if run.state == "paused" else FAILED


def _watch(client: Client, target: Target, run_id: str, who: Who, after_seq: int, view: LiveView | None) -> Run:
    try:
        for event in client.watch(run_id, after_seq=after_seq, **who):
            if isinstance(event, Run):
                return event
            if view:
                view.show(event)
    except (KeyboardInterrupt, HermesError) as error:
        if view:
            view.end_line()
        if isinstance(error, KeyboardInterrupt) or error.code == "UNAVAILABLE":
            stays = target.address or isinstance(error, HermesError)
            fate = (
                f"is kept. `{target.command('runs', 'resume', run_id)}` follows it again"
                if stays
                else f"is being cancelled. See `{target.command('runs', 'show', run_id)}`"
            )
            output.line(f"The run {fate}.", console=output.err)
        raise
    raise HermesError("The run's stream ended before the run did.", "UNAVAILABLE")
