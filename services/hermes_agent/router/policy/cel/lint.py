"""Finds the parts of a CEL expression that cannot hold for a tool, given its schema."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from hermes_agent.router.arguments import shapes
from hermes_agent.router.arguments.shapes import KINDS, LIST, NULL, OBJECT, TEXT, UNKNOWN, Shape
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel.usage import Comparison, Guards, Read, Term, Usage, Value
from hermes_agent.router.policy.mistakes import LintCatalog, Mistake, Mistakes, kinds_text, unknown_argument, wrong_type
from hermes_agent.router.policy.spelling import meant_value

_CASES = {"lowerAscii": bytes.lower, "upperAscii": bytes.upper}  # Like CEL's functions, these change only ASCII.

_Places = Mapping[Read, Shape]  # This gives one tool's shape for each place in the arguments that is read.


class ExpressionLinter:
    """Checks one expression against all of its rule's tools. Tools with the same shapes are checked together."""

    def __init__(self, usage: Usage, catalog: LintCatalog, agents: frozenset[str]) -> None:
        self._usage, self._catalog = usage, catalog
        reads = [read for read in usage.reads if read.variable == "arguments"]
        paths = [read.steps for read in reads]
        alike: defaultdict[tuple[Shape, ...], list[CompiledTool]] = defaultdict(list)
        for tool in catalog.tools:
            alike[tuple(map(tool.schema.shapes.at, paths))].append(tool)
        self._groups = [(dict(zip(reads, found, strict=True)), group) for found, group in alike.items()]
        self._anywhere = {read: shapes.either(places[read] for places, _ in self._groups) for read in reads}
        self._anywhere[Read("agent")] = Shape(frozenset({TEXT}), agents)
        self._compared: defaultdict[Term, set[Value]] = defaultdict(set)
        for comparison in usage.comparisons:
            for own, others in ((comparison.left, comparison.right), (comparison.right, comparison.left)):
                for term in own:
                    self._compared[term].update(each for each in others if isinstance(each, Value))

    def mistakes(self, matters: Callable[[Guards, str], bool]) -> Mistakes:
        """`matters` tells whether the part under these guards can decide a call of the named tool."""
        index = self._catalog.index
        unknown = {name for name in self._usage.tool_names if name not in index.named}
        for name in sorted(unknown | {each for each in self._usage.tool_globs if not index.matching(each)}):
            mistake = Mistake(f"compares `tool` with `{name}`, which matches no tool, and may mean {{tools}}")
            meant = set(self._catalog.meant_by(name)).intersection(self._catalog.tools)
            yield from ((mistake, tool) for tool in sorted(meant, key=lambda tool: tool.name))
        for places, tools in self._groups:
            for mistake, guards in (*self._names(places), *self._uses(places), *self._comparisons(places)):
                yield from ((mistake, tool) for tool in tools if matters(guards, tool.name))

    def _names(self, places: _Places) -> Iterator[tuple[Mistake, Guards]]:
        for read in places if self._catalog.lists_arguments else ():
            parent = Read(read.variable, read.steps[:-1])
            if self._anywhere[read].listed is not False or not isinstance(read.steps[-1], str):
                continue
            if (above := self._anywhere.get(parent, UNKNOWN)).listed is False:
                continue  # The mistake is in an earlier name of the path.
            if read in self._usage.sought and parent.steps:
                item = self._anywhere[Read(read.variable, (*parent.steps, shapes.ITEM))]
                if item.listed or OBJECT not in above.kinds:
                    continue  # `"a" in arguments.tags` looks for an item, not for a name.
            yield from ((unknown_argument(read.steps, self._anywhere[read]), each) for each in self._usage.reads[read])

    def _uses(self, places: _Places) -> Iterator[tuple[Mistake, Guards]]:
        for use in self._usage.uses:
            shape = places.get(use.read, UNKNOWN)
            if shape.typed and not shape.kinds & use.kinds and not self._meant_for_another(use.read, shape, use.kinds):
                yield wrong_type(shapes.name(use.read.steps), shape, use.kinds), use.guards

    def _comparisons(self, places: _Places) -> Iterator[tuple[Mistake, Guards]]:
        for each in self._usage.comparisons:
            for own, others in ((each.left, each.right), (each.right, each.left)):
                for term in own:
                    found = (self._mismatch(each, term, other, places) for other in others if other not in own)
                    if mistake := next(filter(None, found), None):
                        yield mistake, each.guards

    def _mismatch(self, comparison: Comparison, term: Term, other: Term, places: _Places) -> Mistake | None:
        shape, theirs = _shape(term, places), _shape(other, places)
        if not (shape.typed and theirs.typed):
            return None
        if comparison.equality and isinstance(other, Value) and (mistake := self._misspelt(comparison, term, other)):
            return mistake
        if not isinstance(term, Read) or term not in places:
            # CEL's checker lets a list of mixed types through, as in `user in [5, "ana"]`.
            mixed = isinstance(other, Value) and other.literal is not None and not shape.kinds & theirs.kinds
            if mixed and (isinstance(term, Read) or term.literal is None):
                what = f"compares {kinds_text(shape.kinds)} with {_shown(other, theirs)}"
                return Mistake(what, "Compare like with like.")
            return None
        name = f"`{shapes.name(term.steps)}`"
        if not (shape.kinds & theirs.kinds) - {NULL}:
            if self._meant_for_another(term, shape, theirs.kinds) or self._also_spelt(term, shape, other):
                return None
            if other in places and other in comparison.left:
                return None  # The same pair is reported from its other side.
            what = f"compares {name}, which is {kinds_text(shape.kinds)} in {{tools}}, with {_shown(other, theirs)}"
            return Mistake(what, f"Compare it with {kinds_text(shape.kinds)}.")
        return None

    def _misspelt(self, comparison: Comparison, term: Term, other: Value) -> Mistake | None:
        """A text that the term cannot be is a mistake only if it is near a possible one that is not listed."""
        if not isinstance(text := other.literal, str):
            return None
        if isinstance(term, Read):
            name = shapes.name(term.steps) or term.variable
            meant = meant_value(text, self._anywhere.get(term, UNKNOWN).values)
        elif term.cased_by:
            name, meant = f"{term.cased_by}()", _CASES[term.cased_by](text.encode()).decode()
        else:
            return None
        if meant is None or Value(TEXT, meant) in (*comparison.left, *comparison.right):
            return None
        what = f"compares `{name}` with {_shown(other, UNKNOWN)}, which it cannot be in {{tools}}"
        return Mistake(what, f"Did you mean {_shown(Value(TEXT, meant), UNKNOWN)}?")

    def _meant_for_another(self, read: Read, shape: Shape, kinds: frozenset[str]) -> bool:
        """Whether the condition provides for several types, of which these kinds are some other tool's."""
        if read in self._usage.type_tested:
            return True
        fits_too = any(value.kind in shape.kinds - {NULL} for value in self._compared[read])
        return fits_too and bool(self._anywhere[read].kinds & kinds - {NULL})

    def _also_spelt(self, read: Read, shape: Shape, other: Term) -> bool:
        """Whether the condition gives the same literal in the right type too, as in `[666, "666"]`."""
        if not isinstance(other, Value) or other.literal is None:
            return False
        fitting = (value.literal for value in self._compared[read] if value.kind in shape.kinds)
        return str(other.literal).lower() in {str(literal).lower() for literal in fitting}


def unchecked_comparisons(usage: Usage, places: _Places) -> Iterator[tuple[int, frozenset[str]]]:
    """Yields each equality whose types the schema leaves open, with the kinds of value that it may mix in a call.

    Those are the kinds that the schema declares, and those that the expression itself provides for.
    """
    equalities = [each for each in usage.comparisons if each.equality and each.node]
    for comparison in equalities:
        terms = (*comparison.left, *comparison.right)
        if any(all(term == Value(NULL) for term in side) for side in (comparison.left, comparison.right)):
            continue
        found = [_shape(term, places) for term in terms]
        kinds = {kind for shape in found if shape.kinds != KINDS for kind in shape.kinds} - {NULL}
        if all(shape.kinds != KINDS for shape in found) and len(kinds) <= 1 and not kinds & {LIST, OBJECT}:
            continue
        reads = {term for term in terms if isinstance(term, Read)}
        for other in equalities:
            if not reads.isdisjoint(both := (*other.left, *other.right)):
                kinds.update(term.kind for term in both if isinstance(term, Value))
        yield comparison.node, frozenset(kinds)


def _shape(term: Term, places: _Places) -> Shape:
    if isinstance(term, Value):
        return Shape(frozenset({term.kind})) if term.kind else UNKNOWN
    # The keys of `arguments` and `context` are text too.
    if term in (Read("tool"), Read("agent")) or term.steps == (shapes.ITEM,):
        return Shape(frozenset({TEXT}))
    return places.get(term, UNKNOWN)


def _shown(term: Term, shape: Shape) -> str:
    if isinstance(term, Read):
        return f"`{shapes.name(term.steps) or term.variable}`, which is {kinds_text(shape.kinds)}"
    return term.kind if term.literal is None else f"`{json.dumps(term.literal, ensure_ascii=False)[:80]}`"
