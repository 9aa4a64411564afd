"""`allow_networks`: the addresses that calls may come from."""

from ipaddress import ip_address

from hermes_agent.router.policy.checks import ALLOW, Check, Deny, RuleConfig, Verdict
from hermes_agent.router.policy.facts import Facts


class NetworkCheck(Check):
    keys = ("allow_networks",)
    grants = False
    needs_arguments = False

    def __init__(self, rule: RuleConfig) -> None:
        super().__init__(rule)
        self._networks = rule.settings.allow_networks or ()

    def evaluate(self, facts: Facts) -> Verdict:
        if (address := facts.caller.address) and any(ip_address(address) in each for each in self._networks):
            return ALLOW
        return Deny(self.rule, f"`{facts.tool.name}` may not be called from {address or 'an unknown address'}.")
