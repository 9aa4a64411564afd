"""Compiles each rule of `tool_policies` into a list of checks."""

import functools
import importlib
import pkgutil
from dataclasses import dataclass, replace

from hermes_agent.config import Config
from hermes_agent.config.sections import Rule
from hermes_agent.router.policy import checks
from hermes_agent.router.policy.checks import Check, Deny, Facts, RuleConfig, Verdict

_SELECTORS = {"tools", "excepted"}
_NOT_CHECKS = {*_SELECTORS, "check_formats"}


class Denial(Check):
    """Denies every call of a tool. It stands for a mistake in a rule, or for the lack of a grant."""

    keys = ()
    grants = False

    def __init__(self, rule: str, reason: str, *, needs_arguments: bool) -> None:
        self.rule, self._reason, self.needs_arguments = rule, reason, needs_arguments

    def evaluate(self, facts: Facts) -> Verdict:
        return Deny(self.rule, self._reason)


@dataclass(frozen=True)
class CompiledRule:
    name: str
    location: str
    settings: Rule
    checks: list[Check]
    only_grants: bool  # It has no key but `tools` and `except`.

    @property
    def grants(self) -> bool:
        """Whether it opens its tools under `default_policy: deny`. A rate limit on "*" must open nothing."""
        return self.only_grants or any(check.grants for check in self.checks)

    def denying(self, tool: str, mistake: str, *, needs_arguments: bool) -> "CompiledRule":
        """A copy for one tool, which a mistake in the rule closes. `mistake` reads on from the rule's name."""
        reason = f"`{tool}` is denied until an operator mends the policy: `{self.name}` {mistake}"
        return replace(self, checks=[Denial(self.name, reason, needs_arguments=needs_arguments), *self.checks])


def compile_rules(config: Config) -> list[CompiledRule]:
    """Raises ConfigError. A rule's checks are in the order of the fields of `Rule`."""
    rules = []
    for index, settings in enumerate(config.tool_policies):
        rule, keys = RuleConfig(f"tool_policies[{index}]", settings, config, index), settings.model_fields_set
        kinds = dict.fromkeys(kinds_by_key()[key] for key in Rule.model_fields if key in keys - _NOT_CHECKS)
        location = config.document.locate(("tool_policies", index))
        rules.append(CompiledRule(rule.name, location, settings, [kind(rule) for kind in kinds], keys <= _SELECTORS))
    return rules


@functools.cache
def kinds_by_key() -> dict[str, type[Check]]:
    """The kind of check that enforces each key of a rule. Kinds are found in `checks/`, so no list has to name them."""
    for module in pkgutil.iter_modules(checks.__path__):
        importlib.import_module(f"{checks.__name__}.{module.name}")
    return {key: kind for kind in Check.__subclasses__() for key in kind.keys}
