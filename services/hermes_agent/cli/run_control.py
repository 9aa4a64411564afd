"""The commands that act on a stored run. Each returns the exit status."""

from collections.abc import Callable

from hermes_agent.cli import output, run_history
from hermes_agent.cli.context import CommandContext
from hermes_agent.cli.run_follower import follow
from hermes_agent.client import Client, Run


def on_run(command: str, ctx: CommandContext, run_id: str) -> int:
    """Carry out `hermes runs COMMAND ID`."""
    match command:
        case "show":
            run_history.show_run(ctx, run_id)
        case "export":
            with ctx.client(tools=False) as client:
                for line in client.export_run(run_id, **ctx.who):
                    output.print_json_text(line)
        case "pause" | "cancel":
            _stop(ctx, command, run_id)
        case "resume" | "retry":
            return act_and_follow(ctx, lambda client: getattr(client, command)(run_id, wait=False, **ctx.who))
        case _:
            with ctx.client() as client:
                return follow(client, ctx, run_id)
    return 0


def act_and_follow(ctx: CommandContext, act: Callable[[Client], Run], done: str = "") -> int:
    """Set a run going, and follow it. `done` says what was done, for an approver who is not shown the run's steps."""
    with ctx.client() as client:
        run = act(client)
        if done and not ctx.as_json:
            output.line(done)
        return follow(client, ctx, run.run_id, after_seq=run.seq)


def _stop(ctx: CommandContext, command: str, run_id: str) -> None:
    """Pause or cancel a run, even if a tool file is broken."""
    with ctx.client(strict=False) as client:
        act, wanted = (client.pause, "paused") if command == "pause" else (client.cancel, "cancelled")
        run = act(run_id, **ctx.who)
    if ctx.as_json:
        output.print_json(run)
    else:
        later = "" if run.end_time or run.state == wanted else f" It will be {wanted} once its call has an outcome."
        output.line(f"Run {run.run_id}: ", output.run_state(run), f".{later}")
