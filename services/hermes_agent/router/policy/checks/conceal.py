"""`conceal`: lets every call pass. The permit carries the rule's paths to the executor, which applies them."""

from hermes_agent.router.policy.checks import ALLOW, Check, Facts, Verdict


class ConcealCheck(Check):
    keys = ("conceal",)
    grants = False

    def evaluate(self, facts: Facts) -> Verdict:
        return ALLOW
