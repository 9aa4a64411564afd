"""Which comparisons of an expression must be strict for a tool, and which kinds of value each may still mix."""

from collections.abc import Iterator, Mapping

from hermes_agent.cel.json_values import KINDS, LIST, NULL, OBJECT, TEXT
from hermes_agent.router.arguments.shapes import ITEM, UNKNOWN, Shape
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel import projection
from hermes_agent.router.policy.cel.history import entries
from hermes_agent.router.policy.cel.usage import Read, Term, Usage, Value

Places = Mapping[Read, Shape]  # This gives the shapes that schemas declare for the places that are read.


def open_comparisons(usage: Usage, tool: CompiledTool) -> Iterator[tuple[int, frozenset[str]]]:
    """Yields each equality whose types the schema leaves open, with the kinds of value that it may mix in a call.

    Those are the kinds that the schema declares, and those that the expression itself provides for.
    """
    places = {read: tool.schema.shapes.at(read.steps) for read in usage.reads if read.variable == "arguments"}
    equalities = [each for each in usage.comparisons if each.equality and each.node]
    for comparison in equalities:
        terms = (*comparison.left, *comparison.right)
        reads = {term for term in terms if isinstance(term, Read)}
        with_null = any(all(term == Value(NULL) for term in side) for side in (comparison.left, comparison.right))
        if with_null and not any(read.variable in projection.VARIABLES for read in reads):
            continue
        found = [shape_of(term, places) for term in terms]
        kinds = {kind for shape in found if shape.kinds != KINDS for kind in shape.kinds} - {NULL}
        if all(shape.kinds != KINDS for shape in found) and len(kinds) <= 1 and not kinds & {LIST, OBJECT}:
            continue
        for other in equalities:
            if not reads.isdisjoint(both := (*other.left, *other.right)):
                kinds.update(term.kind for term in both if isinstance(term, Value))
        yield comparison.node, KINDS if any(map(_may_be_of_any_kind, reads)) else frozenset(kinds)


def shape_of(term: Term, places: Places) -> Shape:
    if isinstance(term, Value):
        return Shape(frozenset({term.kind})) if term.kind else UNKNOWN
    if term.variable == "history":
        return places.get(term) or entries.shape(term.steps)
    # The keys of `arguments`, `context`, `claims` and `lookup` are text too.
    if term in (Read("tool"), Read("agent")) or term.steps == (ITEM,):
        return Shape(frozenset({TEXT}))
    return places.get(term, UNKNOWN)


def _may_be_of_any_kind(read: Read) -> bool:
    """Whether another kind there is no sign of a fault. Tools differ, and a refused call may have any arguments."""
    return read.field == "arguments" or (read.field == "result" and not read.tools)
