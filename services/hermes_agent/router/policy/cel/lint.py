"""Slips: the parts of a condition or constraint that cannot hold for a tool, by its schema."""

import difflib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hermes_agent.router.arguments import shapes
from hermes_agent.router.arguments.shapes import KIND_OF, KINDS, LIST, NULL, OBJECT, TEXT, UNKNOWN, Shape, Steps
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel.usage import Comparison, Guards, Read, Term, Usage, Value
from hermes_agent.router.policy.spelling import meant_value
from hermes_wire.redact import printable

if TYPE_CHECKING:
    from hermes_agent.router.policy.checks.constraint import ArgumentConstraint

NESTED_LISTS = 3  # A constraint's path is followed through this many lists in a row.
_CASES = {"lowerAscii": bytes.lower, "upperAscii": bytes.upper}  # Like CEL's functions, these change only ASCII.

Tolerated = tuple[tuple[int, frozenset[str]], ...]  # This pairs a comparison's node with the kinds that it may mix.
_Places = Mapping[Read, Shape]


@dataclass(frozen=True)
class Mistake:
    """`what` reads on from a rule's name, and has `{tools}` where the tools' names go."""

    what: str
    remedy: str

    def text(self, tools: Sequence[CompiledTool]) -> str:
        names = list(dict.fromkeys(tool.name for tool in tools))
        more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
        what = self.what.replace("{tools}", f"`{'`, `'.join(names[:3])}`{more}")
        return printable(f"{what}. {self.remedy}")


def in_constraint(
    constraint: "ArgumentConstraint", found: Mapping[CompiledTool, Shape]
) -> Iterator[tuple[Mistake, CompiledTool]]:
    """`found` has what the constraint reaches in each of the tools that its rule matches."""
    if all(shape.listed is False for shape in found.values()) and _names_are_known(found):
        mistake = _no_such_name(tuple(constraint.path.split(".")), shapes.either(found.values()))
        yield from ((mistake, tool) for tool in found)
    choices = constraint.settings.one_of or ()
    for tool, shape in found.items():
        if constraint.needs_text and TEXT not in shape.kinds and shape.typed:
            yield _wrong_use(constraint.path, shape, {TEXT}), tool
        elif choices and shape.typed and not any(_may_be(shape, choice) for choice in choices):
            if constraint.optional and all(
                KIND_OF[type(each)] in shape.kinds and not _meant(each, shape) for each in choices
            ):
                continue  # The enum may have lost these values, and a call can still leave the argument out.
            what = f"allows `{constraint.path}` only values that it cannot have in {{tools}}"
            yield Mistake(what, f"In `one_of`, list {_choices(shape)}."), tool


def constrained(path: str, tool: CompiledTool) -> Shape:
    """The shape of what a constraint's path reaches. Such a path passes through lists without a mark."""
    at = tool.schema.shapes.at
    places: list[Steps] = [()]
    for part in [path] if path in tool.schema.names else path.split("."):
        places = lists = [(*place, part) for place in places]
        for _ in range(NESTED_LISTS):
            lists = [(*place, shapes.ITEM) for place in lists if LIST in at(place).kinds and at(place).typed]
            if not lists:
                break
            places = places + lists
    if len(places) == 1:
        return at(places[0])
    ends = [shape for shape in map(at, places) if shape.kinds - {LIST, NULL}]
    return shapes.either(ends or [UNKNOWN])


class ConditionCheck:
    """Checks one condition against all the tools that its rule matches. Tools that are alike to it share a check."""

    def __init__(self, usage: Usage, tools: Sequence[CompiledTool], agents: frozenset[str]) -> None:
        self._usage, self._names_are_known = usage, _names_are_known(tools)
        reads = [read for read in usage.reads if read.variable == "arguments"]
        paths = [read.steps for read in reads]
        alike: defaultdict[tuple[Shape, ...], list[CompiledTool]] = defaultdict(list)
        for tool in tools:
            alike[tuple(map(tool.schema.shapes.at, paths))].append(tool)
        self._groups = [(dict(zip(reads, found, strict=True)), group) for found, group in alike.items()]
        self._anywhere = {read: shapes.either(places[read] for places, _ in self._groups) for read in reads}
        self._anywhere[Read("agent")] = Shape(frozenset({TEXT}), agents)
        self._compared: defaultdict[Term, set[Value]] = defaultdict(set)
        for comparison in usage.comparisons:
            for own, others in ((comparison.left, comparison.right), (comparison.right, comparison.left)):
                for term in own:
                    self._compared[term].update(each for each in others if isinstance(each, Value))

    def slips(self, matters: Callable[[Guards, str], bool]) -> Iterator[tuple[Mistake, CompiledTool]]:
        """`matters` tells whether the part under these guards can decide a call of the named tool."""
        for places, tools in self._groups:
            for mistake, guards in (*self._names(places), *self._uses(places), *self._comparisons(places)):
                yield from ((mistake, tool) for tool in tools if matters(guards, tool.name))

    def tolerated(self) -> dict[CompiledTool, Tolerated]:
        """For each tool, the comparisons whose types its schema leaves open, so that each call must check them."""
        found: dict[CompiledTool, Tolerated] = {}
        for places, tools in self._groups:
            found |= dict.fromkeys(tools, tuple(open_comparisons(self._usage, places)))
        return found

    def _names(self, places: _Places) -> Iterator[tuple[Mistake, Guards]]:
        for read in places if self._names_are_known else ():
            parent = Read(read.variable, read.steps[:-1])
            if self._anywhere[read].listed is not False or not isinstance(read.steps[-1], str):
                continue
            if (above := self._anywhere.get(parent, UNKNOWN)).listed is False:
                continue  # The slip is in an earlier name of the path.
            if read in self._usage.sought and parent.steps:
                item = self._anywhere[Read(read.variable, (*parent.steps, shapes.ITEM))]
                if item.listed or OBJECT not in above.kinds:
                    continue  # `"a" in arguments.tags` looks for an item, not for a name.
            yield from ((_no_such_name(read.steps, self._anywhere[read]), each) for each in self._usage.reads[read])

    def _uses(self, places: _Places) -> Iterator[tuple[Mistake, Guards]]:
        for use in self._usage.uses:
            shape = places.get(use.read, UNKNOWN)
            if shape.typed and not shape.kinds & use.kinds and not self._meant_for_another(use.read, shape, use.kinds):
                yield _wrong_use(shapes.name(use.read.steps), shape, use.kinds), use.guards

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
                return Mistake(
                    f"compares {_kinds(shape.kinds)} with {_shown(other, theirs)}", "Compare like with like."
                )
            return None
        name = f"`{shapes.name(term.steps)}`"
        if not (shape.kinds & theirs.kinds) - {NULL}:
            if self._meant_for_another(term, shape, theirs.kinds) or self._also_spelt(term, shape, other):
                return None
            if other in places and other in comparison.left:
                return None  # The same pair is reported from its other side.
            what = f"compares {name}, which is {_kinds(shape.kinds)} in {{tools}}, with {_shown(other, theirs)}"
            return Mistake(what, f"Compare it with {_kinds(shape.kinds)}.")
        return None

    def _misspelt(self, comparison: Comparison, term: Term, other: Value) -> Mistake | None:
        """A text that the term cannot be is a slip only if it is near one that it can be and that is not listed."""
        if not isinstance(text := other.literal, str):
            return None
        if isinstance(term, Read):
            name, meant = shapes.name(term.steps) or term.variable, _meant(text, self._anywhere.get(term, UNKNOWN))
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


def open_comparisons(usage: Usage, places: _Places) -> Iterator[tuple[int, frozenset[str]]]:
    """A comparison may mix the kinds that the schema declares, or that the condition itself provides for."""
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


def _names_are_known(tools: Iterable[CompiledTool]) -> bool:
    """A tool that was given no schema also has empty `properties`, so such tools alone do not show a name is wrong."""
    return not all(tool.schema.shapes.lists_none for tool in tools)


def _may_be(shape: Shape, value: object) -> bool:
    return KIND_OF[type(value)] in shape.kinds and (shape.values is None or value in shape.values)


def _meant(value: object, shape: Shape) -> str | None:
    """The value of the shape's `enum` that this one is a misspelling of."""
    if not isinstance(value, str) or not shape.values or value in shape.values:
        return None
    return meant_value(value, (each for each in shape.values if isinstance(each, str)))


def _no_such_name(steps: Steps, shape: Shape) -> Mistake:
    by_fold = {name.casefold(): name for name in shape.others}
    close = difflib.get_close_matches(str(steps[-1]).casefold(), by_fold, n=1)
    remedy = f"Did you mean `{by_fold[close[0]][:128]}`?" if close else "Correct the name, or remove that check."
    return Mistake(f"names the argument `{shapes.name(steps)}`, which {{tools}} does not have", remedy)


def _wrong_use(name: str, shape: Shape, kinds: Collection[str]) -> Mistake:
    what = f"uses `{name}` as {_kinds(kinds)}, but it is {_kinds(shape.kinds)} in {{tools}}"
    return Mistake(what, f"Check it as {_kinds(shape.kinds)}.")


def _kinds(kinds: Iterable[str]) -> str:
    return " or ".join(sorted(set(kinds) - {NULL}))


def _shown(term: Term, shape: Shape) -> str:
    if isinstance(term, Read):
        return f"`{shapes.name(term.steps) or term.variable}`, which is {_kinds(shape.kinds)}"
    return term.kind if term.literal is None else f"`{json.dumps(term.literal, ensure_ascii=False)[:80]}`"


def _choices(shape: Shape) -> str:
    if shape.values:
        return f"one of {json.dumps(sorted(shape.values, key=str), ensure_ascii=False)[:200]}"
    return _kinds(shape.kinds)
