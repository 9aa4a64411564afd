"""`allow_users` and `allow_roles`: who may call. Being in either list is enough."""

from hermes_agent.router.policy.checks import ALLOW, Check, Deny, RuleConfig, Verdict
from hermes_agent.router.policy.facts import Facts


class CallerCheck(Check):
    keys = ("allow_users", "allow_roles")
    grants = True
    needs_arguments = False

    def __init__(self, rule: RuleConfig) -> None:
        super().__init__(rule)
        self._users, self._roles = set(rule.settings.allow_users or ()), set(rule.settings.allow_roles or ())

    def evaluate(self, facts: Facts) -> Verdict:
        if facts.caller.user in self._users or not self._roles.isdisjoint(facts.caller.roles):
            return ALLOW
        return Deny(self.rule, f"User `{facts.caller.user}` may not call `{facts.tool.name}`.")
