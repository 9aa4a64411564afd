"""Finds the rules that cannot be doing what their author meant, and the tools that are denied for that."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from hermes_agent.router.catalog.selectors import ToolIndex, is_glob
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel import lint
from hermes_agent.router.policy.cel.lint import ConditionCheck, Mistake, Tolerated
from hermes_agent.router.policy.spelling import Guess, Spelling, dotted
from hermes_wire.proto.v1.tool_pb2 import EFFECT_READ

if TYPE_CHECKING:
    from hermes_agent.router.policy.cel.expression import Condition
    from hermes_agent.router.policy.rules import CompiledRule

_Found = defaultdict[Mistake, list[CompiledTool]]


class Report:
    """`applying` has each tool's rules in order, fitted to it: those that match it, and those that plausibly meant it.

    `findings` are mistakes. `warnings` are about rules that are sound, but that leave some tool of no use.
    """

    def __init__(self, rules: Sequence["CompiledRule"], index: ToolIndex, *, default_allows: bool) -> None:
        self.applying: defaultdict[CompiledTool, list[CompiledRule]] = defaultdict(list)
        self.findings: list[str] = []
        self.warnings: list[str] = []
        self._index = index
        self._names = Spelling(index.named)
        self._labels: defaultdict[str, list[str]] = defaultdict(list)
        for label in index.labelled:
            self._labels[label.partition(":")[2]].append(label)
        self._label_names = Spelling(self._labels)
        patterns = {pattern for rule in rules for pattern in (*rule.settings.tools, *rule.settings.excepted)}
        self._matched = {pattern: index.matching(pattern) for pattern in patterns}
        self._in_use = {dotted(pattern) for pattern, tools in self._matched.items() if tools}
        self._doubted_grants: defaultdict[CompiledTool, dict[str, str]] = defaultdict(dict)
        for rule in rules:
            self._check(rule)
        if not default_allows:
            self._deny_doubted_grants()

    def _check(self, rule: "CompiledRule") -> None:
        named, excepted = self._tools(rule.settings.tools), self._tools(rule.settings.excepted)
        covered = [tool for tool in named if tool not in excepted]
        denials: dict[CompiledTool, str] = {}
        for pattern in self._idle(rule.settings.tools):
            meant = [tool for tool in self._meant(pattern) if tool not in named and tool not in excepted]
            denials |= self._misnamed(rule, f"names `{pattern}`, which matches no tool", meant)
        for tool, text in () if rule.only_grants else denials.items():
            self.applying[tool].append(rule.barring(text))
        for pattern in self._idle(rule.settings.excepted):
            meant = [tool for tool in self._meant(pattern) if tool in named and tool not in excepted]
            for tool, text in self._misnamed(
                rule, f"has `{pattern}` in `except`, which matches no tool", meant
            ).items():
                self._doubted_grants[tool][rule.name] = text
        if covered:
            self._fit(rule, covered)
        elif named:
            self._find(rule, "matches no tool, because `except` takes them all out.")

    def _misnamed(self, rule: "CompiledRule", what: str, meant: Sequence[CompiledTool]) -> dict[CompiledTool, str]:
        """Notes the finding. Each tool's own text names no other, since its caller may not know of the others."""
        mistake = Mistake(f"{what}, and may mean {{tools}}" if meant else what, "Correct it, or remove it.")
        self._find(rule, mistake.text(meant))
        return {tool: mistake.text([tool]) for tool in meant}

    def _deny_doubted_grants(self) -> None:
        """A slip in `except` widens its rule. That opens a tool only if the rule grants it, and no sound one does."""
        for tool, doubted in self._doubted_grants.items():
            rules = self.applying[tool]
            granting = [rule for rule in rules if rule.settings.grants]
            if granting and all(rule.name in doubted for rule in granting):
                rules[rules.index(granting[0])] = granting[0].barring(doubted[granting[0].name])

    def _fit(self, rule: "CompiledRule", covered: Sequence[CompiledTool]) -> None:
        found: _Found = defaultdict(list)
        self._check_constraints(rule, covered, found)
        when = self._check_condition(rule, rule.condition, covered, found)
        approval = self._check_condition(rule, rule.approval_condition, covered, found)
        for mistake, tools in found.items():
            self._find(rule, mistake.text(tools))
        denials = {tool: mistake.text([tool]) for mistake, tools in reversed(found.items()) for tool in tools}
        fitted = functools.cache(rule.fitted)  # Tools that are alike share one copy of the rule.
        for tool in covered:
            self.applying[tool].append(fitted(denials.get(tool, ""), when.get(tool, ()), approval.get(tool, ())))

    def _check_constraints(self, rule: "CompiledRule", covered: Sequence[CompiledTool], found: _Found) -> None:
        for constraint in rule.constraints:
            reached = {tool: lint.constrained(constraint.path, tool) for tool in covered}
            for mistake, tool in lint.in_constraint(constraint, reached):
                found[mistake].append(tool)
            lacking = [tool for tool, shape in reached.items() if shape.listed is False]
            if not constraint.optional and 0 < len(lacking) < len(covered):
                what = f"needs the argument `{constraint.path}`, which {{tools}} does not have"
                text = Mistake(what, "Make it `optional`, or narrow the rule.").text(lacking)
                self.warnings.append(f"{rule.location}: `{rule.name}` {text}")

    def _check_condition(
        self, rule: "CompiledRule", condition: "Condition | None", covered: Sequence[CompiledTool], found: _Found
    ) -> dict[CompiledTool, Tolerated]:
        if condition is None:
            return {}
        unknown = {name for name in condition.usage.tool_names if name not in self._index.named}
        for name in sorted(unknown | {each for each in condition.usage.tool_globs if not self._index.matching(each)}):
            if meant := sorted(set(self._meant(name)).intersection(covered), key=lambda tool: tool.name):
                what = f"compares `tool` with `{name}`, which matches no tool, and may mean {{tools}}"
                found[Mistake(what, "Correct it, or remove it.")] += meant
        check = ConditionCheck(condition.usage, covered, rule.agents)
        for mistake, tool in check.slips(condition.matters):
            found[mistake].append(tool)
        return check.tolerated()

    def _meant(self, pattern: str) -> list[CompiledTool]:
        """A name that differs only in case or separators settles it. A name and a tag may be taken for each other."""
        kind, _, name = pattern.rpartition(":")
        if kind == "effect":  # The config admits only real effects.
            return []
        own, other = (self._label_names, self._names) if kind else (self._names, self._label_names)
        guesses = [(guess, own) for guess in own.respelt(name)]
        if not guesses:
            guesses = [(guess, own) for guess in own.near(name)] + [(guess, other) for guess in other.respelt(name)]
        found = (self._guessed(guess, spelling, globbed=is_glob(name)) for guess, spelling in guesses)
        return list(dict.fromkeys(tool for tools in found for tool in tools))

    def _guessed(self, guess: Guess, spelling: Spelling, *, globbed: bool) -> Iterable[CompiledTool]:
        """A doubtful guess spares a tool that only reads, if the policy also spells its name or label correctly."""
        if spelling is self._names:
            found = [(self._index.named[guess.name], {guess.pattern, dotted(guess.name)})]
        else:  # A glob such as `write_*` is about names, though it starts with the word for an effect.
            labels = [each for each in self._labels[guess.name] if not (globbed and each.startswith("effect:"))]
            found = [(self._index.labelled[label], {dotted(label)}) for label in labels]
        for tools, spellings in found:
            spares_reads = guess.doubtful and self._in_use & spellings
            yield from (tool for tool in tools if not (spares_reads and tool.effect == EFFECT_READ))

    def _idle(self, patterns: Iterable[str]) -> list[str]:
        return [pattern for pattern in dict.fromkeys(patterns) if pattern != "*" and not self._matched[pattern]]

    def _tools(self, patterns: Iterable[str]) -> dict[CompiledTool, None]:
        return dict.fromkeys(tool for pattern in patterns for tool in self._matched[pattern])

    def _find(self, rule: "CompiledRule", text: str) -> None:
        self.findings.append(f"{rule.location}: `{rule.name}` {text}")
