"""`bind`: arguments that policy sets. A tool's `Bindings` work them out before any check is evaluated."""

import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from hermes_agent.router.arguments import shapes
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.checks import ALLOW, Check, Deny, Facts, RuleConfig, Verdict
from hermes_agent.router.policy.checks.lookup import LookupCheck
from hermes_agent.router.policy.mistakes import LintCatalog, Mistakes, unknown_argument

if TYPE_CHECKING:
    from hermes_agent.router.policy.cel.expression import Expression

Node = tuple[str, str]  # This is a rule's name and its lookup's, or else an empty text and a bound argument's name.


class BindCheck(Check):
    keys = ("bind",)
    grants = False

    def __init__(self, rule: RuleConfig) -> None:
        from hermes_agent.router.policy.cel.expression import Expression  # The CEL library is slow to import.

        super().__init__(rule)
        self.expressions = {
            name: Expression(source, rule, "bind", name, is_condition=False)
            for name, source in rule.settings.bind.items()
        }
        self.needs = frozenset({"bind"}).union(*(each.needs for each in self.expressions.values()))
        lookups = {self.rule: LookupCheck(rule)} if rule.settings.lookup else {}
        try:
            order(dependencies({name: [self] for name in self.expressions}, lookups))
        except ValueError as error:
            raise rule.error(error, "bind") from None

    def names_in(self, tool: CompiledTool) -> list[str]:
        """The arguments that it binds for this tool. A schema that lists no names at all may take any."""
        return [name for name in self.expressions if tool.schema.shapes.at((name,)).listed is not False]

    def evaluate(self, facts: Facts) -> Verdict:
        if all(name in facts.bound for name in self.names_in(facts.tool)):
            return ALLOW
        return Deny(self.rule, "Policy denies this call: an argument that it sets has no value.")

    def lint(self, catalog: LintCatalog) -> Mistakes:
        for name, expression in self.expressions.items():
            found = {tool: tool.schema.shapes.at((name,)) for tool in catalog.tools}
            having = [tool for tool, shape in found.items() if shape.listed is not False]
            for tool, shape in found.items():
                if shape.listed is False and (not having or name.casefold() in map(str.casefold, shape.others)):
                    yield unknown_argument((name,), shape if having else shapes.either(found.values())), tool
            if having:
                kinds = {tool: found[tool].kinds for tool in having}
                yield from expression.lint(replace(catalog, tools=having), wanted=kinds)


def dependencies(binders: Mapping[str, list[BindCheck]], lookups: Mapping[str, LookupCheck]) -> dict[Node, set[Node]]:
    """What each bound argument needs first, and so on for those lookups. `lookups` are by rule."""

    def read_by(expression: "Expression", rule: str, own: str = "") -> Iterator[Node]:
        read = binders.keys() - {own} if expression.arguments is None else binders.keys() & expression.arguments
        yield from (("", name) for name in read)
        yield from ((rule, name) for name in expression.lookups)

    graph: dict[Node, set[Node]] = {}
    waiting = [("", name) for name in binders]
    for node in waiting:
        rule, name = node
        if node not in graph:
            if rule:
                found = [read_by(each, rule) for each in lookups[rule].lookups[name].arguments.values()]
            else:
                found = [read_by(check.expressions[name], check.rule, name) for check in binders[name]]
            graph[node] = set[Node]().union(*found)
            waiting += sorted(graph[node])
    return graph


def order(graph: Mapping[Node, set[Node]]) -> list[list[Node]]:
    """The nodes in levels, each of which needs only earlier ones. Raises ValueError."""
    sorter, levels = graphlib.TopologicalSorter(graph), []
    try:
        sorter.prepare()
    except graphlib.CycleError as error:
        names = (f"`{'lookup' if rule else 'arguments'}.{name}`" for rule, name in reversed(error.args[1]))
        raise ValueError(f"has a cycle: {', which uses '.join(names)}") from None
    while ready := sorter.get_ready():
        levels.append(sorted(ready))
        sorter.done(*ready)
    return levels
