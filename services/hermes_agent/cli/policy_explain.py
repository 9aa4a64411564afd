"""`hermes policy explain`."""

from hermes_agent.cli import FAILED, output
from hermes_agent.cli.connection import Target
from hermes_agent.cli.tasks import parse_context
from hermes_agent.client.requests import Who
from hermes_agent.mesh.proto.v1.decision_pb2 import Explanation
from hermes_wire import jsontext, outcomes
from hermes_wire.redact import printable


def explain(
    target: Target, tool: str, arguments: str, agent: str | None, who: Who, context: str | None, as_json: bool
) -> int:
    given = parse_context(context)
    with target.client() as client:
        answer = client._explain(tool, arguments, agent, who, given)
    status = outcomes.STATUS_NAMES[answer.status]
    if as_json:
        output.print_json(_as_json(answer, status))
    else:
        _show(answer, status)
    return 0 if status == "ok" else FAILED


def _as_json(answer: Explanation, status: str) -> dict[str, object]:
    return {
        "allowed": status == "ok",
        "status": status,
        "rule": answer.rule,
        "reason": answer.reason or None,
        "arguments": jsontext.parse(answer.arguments_json or "null"),
        "rules": [
            {"rule": each.rule, "location": each.location, "grants": each.grants, "refusal": each.refusal or None}
            for each in answer.rules
        ],
    }


def _show(answer: Explanation, status: str) -> None:
    verdict = ("allowed", "green") if status == "ok" else output.status(status)
    output.line(verdict, printable(f" by {answer.rule}" + (f": {answer.reason}" if answer.reason else "")))
    if answer.arguments_json:
        output.line(("arguments as judged: ", "dim"), output.brief_json(jsontext.parse(answer.arguments_json), 1000))
    passes = "passes" if answer.arguments_json else "lets the caller through; the arguments were not reached"
    for rule in answer.rules:
        mark = ("✗ ", "red") if rule.refusal else ("✓ ", "green")
        said = rule.refusal or ("grants, and " if rule.grants else "") + passes
        output.line(mark, rule.rule, (printable(f" ({rule.location})"), "dim"), printable(f": {said}"))
