"""Unknown outcomes as a person sees them. The arguments are shown whole, since that is what must be looked up."""

from hermes_agent.cli import output
from hermes_agent.cli.connection import Target
from hermes_agent.client import Client, Run, UnknownOutcome
from hermes_agent.client.requests import Who
from hermes_agent.mesh.resolutions import Resolution


def list_outcomes(target: Target, who: Who, *, include_resolved: bool, as_json: bool) -> None:
    with target.client(tools=False) as client:
        outcomes = client.list_outcomes(include_resolved=include_resolved, **who)
    if as_json:
        output.print_json(outcomes)
    elif not outcomes:
        output.line("No unknown outcome is open.")
    for outcome in () if as_json else outcomes:
        output.line((outcome.outcome_id, "bold"), f"  run {outcome.run_id}" if outcome.run_id else "  a direct call")
        output.line(
            ("  sent for ", "dim"), output.brief(outcome.user), f" at {outcome.time.astimezone():%Y-%m-%d %H:%M:%S}"
        )
        _show(outcome, target)
        output.line()


def resolve(target: Target, outcome_id: str, resolution: Resolution, note: str, who: Who, *, as_json: bool) -> None:
    with target.client(tools=False) as client:
        outcome = client.resolve_outcome(outcome_id, resolution, note, **who)
        if as_json:
            return output.print_json(outcome)
        waiting = [each for each in client.list_approvals(**who) if outcome_id in each.outcome_ids]
    output.line("The call of ", (output.brief(outcome.tool), "cyan"), f" is recorded as {resolution}.")
    if waiting:
        count = f"{len(waiting):,} call(s) that could repeat it still wait for a decision: "
        output.line(count, target.command("approvals", "list"))
    return None


def show_of_run(client: Client, run: Run, who: Who, target: Target) -> None:
    if "outcome_unknown" in run.problems:
        for outcome in client.list_outcomes(run_id=run.run_id, include_resolved=True, **who):
            output.line(("Resolved outcome", "bold") if outcome.resolution else ("Unknown outcome", "bold yellow"))
            _show(outcome, target)


def _show(outcome: UnknownOutcome, target: Target) -> None:
    output.line(("  call: ", "dim"), (output.brief(outcome.tool), "cyan"), f" {output.exact_json(outcome.arguments)}")
    output.line(("  why: ", "dim"), output.brief(outcome.reason, 1000))
    if outcome.resolution:
        note = f": {output.brief(outcome.note, 2000)}" if outcome.note else ""
        output.line(
            ("  resolved: ", "dim"), f"{outcome.resolution}, by {output.brief(outcome.resolved_by or '')}{note}"
        )
        return
    if outcome.roles:
        output.line(("  who resolves: ", "dim"), output.brief(f"the role {' or '.join(outcome.roles)}"))
    for label, resolution in (("if it happened", "happened"), ("if it did not", "not-happened")):
        command = target.command(
            "outcomes", "resolve", outcome.outcome_id, resolution, *target.as_holder(outcome.roles)
        )
        output.line((f"  {label}: ", "dim"), command)
