"""`allow_users`, `allow_roles` and `allow_networks`: who may call, and from where."""

from ipaddress import ip_address

from hermes_agent.router.policy.checks import ALLOW, Check, Deny, Facts, RuleConfig, Verdict


class CallerCheck(Check):
    keys = ("allow_users", "allow_roles", "allow_networks")
    needs_arguments = False

    def __init__(self, rule: RuleConfig) -> None:
        super().__init__(rule)
        users, roles = rule.settings.allow_users, rule.settings.allow_roles
        self._networks = rule.settings.allow_networks
        self._names_callers = users is not None or roles is not None
        self.grants = self._names_callers  # A list of networks alone only restricts.
        self._users, self._roles = frozenset(users or ()), frozenset(roles or ())

    def evaluate(self, facts: Facts) -> Verdict:
        caller, tool = facts.caller, facts.tool.name
        if self._names_callers and caller.user not in self._users and self._roles.isdisjoint(caller.roles):
            return Deny(self.rule, f"User `{caller.user}` may not call `{tool}`.")
        if self._networks is None or (caller.address and any(ip_address(caller.address) in n for n in self._networks)):
            return ALLOW
        return Deny(self.rule, f"`{tool}` may not be called from {caller.address or 'an unknown address'}.")
