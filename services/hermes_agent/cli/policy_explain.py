"""Shows a person what `hermes policy explain` has found."""

from hermes_agent.cli import output
from hermes_agent.client.tools import Explanation
from hermes_wire.redact import printable


def show(answer: Explanation) -> None:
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
