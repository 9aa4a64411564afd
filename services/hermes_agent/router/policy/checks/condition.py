"""`when`: a CEL expression over the whole call. Anything but true denies."""

from hermes_agent.router.policy.checks import ALLOW, Check, Deny, Facts, LintCatalog, Mistakes, RuleConfig, Verdict
from hermes_agent.router.policy.values import Violation


class ConditionCheck(Check):
    keys = ("when",)
    grants = False

    def __init__(self, rule: RuleConfig) -> None:
        from hermes_agent.router.policy.cel.expression import Expression  # The CEL library is slow to import.

        super().__init__(rule)
        self._condition = Expression(rule.settings.when or "", rule, "when")

    def evaluate(self, facts: Facts) -> Verdict:
        try:
            if self._condition.holds(facts):
                return ALLOW
            problem = "is not met"
        except Violation as violation:
            problem = str(violation)
        return Deny(self.rule, f"Policy denies this call: the condition `{self._condition.source}` {problem}.")

    def lint(self, catalog: LintCatalog) -> Mistakes:
        return self._condition.lint(catalog)
