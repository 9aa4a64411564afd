"""`hermes run`."""

import contextlib
import secrets
import sys
from collections.abc import Iterator
from typing import Any

from hermes_agent.cli import PAUSED, output
from hermes_agent.cli.connection import Target
from hermes_agent.cli.run_follower import follow
from hermes_agent.client import Client
from hermes_agent.client.requests import RunOptions, Who, only_who
from hermes_wire import jsontext, limits
from hermes_wire.errors import SetupError


def options(agent: str | None, who: Who, session: str | None, context: str | None, key: str | None) -> RunOptions:
    given = RunOptions(agent=agent, session=session, context=parse_context(context), request_key=key)
    return given | RunOptions(user=who.get("user"), roles=who.get("roles"))


def parse_context(text: str | None) -> dict[str, Any] | None:
    return None if text is None else parse_object("--context", text)


def parse_object(what: str, text: str) -> dict[str, Any]:
    try:
        return jsontext.parse_object(text)
    except ValueError as error:
        raise SetupError(f"{what} is {error}.") from None


def run(target: Target, text: str | None, options: RunOptions, *, detach: bool, as_json: bool) -> int:
    if detach and not target.address:
        raise SetupError("--detach needs a mesh that outlives this command. Start `hermes serve`, or give --address.")
    if text is None and (detach or options.get("request_key")):
        raise SetupError("--detach and --request-key need a task.")
    if not (target.address or options.get("team")) and (
        agent := target.config.agents.get(options.get("agent") or "default")
    ):
        target.config.model(agent.model)  # say that there is none before anything starts
    with target.client() as client:
        if text is None:
            return _converse(client, target, options, as_json)
        run = client.start(text, **options)
        if not detach:
            return follow(client, target, run.run_id, only_who(options), as_json)
        output.print_json(run) if as_json else output.line(run.run_id)
        return 0


def _converse(client: Client, target: Target, options: RunOptions, as_json: bool) -> int:
    session = options["session"] = options.get("session") or f"chat-{secrets.token_hex(4)}"
    if sys.stdin.isatty():
        output.line(
            (f"Ctrl-D ends this conversation, and --session {output.brief(session)} continues it.", "dim"),
            console=output.err,
        )
    statuses = []
    for task in _tasks(as_json):
        statuses.append(follow(client, target, client.start(task, **options).run_id, only_who(options), as_json))
        if statuses[-1] == PAUSED:  # the session cannot go on past it
            break
    if not statuses and not sys.stdin.isatty():
        raise SetupError('There is no task. Give one: hermes run "What time is it?"')
    return max(statuses, default=0)


def _tasks(as_json: bool) -> Iterator[str]:
    interactive = sys.stdin.isatty() and sys.stdout.isatty() and not as_json
    if interactive:
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401 - gives input() line editing
    with contextlib.suppress(EOFError):
        while True:
            if task := (input("\n> ") if interactive else _piped_line()).removeprefix("\ufeff").strip():
                yield task
    if interactive:
        print()  # Ctrl-D leaves the cursor after the prompt


def _piped_line() -> str:
    """As input() reads it, but never more than a task can hold."""
    sys.stdout.flush()
    if not (line := sys.stdin.readline(limits.TASK_BYTES + 3)):  # with a byte order mark and its line end
        raise EOFError
    if len(line) == limits.TASK_BYTES + 3 and not line.endswith("\n"):
        raise SetupError(f"A line of the input is over a task's limit of {limits.TASK_BYTES // limits.MIB} MiB.")
    return line
