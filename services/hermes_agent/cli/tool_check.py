"""`hermes tools check`: the report on one tool server."""

import os
from pathlib import Path

from hermes_agent import conformance
from hermes_agent.cli import FAILED, output
from hermes_agent.client import background
from hermes_agent.config import Config
from hermes_agent.host import roles
from hermes_wire import tls


def check(project: Path, address: str, name: str | None, call: tuple[str, str] | None, *, as_json: bool) -> int:
    config = Config(project)
    files = tls.from_environment() or config.tls
    given = os.environ.get("HERMES_TOOL_KEY", "").replace(",", " ").split()
    verdicts: list[conformance.Verdict] = []

    async def examine() -> None:
        probe = conformance.Probe(
            address,
            name=name,
            certificates=tls.Certificates(files) if files else None,
            keys_of=lambda server: given or roles.tool_keys(config, server),
            call=call,
        )
        async for verdict in conformance.run_checks(probe):
            unreachable = any((each.rule, each.status) == ("connection", "failed") for each in verdicts)
            verdicts.append(verdict)
            if not as_json and not unreachable:  # The later rules are all skipped, and would bury the cause.
                output.finding(verdict.rule, verdict.status, verdict.detail, verdict.advice)

    background.wait(examine())
    failed = any(verdict.status == "failed" for verdict in verdicts)
    if as_json:
        output.print_json({"ok": not failed, "rules": verdicts})
    return FAILED if failed else 0
