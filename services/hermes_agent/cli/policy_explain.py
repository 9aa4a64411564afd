"""`hermes policy explain`."""

from hermes_agent.cli import FAILED, output
from hermes_agent.cli.context import CommandContext
from hermes_agent.cli.tasks import parse_context
from hermes_agent.client.tools import Explanation
from hermes_wire.redact import printable


def explain(ctx: CommandContext, tool: str, arguments: str, agent: str | None, context: str | None) -> int:
    given = parse_context(context)
    with ctx.client() as client:
        answer = client.explain_call(tool, arguments, context=given, agent=agent, **ctx.who)
    output.print_json(answer) if ctx.as_json else _show(answer)
    return 0 if answer.allowed else FAILED


def _show(answer: Explanation) -> None:
    verdict = ("allowed", "green") if answer.allowed else output.status(answer.status)
    output.line(verdict, printable(f" by {answer.rule}" + (f": {answer.reason}" if answer.reason else "")))
    passes = "lets the caller through; the arguments were not reached"
    if answer.arguments is not None:
        output.line(("arguments as judged: ", "dim"), output.brief_json(answer.arguments, 1000))
        passes = "passes"
    for rule in answer.rules:
        mark = ("✗ ", "red") if rule.refusal else ("✓ ", "green")
        said = rule.refusal or ("grants, and " if rule.grants else "") + passes
        output.line(mark, rule.rule, (printable(f" ({rule.location})"), "dim"), printable(f": {said}"))
