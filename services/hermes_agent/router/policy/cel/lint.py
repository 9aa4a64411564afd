"""Finds the parts of a CEL expression that cannot hold for a tool, given its schema."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Set

from hermes_agent.cel.json_values import NULL, OBJECT, TEXT
from hermes_agent.router.arguments import shapes
from hermes_agent.router.arguments.shapes import UNKNOWN, Shape
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel.state_lint import past_argument
from hermes_agent.router.policy.cel.strictness import Places, shape_of
from hermes_agent.router.policy.cel.usage import Comparison, Guards, Read, Term, Usage, Value
from hermes_agent.router.policy.mistakes import LintCatalog, Mistake, Mistakes, kinds_text, unknown_argument, wrong_type
from hermes_agent.router.policy.spelling import meant_value

_CASES = {"lowerAscii": bytes.lower, "upperAscii": bytes.upper}  # Like CEL's functions, these change only ASCII.

Wanted = Set[str] | Mapping[CompiledTool, Set[str]]  # These are kinds of value, for all tools or for each.


class ExpressionLinter:
    """Checks one expression against all of its rule's tools. Tools with the same shapes are checked together."""

    def __init__(self, usage: Usage, catalog: LintCatalog, agents: frozenset[str]) -> None:
        self._usage, self._catalog = usage, catalog
        reads = [read for read in usage.reads if read.variable == "arguments"]
        paths = [read.steps for read in reads]
        alike: defaultdict[tuple[Shape, ...], list[CompiledTool]] = defaultdict(list)
        for tool in catalog.tools:
            alike[tuple(map(tool.schema.shapes.at, paths))].append(tool)
        past = {read: shape_of(read, {}) for read in usage.reads if read.variable == "history"}
        past |= {read: past_argument(read, catalog.index) for read in past if read.field == "arguments"}
        self._groups = [(dict(zip(reads, found, strict=True)) | past, group) for found, group in alike.items()]
        self._anywhere = {read: shapes.either(places[read] for places, _ in self._groups) for read in reads}
        self._anywhere |= past | {Read("agent"): Shape(frozenset({TEXT}), agents)}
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

    def wrong_results(self, wanted: Wanted, subject: str) -> Mistakes:
        """Finds the tools for which the result cannot be of a wanted kind. `subject` names the expression."""
        is_literal = any(isinstance(term, Value) and term.literal is not None for term in self._usage.results)
        for places, tools in self._groups:
            given = shapes.either(shape_of(term, places) for term in self._usage.results)
            for tool in tools if given.typed else ():
                kinds = (wanted[tool] if isinstance(wanted, Mapping) else wanted) - {NULL}
                if kinds and given.kinds.isdisjoint(kinds):
                    what = f"has {subject}, which is {kinds_text(given.kinds)} for {{tools}}"
                    # A tool's schema may yet read a text such as "42" as what it spells.
                    may_fit = TEXT in given.kinds and not is_literal
                    yield Mistake(what, f"It must be {kinds_text(kinds)}.", is_warning=may_fit), tool

    def _names(self, places: Places) -> Iterator[tuple[Mistake, Guards]]:
        reads = [read for read in places if read.variable == "arguments"]
        for read in reads if self._catalog.lists_arguments else ():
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

    def _uses(self, places: Places) -> Iterator[tuple[Mistake, Guards]]:
        for use in self._usage.uses:
            shape = places.get(use.read, UNKNOWN)
            if shape.typed and not shape.kinds & use.kinds and not self._meant_for_another(use.read, shape, use.kinds):
                yield wrong_type(_name(use.read), shape, use.kinds, _within(use.read)), use.guards

    def _comparisons(self, places: Places) -> Iterator[tuple[Mistake, Guards]]:
        for each in self._usage.comparisons:
            for own, others in ((each.left, each.right), (each.right, each.left)):
                for term in own:
                    found = (self._mismatch(each, term, other, places) for other in others if other not in own)
                    if mistake := next(filter(None, found), None):
                        yield mistake, each.guards

    def _mismatch(self, comparison: Comparison, term: Term, other: Term, places: Places) -> Mistake | None:
        shape, theirs = shape_of(term, places), shape_of(other, places)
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
        name = f"`{_name(term)}`"
        if not (shape.kinds & theirs.kinds) - {NULL}:
            if self._meant_for_another(term, shape, theirs.kinds) or self._also_spelt(term, shape, other):
                return None
            if other in places and other in comparison.left:
                return None  # The same pair is reported from its other side.
            what = f"compares {name}, which is {kinds_text(shape.kinds)}{_within(term)}, with {_shown(other, theirs)}"
            return Mistake(what, f"Compare it with {kinds_text(shape.kinds)}.")
        return None

    def _misspelt(self, comparison: Comparison, term: Term, other: Value) -> Mistake | None:
        """A text that the term cannot be is a mistake only if it is near a possible one that is not listed."""
        if not isinstance(text := other.literal, str):
            return None
        if isinstance(term, Read):
            name, within = _name(term), _within(term)
            meant = meant_value(text, self._anywhere.get(term, UNKNOWN).values)
        elif term.cased_by:
            name, within = f"{term.cased_by}()", " in {tools}"
            meant = _CASES[term.cased_by](text.encode()).decode()
        else:
            return None
        if meant is None or Value(TEXT, meant) in (*comparison.left, *comparison.right):
            return None
        what = f"compares `{name}` with {_shown(other, UNKNOWN)}, which it cannot be{within}"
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


def _name(read: Read) -> str:
    path = shapes.name(read.steps)
    return f"history{path}" if read.variable == "history" else path or read.variable


def _within(read: Read) -> str:
    """The words that say whose schema gives a place its shape."""
    if read.field == "arguments":
        return f" in `{'`, `'.join(sorted(read.tools))}`"
    return "" if read.variable == "history" else " in {tools}"


def _shown(term: Term, shape: Shape) -> str:
    if isinstance(term, Read):
        return f"`{_name(term)}`, which is {kinds_text(shape.kinds)}"
    return term.kind if term.literal is None else f"`{json.dumps(term.literal, ensure_ascii=False)[:80]}`"
