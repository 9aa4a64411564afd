"""`tool_policies`: every rule that matches a tool must pass, and under `default_policy: deny` one must grant."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Self

from hermes_agent.config import Config
from hermes_agent.config.document import Place, Tree
from hermes_agent.router.catalog.selectors import Selector, ToolIndex
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy import lint
from hermes_agent.router.policy.cel.lint import Tolerated
from hermes_agent.router.policy.checks.constraint import ArgumentConstraint
from hermes_agent.router.policy.values import Violation
from hermes_wire.proto.v1 import tool_pb2

if TYPE_CHECKING:
    from hermes_agent.router.policy.cel.expression import Condition


@dataclass(frozen=True)
class Refusal:
    """`reason` is for the model, so it names nobody else."""

    rule: str
    reason: str


def _condition(source: str | None, config: Config, place: Place) -> "Condition | None":
    if source is None:
        return None
    from hermes_agent.router.policy.cel import expression  # a large library, and often not needed

    try:
        return expression.Condition(source)
    except ValueError as error:
        raise config.document.error(place, f"{error}.") from None


def _agent_names(tree: Tree) -> frozenset[str]:
    """`Config.agents` would resolve the agents' variables, which a router need not have."""
    agents = tree.get("agents") if isinstance(tree, dict) else None
    return frozenset(agents if agents and isinstance(agents, dict) else ["default"])


class CompiledRule:
    def __init__(self, config: Config, index: int) -> None:
        """Raises ConfigError."""
        place = ("tool_policies", index)
        self.settings = rule = config.tool_policies[index]
        self.name, self.location = f"tool_policies[{index}]", config.document.locate(place)
        self._tools, self._excepted = Selector(rule.tools), Selector(rule.excepted)
        self.only_grants = rule.model_fields_set <= {"tools", "excepted"}
        self.agents = _agent_names(config.document.tree)
        self.name_slip = self.argument_slip = ""
        self.scope = repr((sorted(rule.tools), sorted(rule.excepted)))
        self._for_anyone = rule.allow_users is None and rule.allow_roles is None
        self._users, self._roles = frozenset(rule.allow_users or ()), frozenset(rule.allow_roles or ())
        self.constraints = [
            ArgumentConstraint(path, settings, config, (*place, "arguments", path))
            for path, settings in rule.arguments.items()
        ]
        self.condition = _condition(rule.when, config, (*place, "when"))
        approval = rule.require_approval
        self.approval_condition = _condition(
            approval.condition if approval else None, config, (*place, "require_approval", "if")
        )

    def covers(self, tool: CompiledTool) -> bool:
        return self._tools.matches(tool) and not self._excepted.matches(tool)

    def barring(self, mistake: str) -> Self:
        """The rule for a tool that a misspelt pattern plausibly meant. `slip` reads on from the rule's name."""
        rule = copy.copy(self)
        rule.name_slip = mistake
        return rule

    def fitted(self, mistake: str, when: Tolerated, approval: Tolerated) -> Self:
        """The rule for a tool that it matches, given what that tool's schema says of the arguments."""
        rule = copy.copy(self)
        rule.argument_slip = mistake
        rule.condition = self.condition and self.condition.tolerating(when)
        rule.approval_condition = self.approval_condition and self.approval_condition.tolerating(approval)
        return rule

    def bars(self, tool: CompiledTool, caller: tool_pb2.CallContext) -> Refusal | None:
        if self.name_slip:
            return self._until_mended(tool, self.name_slip)
        if not (self._for_anyone or caller.user in self._users or not self._roles.isdisjoint(caller.roles)):
            return Refusal(self.name, f"User `{caller.user}` may not call `{tool.name}`.")
        networks = self.settings.allow_networks
        if networks is not None and not (caller.address and any(ip_address(caller.address) in n for n in networks)):
            return Refusal(self.name, f"`{tool.name}` may not be called from {caller.address or 'an unknown address'}.")
        return None

    def objects(self, tool: CompiledTool, arguments: dict[str, Any], caller: tool_pb2.CallContext) -> Refusal | None:
        """A check that fails in any way denies."""
        if self.argument_slip:
            return self._until_mended(tool, self.argument_slip)
        subject = ""
        try:
            for constraint in self.constraints:
                constraint(arguments, tool.schema.names)
            if self.condition:
                subject = f"the condition `{self.condition.source[:500]}` "
                self.condition(tool.name, arguments, tool.schema.names, caller)
        except Violation as violation:
            return Refusal(self.name, f"Policy denies this call: {subject}{violation}.")
        except Exception as error:
            return Refusal(self.name, f"Policy denies this call: a check failed with {type(error).__name__}.")
        return None

    def _until_mended(self, tool: CompiledTool, mistake: str) -> Refusal:
        return Refusal(
            self.name, f"`{tool.name}` is denied until an operator mends the policy: `{self.name}` {mistake}"
        )


@dataclass(frozen=True)
class Matching:
    """The rules for one tool. `slow` ones read the disk or parse SQL."""

    rules: Sequence[CompiledRule]
    granted_by: str | None
    formats: bool
    slow: bool


def compile_rules(config: Config) -> list[CompiledRule]:
    """Raises ConfigError."""
    return [CompiledRule(config, index) for index in range(len(config.tool_policies))]


class Policy:
    """Rules as they apply to one set of tools. Its slips are found as it is made, so no call precedes them."""

    def __init__(self, rules: Sequence[CompiledRule], tools: Sequence[CompiledTool], *, default_allows: bool) -> None:
        self.rules, self.tools, self.default_allows = rules, frozenset(tools), default_allows
        report = lint.Report(rules, ToolIndex(tools if rules else ()), default_allows=default_allows)
        self.findings, self.warnings, self._applying = report.findings, report.warnings, report.applying
        self._default = "default_policy" if default_allows else None
        self._by_tool: dict[CompiledTool, Matching] = {}

    def matching(self, tool: CompiledTool) -> Matching:
        """Found once for each tool, so a call's cost does not grow with the rules for other tools."""
        if (found := self._by_tool.get(tool)) is None:
            if tool in self.tools:
                rules = self._applying.get(tool, [])
            else:  # A tool that the policy was not made for still meets every rule that matches it.
                rules = [rule for rule in self.rules if rule.covers(tool)]
            granting = (rule.name for rule in rules if rule.settings.grants)
            found = self._by_tool[tool] = Matching(
                rules=rules,
                granted_by=None if any(rule.name_slip for rule in rules) else next(granting, self._default),
                formats=any(rule.settings.check_formats for rule in rules),
                slow=any(constraint.slow for rule in rules for constraint in rule.constraints),
            )
        return found

    def bars(self, tool: CompiledTool, caller: tool_pb2.CallContext) -> Refusal | None:
        """Why this caller may never call the tool, whatever the arguments."""
        matching = self.matching(tool)
        for rule in matching.rules:
            if refusal := rule.bars(tool, caller):
                return refusal
        if matching.granted_by is None:
            return Refusal("default_policy", f"No rule grants `{tool.name}`, and the default policy is deny.")
        return None

    def objects(self, tool: CompiledTool, arguments: dict[str, Any], caller: tool_pb2.CallContext) -> Refusal | None:
        """Why these arguments, exactly as the tool would receive them, are not allowed."""
        return next(filter(None, (rule.objects(tool, arguments, caller) for rule in self.matching(tool).rules)), None)
