"""Recognises what an expression asks of `history`, and answers it with searches.

A chain of `filter` and `map` becomes conjuncts and one expression, both over the entry. The list is never built,
unless the expression does something with it that no query here stands for.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from hermes_agent.cel import cel_tree, equality
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.library import Failed
from hermes_agent.router.policy.cel.history import conditions
from hermes_agent.router.policy.cel.history.scope import Compile, Scope
from hermes_agent.router.policy.cel.history.search import Search, Span

Query = Callable[[Scope], Any]  # It raises Failed where CEL would give an error.


@dataclass(frozen=True)
class _Chain:
    """The list of `item` for each entry that meets `where`. It is an error if one of `checks` is for any entry."""

    entry: str
    item: Node
    where: list[Node]
    checks: tuple[list[Node], ...] = ()

    def applied(self, loop: Node, body: Node) -> Node:
        return cel_tree.substitute(body, loop.variable, self.item)

    def filtered(self, predicate: Node) -> "_Chain":
        where = self.where + conditions.conjuncts(predicate)
        return replace(self, where=where, checks=(*self.checks, where))

    def mapped(self, item: Node) -> "_Chain":
        if item.ident.name == self.entry:
            return replace(self, item=item)
        return replace(self, item=item, checks=(*self.checks, [*self.where, _succeeds(item)]))


def query_for(node: Node, compile_part: Compile) -> Query | None:
    """The query that stands for this node, if there is one."""
    function, operands = equality.parts(node)
    if chain := _chain(node):
        return _items(chain, compile_part)
    if node.HasField("loop") and (chain := _chain(node.loop.range)):
        return _quantifier(chain, node.loop, compile_part)
    if function == "size" and (chain := _chain(operands[0])):
        return _count(chain, compile_part)
    if function == "_[_]" and (chain := _chain(operands[0])):
        return _item_at(chain, operands[1], compile_part)
    if function == "@in" and (chain := _chain(operands[1])):
        sought = compile_part(_succeeds(operands[0]), "")
        exists = _exists(chain, equality.equals(operands[0], chain.item, like=node), compile_part)
        return lambda scope: sought.value(scope) and exists(scope)
    return None


def _chain(node: Node) -> _Chain | None:
    if node.ident.name == "history":
        return _Chain(entry := f"@entry{node.id}", cel_tree.new(ident={"name": entry}), [])
    loop = node.loop
    if not (loop.start.HasField("list") and (chain := _chain(loop.range))):
        return None
    # CEL expands `map` to the step `result + [item]`, and `filter` to `predicate ? result + [item] : result`.
    if (append := loop.step).call.function == "_?_:_":
        chain, append = chain.filtered(chain.applied(loop, append.call.args[0])), append.call.args[1]
    return chain.mapped(chain.applied(loop, append.call.args[1].list.elements[0]))


def _quantifier(chain: _Chain, loop: Node, compile_part: Compile) -> Query:
    """`exists_one` counts from 0, `all` starts from true, and `exists` from false."""
    if loop.start.constant.HasField("int"):
        count = _count(chain.filtered(chain.applied(loop, loop.step.call.args[0])), compile_part)
        return lambda scope: count(scope) == 1
    predicate = chain.applied(loop, loop.step.call.args[1])
    if not loop.start.constant.bool:
        return _exists(chain, predicate, compile_part)
    exists = _exists(chain, conditions.negated(predicate), compile_part)
    return lambda scope: not exists(scope)


def _exists(chain: _Chain, predicate: Node, compile_part: Compile) -> Query:
    checks = [Search(each, chain.entry, compile_part) for each in chain.checks]
    clauses = conditions.clauses(chain.where + conditions.conjuncts(predicate), chain.entry)
    searches = [Search(each, chain.entry, compile_part) for each in clauses]

    def answer(scope: Scope) -> bool:
        for check in checks:
            _matches(check, scope)
        has_failed = False
        for span in (span for search in searches for span in search.spans(scope)):
            if span:
                return True
            has_failed = True
        if has_failed:
            raise Failed
        return False

    return answer


def _selection(chain: _Chain, compile_part: Compile) -> Callable[[Scope], list[Span]]:
    """The entries of the chain's list."""
    checks = [Search(each, chain.entry, compile_part) for each in chain.checks if each is not chain.where]
    search = Search(chain.where, chain.entry, compile_part)

    def answer(scope: Scope) -> list[Span]:
        for check in checks:
            _matches(check, scope)
        return _matches(search, scope) if chain.where else [(range(scope.length), range(scope.length))]

    return answer


def _count(chain: _Chain, compile_part: Compile) -> Query:
    select = _selection(chain, compile_part)
    return lambda scope: sum(len(places) for _, places in select(scope))


def _items(chain: _Chain, compile_part: Compile) -> Query:
    select, item = _selection(chain, compile_part), compile_part(chain.item, chain.entry)
    return lambda scope: [item.value(scope, position) for position in _in_order(select(scope))]


def _item_at(chain: _Chain, index: Node, compile_part: Compile) -> Query:
    select, item = _selection(chain, compile_part), compile_part(chain.item, chain.entry)
    place = compile_part(index, "")
    is_ordered = not any(conditions.is_window(each, chain.entry) for each in chain.where)

    def answer(scope: Scope) -> Any:
        spans, at = select(scope), place.value(scope)
        if type(at) not in (int, float) or not 0 <= at < sum(len(places) for _, places in spans) or at % 1:
            raise Failed
        if len(spans) == 1 and is_ordered:
            ((positions, places),) = spans
            return item.value(scope, positions[places[int(at)]])
        return item.value(scope, _in_order(spans)[int(at)])

    return answer


def _matches(search: Search, scope: Scope) -> list[Span]:
    spans = []
    for span in search.spans(scope):
        if span is None:
            raise Failed
        spans.append(span)
    return spans


def _in_order(spans: list[Span]) -> list[int]:
    return sorted(position for positions, places in spans for position in positions[places.start : places.stop])


def _succeeds(node: Node) -> Node:
    """An expression that is true, unless this one is an error."""
    return cel_tree.call("_>_", cel_tree.call("size", cel_tree.list_of(node)), cel_tree.new(constant={"int": 0}))
