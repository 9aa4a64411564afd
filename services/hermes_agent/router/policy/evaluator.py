"""Runs a tool's checks over the facts of a call. Every check must pass, and the first denial wins."""

from collections.abc import Iterable, Sequence

from hermes_agent.router.catalog.selectors import ToolIndex
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.approvals import missing_approval
from hermes_agent.router.policy.checks import ALLOW, Allow, Ask, Check, Deny, Facts, Verdict
from hermes_agent.router.policy.lint import Linter
from hermes_agent.router.policy.rules import CompiledRule, Denial
from hermes_agent.router.rate_limits.quota import Bucket, distinct
from hermes_wire.proto.v1.tool_pb2 import CallContext


class ToolPolicy:
    """The rules for one tool. A call must pass `check_caller`, and then `check_arguments`."""

    def __init__(self, tool: CompiledTool, rules: Sequence[CompiledRule], *, default_allows: bool) -> None:
        checks = [check for rule in rules for check in rule.checks]
        self._tool, self.rules = tool, rules
        self._caller_checks = [check for check in checks if not check.needs_arguments]
        self._argument_checks = [check for check in checks if check.needs_arguments]
        self.is_slow = any(check.is_slow for check in checks)
        self.asserts_formats = any(rule.settings.check_formats for rule in rules)
        self.granted_by = next((rule.name for rule in rules if rule.grants), "default_policy" if default_allows else "")
        if any(isinstance(check, Denial) for check in self._caller_checks):
            self.granted_by = ""
        elif not self.granted_by:
            reason = f"No rule grants `{tool.name}`, and the default policy is deny."
            self._caller_checks.append(Denial("default_policy", reason, needs_arguments=False))

    def check_caller(self, caller: CallContext) -> Deny | None:
        """Why this caller may not call the tool, whatever the arguments."""
        return first_denial(self._caller_checks, Facts(self._tool, caller)) if self._caller_checks else None

    def check_arguments(self, facts: Facts) -> Verdict:
        """Judges the exact arguments that the tool would receive. No approval is asked for a call that is denied."""
        asks: list[Ask] = []
        charges: list[Bucket] = []
        for check in self._argument_checks:
            if isinstance(verdict := _evaluate(check, facts), Deny):
                return verdict
            if isinstance(verdict, Ask):
                asks.append(verdict)
            else:
                charges += verdict.charges
        return missing_approval(asks, facts) or (Allow(distinct(charges)) if charges else ALLOW)


class Policy:
    """All rules, matched with one set of tools. They are linted as it is built, so no call precedes a finding."""

    def __init__(self, rules: Sequence[CompiledRule], tools: Sequence[CompiledTool], *, default_allows: bool) -> None:
        self.rules, self.tools, self.default_allows = rules, frozenset(tools), default_allows
        linter = Linter(rules, ToolIndex(tools if rules else ()), default_allows=default_allows)
        self.findings, self.warnings, self._rules_by_tool = linter.findings, linter.warnings, linter.rules_by_tool
        self._by_tool: dict[CompiledTool, ToolPolicy] = {}

    def for_tool(self, tool: CompiledTool) -> ToolPolicy:
        """Built once, so a call's cost does not grow with other tools' rules. A tool outside the set is denied."""
        if (found := self._by_tool.get(tool)) is None:
            rules, default_allows = self._rules_by_tool.get(tool, []), self.default_allows and tool in self.tools
            found = self._by_tool[tool] = ToolPolicy(tool, rules, default_allows=default_allows)
        return found


def first_denial(checks: Iterable[Check], facts: Facts) -> Deny | None:
    for check in checks:
        if isinstance(verdict := _evaluate(check, facts), Deny):
            return verdict
    return None


def _evaluate(check: Check, facts: Facts) -> Verdict:
    try:
        verdict = check.evaluate(facts)
        if not (verdict is ALLOW or check.needs_arguments or isinstance(verdict, Deny)):
            raise TypeError("Only a check on the arguments may ask or charge.")
    except Exception as error:
        return Deny(check.rule, f"Policy denies this call: a check failed with {type(error).__name__}.")
    return verdict
