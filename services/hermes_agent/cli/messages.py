"""Sends messages, and shows what became of them."""

from collections.abc import Callable

from hermes_agent.cli import FAILED, PAUSED, output
from hermes_agent.cli.context import CommandContext
from hermes_agent.client import Client, Message
from hermes_agent.client.events import LONGEST_TTL_SECONDS
from hermes_agent.config import values
from hermes_wire.errors import SetupError


def seconds(ttl: str | None) -> float | None:
    try:
        given = None if ttl is None else values.duration(ttl)
    except ValueError as error:
        raise SetupError(f"--ttl {error}.") from None
    if given is not None and not 0 < given <= LONGEST_TTL_SECONDS:
        raise SetupError("--ttl must be above 0, and at most ten years.")
    return given


def send(ctx: CommandContext, act: Callable[[Client], Message], *, wait: bool) -> int:
    """Publish or replay a message by `act`, show it or with `wait` its whole chain, and return the exit status."""
    with ctx.client(tools=wait) as client:
        sent = act(client)
        chain = client.get_events(sent.message_id, wait=True, publisher=sent.publisher, **ctx.who) if wait else [sent]
    show(chain, as_json=ctx.as_json, whole=True)
    if not (wait or ctx.address) and sent.state == "queued":
        command = ctx.command("events", "show", sent.message_id, "--publisher", sent.publisher, "--wait")
        hint = f"No mesh is running, so it stays queued until `{ctx.command('serve')}`, or `{command}`."
        output.line((hint, "dim"), console=output.err)
    return status(chain) if wait else 0


def status(chain: list[Message]) -> int:
    """The exit status for a chain of messages. It is no failure if nobody takes one that was emitted."""
    if any(each.state in ("dead", "expired") or (each.state == "unclaimed" and not each.hop_count) for each in chain):
        return FAILED
    return PAUSED if any(each.state == "processing" for each in chain) else 0


def show(found: list[Message], *, as_json: bool, whole: bool) -> None:
    if as_json:
        output.print_json(found)
    elif not found:
        output.line("No messages.")
    for each in () if as_json else found:
        link = "for" if each.state in ("queued", "expired") else "at" if each.state == "dead" else "by"
        by = f" {link} {output.brief(each.subscriber)}" if each.subscriber else ""
        head = f"{output.brief(each.message_id)}  {each.time.astimezone():%m-%d %H:%M:%S}  "
        kind, source = each.event_type or "(no type)", f"  from {output.brief(each.publisher)}"
        output.line((head, "dim"), (kind, "bold"), "  ", output.status(each.state), by, (source, "dim"))
        for label, text in _details(each) if whole else [("reason", each.reason)]:
            if text:
                output.line((f"  {label}: ", "dim"), output.brief(text, 500))
    if whole and found and not as_json:
        output.line((f"Trace {found[0].trace_id}", "dim"), console=output.err)


def _details(message: Message) -> list[tuple[str, str | None]]:
    return [
        ("payload", "not shown" if message.payload is None else output.brief_json(message.payload, 500)),
        ("scores", ", ".join(f"{name} {score:.2f}" for name, score in message.scores.items())),
        *(("passed", f"{each['subscriber']}: {each['reason']}") for each in message.passed),
        ("run", message.run_id),
        ("reason", message.reason),
    ]
