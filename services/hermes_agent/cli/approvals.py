"""Approvals as a person sees them. The arguments are shown whole, since that is what gets approved."""

from hermes_agent.cli import output
from hermes_agent.cli.connection import Target
from hermes_agent.client import Approval, Client, HermesError
from hermes_agent.client.requests import Who
from hermes_wire.redact import printable


def list_approvals(target: Target, who: Who, *, as_json: bool) -> None:
    with target.client(tools=False) as client:
        approvals = client.list_approvals(**who)
    if as_json:
        output.print_json(approvals)
    elif not approvals:
        output.line("No approval is open.")
    for approval in () if as_json else approvals:
        output.line((approval.approval_id, "bold"), f"  run {approval.run_id}")
        output.line(("  asked by ", "dim"), output.brief(approval.user), (" for: ", "dim"), output.brief(approval.task))
        show(approval)
        show_commands(approval, target)
        output.line()


def show(approval: Approval) -> None:
    output.line(("  call: ", "dim"), (output.brief(approval.tool), "cyan"), f" {output.exact_json(approval.arguments)}")
    who = f" It is for the role {' or '.join(approval.roles)} to decide." if approval.roles else ""
    until = f" It expires {approval.expire_time.astimezone():%Y-%m-%d %H:%M}." if approval.expire_time else ""
    output.line(("  why: ", "dim"), output.brief(approval.reason + who + until, 1000))


def show_commands(approval: Approval, target: Target) -> None:
    """What an approver types. Without the role, it would be refused."""
    who = target.as_holder(approval.roles)
    for verb in ("approve", "reject"):
        output.line((f"  to {verb}: ", "dim"), target.command("approvals", verb, approval.approval_id, *who))


def ask(client: Client, approval: Approval, who: Who) -> bool:
    """Whether it has been decided."""
    approval = client._with_arguments(approval, who)
    output.line(("Approval needed", "bold yellow"))
    show(approval)
    while True:
        try:
            match input("  [y]es, [n]o, [e]dit the arguments, or [l]ater? ").strip().lower():
                case "y" | "yes":
                    client.approve(approval.approval_id, wait=False, **who)
                case "n" | "no":
                    client.reject(approval.approval_id, input("  Reason, for the model: "), wait=False, **who)
                case "e" | "edit" if edited := input("  All the arguments, as JSON: ").strip():
                    client.approve(approval.approval_id, edited, wait=False, **who)
                case "l" | "later":
                    return False
                case _:
                    continue
        except EOFError:
            print()
            return False
        except HermesError as error:
            output.line(("  " + printable(str(error)), "red"))
            if error.code in ("INVALID_ARGUMENT", "PERMISSION_DENIED"):
                continue
            if error.code != "NOT_FOUND":
                raise
        return True
