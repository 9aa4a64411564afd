"""`tool_policies`: every rule that matches a tool must pass, and under `default_policy: deny` one must grant."""

from collections.abc import Sequence
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from hermes_agent.config import Config, Rule
from hermes_agent.router.offers import Offer
from hermes_agent.router.selectors import Selector
from hermes_tools._proto.v1 import tool_pb2


@dataclass(frozen=True)
class Refusal:
    """`reason` is for the model, so it names nobody else."""

    rule: str
    reason: str


class CompiledRule:
    def __init__(self, index: int, rule: Rule) -> None:
        self.name = f"tool_policies[{index}]"
        self.settings = rule
        self._tools, self._excepted = Selector(rule.tools), Selector(rule.excepted)
        self._users = None if rule.allow_users is None else frozenset(rule.allow_users)

    def covers(self, offer: Offer) -> bool:
        return self._tools.matches(offer) and not self._excepted.matches(offer)

    def admits(self, caller: tool_pb2.CallContext) -> bool:
        return self._users is None or caller.user in self._users


class Policy:
    def __init__(self, config: Config) -> None:
        self._deny_by_default = config.default_policy == "deny"
        self._rules = [CompiledRule(index, rule) for index, rule in enumerate(config.tool_policies)]
        self._by_offer: WeakKeyDictionary[Offer, Sequence[CompiledRule]] = WeakKeyDictionary()

    def rules_for(self, offer: Offer) -> Sequence[CompiledRule]:
        """Found once for each tool, so a call's cost does not grow with the rules for other tools."""
        if (rules := self._by_offer.get(offer)) is None:
            rules = self._by_offer[offer] = [rule for rule in self._rules if rule.covers(offer)]
        return rules

    def bars(self, offer: Offer, caller: tool_pb2.CallContext) -> Refusal | None:
        """Why this caller may never call the tool, whatever the arguments."""
        rules = self.rules_for(offer)
        for rule in rules:
            if not rule.admits(caller):
                return Refusal(rule.name, f"User `{caller.user}` may not call `{offer.name}`.")
        if self._deny_by_default and not any(rule.settings.grants for rule in rules):
            return Refusal("default_policy", f"No rule grants `{offer.name}`, and the default policy is deny.")
        return None
