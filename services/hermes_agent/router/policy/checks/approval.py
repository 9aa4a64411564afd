"""`require_approval`: a person must approve every call, or those that meet the condition in `if`."""

import contextlib

from hermes_agent.router.policy.checks import ALLOW, Ask, Check, Facts, LintCatalog, Mistakes, RuleConfig, Verdict
from hermes_agent.router.policy.verdicts import needed_approval


class ApprovalCheck(Check):
    keys = ("require_approval",)
    grants = False

    def __init__(self, rule: RuleConfig) -> None:
        super().__init__(rule)
        self._settings, self._condition = rule.settings.require_approval, None
        if self._settings and self._settings.condition:
            from hermes_agent.router.policy.cel.expression import Expression  # The CEL library is slow to import.

            self._condition = Expression(self._settings.condition, rule, "require_approval", "if")
            self.needs = self._condition.needs

    def evaluate(self, facts: Facts) -> Verdict:
        if not (settings := self._settings):  # The rule has `require_approval: false`.
            return ALLOW
        with contextlib.suppress(Exception):  # A condition that cannot be judged asks for approval.
            if self._condition and not self._condition.holds(facts):
                return ALLOW
        reason = f"Policy asks for it where `{self._condition.source}`." if self._condition else "Policy asks for it."
        return Ask(self.rule, needed_approval(reason, settings))

    def lint(self, catalog: LintCatalog) -> Mistakes:
        return self._condition.lint(catalog) if self._condition else ()
