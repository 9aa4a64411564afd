"""The commands that act on a stored run. Each returns the exit status."""

from collections.abc import Callable

from hermes_agent.cli import output, run_history
from hermes_agent.cli.connection import Target
from hermes_agent.cli.run_follower import follow
from hermes_agent.client import Client, Run
from hermes_agent.client.requests import Who


def on_run(command: str, target: Target, run_id: str, who: Who, as_json: bool) -> int:
    match command:
        case "show":
            run_history.show_run(target, run_id, who, as_json=as_json)
        case "export":
            with target.client(tools=False) as client:
                for line in client._export(run_id, who):
                    output.print_json_text(line)
        case "pause":
            _stop(target, as_json, "paused", lambda client: client.pause(run_id, **who))
        case "cancel":
            _stop(target, as_json, "cancelled", lambda client: client.cancel(run_id, **who))
        case "resume":
            return _go_on(target, who, as_json, lambda client: client.resume(run_id, wait=False, **who))
        case "retry":
            return _go_on(target, who, as_json, lambda client: client.retry(run_id, wait=False, **who))
        case _:
            with target.client() as client:
                return follow(client, target, run_id, who, as_json)
    return 0


def approve(target: Target, approval_id: str, arguments: str | None, who: Who, as_json: bool) -> int:
    return _go_on(
        target, who, as_json, lambda client: client.approve(approval_id, arguments, wait=False, **who), "Approved."
    )


def reject(target: Target, approval_id: str, reason: str, who: Who, as_json: bool) -> int:
    return _go_on(
        target,
        who,
        as_json,
        lambda client: client.reject(approval_id, reason, wait=False, **who),
        "Rejected. The call is not made.",
    )


def _go_on(target: Target, who: Who, as_json: bool, act: Callable[[Client], Run], done: str = "") -> int:
    """An approver is not shown the run's steps, so `done` says what they did."""
    with target.client() as client:
        run = act(client)
        if done and not as_json:
            output.line(done)
        return follow(client, target, run.run_id, who, as_json, after_seq=run.seq)


def _stop(target: Target, as_json: bool, wanted: str, act: Callable[[Client], Run]) -> None:
    """A broken tool file must not keep a run from being stopped."""
    with target.client(strict=False) as client:
        run = act(client)
    if as_json:
        output.print_json(run)
    else:
        later = "" if run.end_time or run.state == wanted else f" It will be {wanted} once its call has an outcome."
        output.line(f"Run {run.run_id}: ", output.run_state(run), f".{later}")
