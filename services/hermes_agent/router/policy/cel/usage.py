"""What a condition does with its variables: which places it reads, and what it compares them with or uses them as.

The CEL checker takes every argument for a value of any type. This follows each one through the checked tree instead.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

from hermes_agent.cel import cel_tree
from hermes_agent.cel.cel_tree import Node
from hermes_agent.cel.json_values import BOOLEAN, KIND_OF, LIST, NULL, NUMBER, OBJECT, TEXT
from hermes_agent.router.arguments.shapes import ITEM, MEMBER, Steps

TIMESTAMP, DURATION = "a timestamp", "a duration"
WHOLE = 2  # This last step of a path means that all of the value there is used.


@dataclass(frozen=True)
class Read:
    """A place in a variable whose type CEL does not know, or the variable `tool` or `agent`."""

    variable: str
    steps: Steps = ()
    tools: frozenset[str] = frozenset()  # In `history`, the expression has tested that the entry is of one of these.

    @property
    def field(self) -> str | int | None:
        """The field of an entry of `history` that the place is in."""
        return self.steps[1] if self.variable == "history" and len(self.steps) > 1 else None


@dataclass(frozen=True)
class Value:
    """A value of a known kind, or of none if `kind` is empty. It has `literal` if the condition spells it out."""

    kind: str
    literal: str | float | None = None
    items: tuple["Term", ...] = ()  # These are a list's items, or a map's keys.
    members: tuple["Term", ...] = ()  # These are a list's items, or a map's values.
    cased_by: str = ""  # This is `lowerAscii` or `upperAscii`, if the value is the result of one.


Term = Read | Value
Terms = tuple[Term, ...]  # An expression gives any one of these.
Guards = tuple[tuple[int, bool], ...]  # A part is of no consequence if one of these nodes has that value.


@dataclass(frozen=True)
class Comparison:
    """One comparison. `equality` is true of `==`, `!=` and `in`, which CEL answers even for values of two types.

    `node` is 0 for the comparison of two lists' items, which has no node of its own.
    """

    node: int
    left: Terms
    right: Terms
    equality: bool
    guards: Guards


@dataclass(frozen=True)
class Use:
    """An operator or function that takes only these kinds is applied to the place."""

    read: Read
    kinds: frozenset[str]
    guards: Guards


_ANYTHING: Terms = (Value(""),)
_PRIMITIVES = {1: BOOLEAN, 2: NUMBER, 3: NUMBER, 4: NUMBER, 5: TEXT, 6: "bytes"}
_WELL_KNOWN = {2: TIMESTAMP, 3: DURATION}
_TEXT_METHODS = (
    "contains startsWith endsWith matches lowerAscii upperAscii trim split replace substring charAt indexOf lastIndexOf"
)
_VARIABLES = ("arguments", "context", "claims", "lookup", "history", "tool", "agent")
_AS_GLOB = {"startsWith": "{}*", "endsWith": "*{}", "contains": "*{}*"}
_FIRST_OPERAND = {
    **dict.fromkeys(_TEXT_METHODS.split(), (TEXT,)),
    "size": (TEXT, LIST, OBJECT),
    "join": (LIST,),
    "_?_:_": (BOOLEAN,),
}
_EVERY_OPERAND = {
    **dict.fromkeys(("_&&_", "_||_", "!_"), (BOOLEAN,)),
    **dict.fromkeys(("_-_", "_*_", "_/_", "_%_", "-_"), (NUMBER,)),
}


class Usage:
    def __init__(self, checked: Node, *, is_condition: bool) -> None:
        self.reads: dict[Read, list[Guards]] = {}
        self.comparisons: list[Comparison] = []
        self.uses: list[Use] = []
        self.tool_names: set[str] = set()  # These are the texts that `tool` is compared with.
        self.tool_globs: set[str] = set()  # `tool.startsWith("pay")` adds `pay*`.
        self.past_tool_globs: set[str] = set()  # These are the same for the `tool` of an entry of `history`.
        self.type_tested: set[Term] = set()
        self.sought: set[Term] = set()  # `"a" in x` reads the place `x.a` only if `x` is an object.
        self._extents: set[Read] = set()
        self._types = {entry.id: entry.type for entry in checked.types}
        self.results = self._terms(checked.expr, {name: (Read(name),) for name in _VARIABLES}, ())
        self._consume(self.results)
        if is_condition:
            self._use(self.results, (BOOLEAN,), ())

    def paths(self, variable: str) -> frozenset[Steps]:
        """The paths to all that the expression can tell about a variable."""
        return frozenset(read.steps for read in (*self.reads, *self._extents) if read.variable == variable)

    def _terms(self, node: Node, scope: Mapping[str, Terms], guards: Guards) -> Terms:
        if node.HasField("constant") and (fields := node.constant.ListFields()):
            value = None if node.constant.HasField("null") else fields[0][1]
            return (Value(KIND_OF[type(value)], value),)
        if node.ident.name in scope:
            return scope[node.ident.name]
        if node.HasField("select"):
            found = self._step(self._terms(node.select.operand, scope, guards), node.select.field, guards)
            return (Value(BOOLEAN),) if node.select.test_only else found
        if node.HasField("list"):
            items = _merge(self._terms(each, scope, guards) for each in node.list.elements)
            return (Value(LIST, None, items, items),)
        if node.HasField("map"):
            keys = _merge(self._terms(entry.key, scope, guards) for entry in node.map.entries)
            values = _merge(self._terms(entry.value, scope, guards) for entry in node.map.entries)
            self._consume(keys)
            return (Value(OBJECT, None, keys, values),)
        if node.HasField("loop"):
            loop, over = node.loop, self._terms(node.loop.range, scope, guards)
            self._use(over, (LIST, OBJECT), guards)
            inner = {**scope, loop.variable: self._step(over, ITEM, guards)}
            inner[loop.accumulator] = self._terms(loop.start, scope, guards)
            inner[loop.accumulator] = self._terms(loop.step, inner, guards)
            return self._terms(loop.result, inner, guards)
        if node.HasField("call") and (found := self._call(node, scope, guards)):
            return found
        return (_checked_value(self._types.get(node.id)),)

    def _call(self, node: Node, scope: Mapping[str, Terms], guards: Guards) -> Terms:
        """Notes how a call uses its operands. Returns its result's terms, if they say more than the checker's type."""
        function, nodes = node.call.function, cel_tree.operands(node)
        operands = [
            self._terms(each, _narrowed(scope, function, nodes, n), guards + _guards(function, nodes, n))
            for n, each in enumerate(nodes)
        ]
        self._note_extents(function, operands, guards)
        if function == "_-_" and any(map(_is_time, operands)):
            return (Value(DURATION),) if all(map(_is_time, operands)) else ()
        if function in _FIRST_OPERAND:
            self._use(operands[0], _FIRST_OPERAND[function], guards)
        if function in _EVERY_OPERAND:
            self._use(_merge(operands), _EVERY_OPERAND[function], guards)
        match function:
            case "_==_" | "_!=_" | "_<_" | "_<=_" | "_>_" | "_>=_":
                self._compare(Comparison(node.id, operands[0], operands[1], function[1] in "=!", guards))
            case "@in":
                self._use(operands[1], (LIST, OBJECT), guards)
                items = self._step(operands[1], ITEM, guards)
                self._compare(Comparison(node.id, operands[0], items, True, guards))
                for key in _literal_texts(operands[0]):
                    self.sought.update(self._step(operands[1], key, guards))
            case "_[_]":
                keys = _literal_texts(operands[1])
                steps: list[str | int] = [*keys] if len(keys) == len(operands[1]) else [MEMBER]
                return _merge(self._step(operands[0], step, guards) for step in steps)
            case "_?_:_":
                return _merge(operands[1:])
            case "startsWith" | "endsWith" | "contains" if operands[0] == (Read("tool"),):
                self.tool_globs.update(map(_AS_GLOB[function].format, _literal_texts(operands[1])))
            case "startsWith" | "endsWith" | "contains" if any(_is_field(term, "tool") for term in operands[0]):
                self.past_tool_globs.update(map(_AS_GLOB[function].format, _literal_texts(operands[1])))
            case "lowerAscii" | "upperAscii":
                return (Value(TEXT, cased_by=function),)
            case "dyn":
                return operands[0]
            case "type":
                self.type_tested.update(operands[0])
            case "_+_" if _has_list(_merge(operands)):
                items = self._step(_merge(operands), ITEM, guards)
                return (Value(LIST, None, items, items),)
        return ()

    def _note_extents(self, function: str, operands: list[Terms], guards: Guards) -> None:
        """Notes how much of its operands a call depends on, apart from what it only passes on."""
        match function:
            case "dyn" | "type":
                pass
            case "_==_" | "_!=_" if (Value(NULL),) in operands:
                pass
            case "_+_" if _has_list(_merge(operands)):
                pass
            case "size":
                self._extents.update(_under(term, ITEM) for term in operands[0] if isinstance(term, Read))
            case "_[_]":
                self._consume(operands[1])
            case "_?_:_":
                self._consume(operands[0])
            case "@in":
                self._consume(operands[0] + self._step(operands[1], ITEM, guards))
            case _:
                self._consume(_merge(operands))

    def _consume(self, terms: Terms) -> None:
        for term in terms:
            if isinstance(term, Read):
                self._extents.add(_under(term, WHOLE))
            else:
                self._consume(_merge((term.items, term.members)))

    def _compare(self, comparison: Comparison) -> None:
        """Notes a comparison, and if it is with a list, also that of their items."""
        self.comparisons.append(comparison)
        sides = (comparison.left, comparison.right)
        if comparison.equality and (Read("tool"),) in sides:
            self.tool_names.update(_literal_texts(_merge(sides)))
        if _has_list(_merge(sides)):
            left, right = (self._step(side, MEMBER, comparison.guards) for side in sides)
            self._compare(replace(comparison, node=0, left=left, right=right))

    def _step(self, terms: Terms, step: str | int, guards: Guards) -> Terms:
        found: list[Terms] = []
        for term in terms:
            if isinstance(term, Read):
                self.reads.setdefault(read := _under(term, step), []).append(guards)
                found.append((read,))
            else:
                found.append(_ANYTHING if not term.kind else term.items if step == ITEM else term.members)
        return _merge(found)

    def _use(self, terms: Terms, kinds: Iterable[str], guards: Guards) -> None:
        self.uses += [Use(term, frozenset(kinds), guards) for term in terms if isinstance(term, Read)]


def _merge(several: Iterable[Terms]) -> Terms:
    return tuple(dict.fromkeys(term for terms in several for term in terms))


def _under(read: Read, step: str | int) -> Read:
    return replace(read, steps=(*read.steps, step))


def _has_list(terms: Terms) -> bool:
    return any(isinstance(term, Value) and term.kind == LIST for term in terms)


def _is_field(term: Term, name: str) -> bool:
    return isinstance(term, Read) and term.field == name and len(term.steps) == 2


def _is_time(terms: Terms) -> bool:
    return all(_is_field(term, "time") or term == Value(TIMESTAMP) for term in terms)


def _literal_texts(terms: Terms) -> list[str]:
    return [term.literal for term in terms if isinstance(term, Value) and isinstance(term.literal, str)]


def _tests(function: str, operands: list[Node], index: int) -> Iterator[tuple[Node, bool]]:
    """Yields the test that can make this operand irrelevant, if there is one, with the value that does so."""
    if function in ("_&&_", "_||_"):
        yield operands[1 - index], function == "_||_"
    elif function == "_?_:_" and index:
        yield operands[0], index == 2


def _guards(function: str, operands: list[Node], index: int) -> Guards:
    """Such a test, if it is of `tool`, which alone is known before a call."""
    return tuple(
        (test.id, decisive)
        for test, decisive in _tests(function, operands, index)
        if any(node.ident.name == "tool" for node in cel_tree.walk(test))
    )


def _narrowed(scope: Mapping[str, Terms], function: str, operands: list[Node], index: int) -> Mapping[str, Terms]:
    """The scope of an operand, in which each entry of `history` has the tools for which the operand matters."""
    for test, decisive in _tests(function, operands, index):
        for name, terms in scope.items():
            entries = [term for term in terms if isinstance(term, Read) and term.variable == "history"]
            is_entry = len(entries) == len(terms) and all(len(entry.steps) == 1 for entry in entries)
            if is_entry and (tools := _tools_implied(test, not decisive, name)):
                scope = {**scope, name: tuple(replace(entry, tools=tools) for entry in entries)}
    return scope


def _tools_implied(test: Node, value: bool, entry: str) -> frozenset[str]:
    """The tools, one of which the entry is of if the test has this value. It is empty if the test does not say."""
    function, operands = test.call.function, cel_tree.operands(test)
    if function == "!_":
        return _tools_implied(operands[0], not value, entry)
    if function in ("_&&_", "_||_"):
        left, right = (_tools_implied(each, value, entry) for each in operands)
        if (function == "_&&_") == value:
            return left & right or left | right
        return left and right and left | right
    if function in (("_==_", "@in") if value else ("_!=_",)):
        for own, other in (operands, operands[::-1]):
            names = [each.constant.string for each in other.list.elements or [other]]
            if own.select.field == "tool" and own.select.operand.ident.name == entry and all(names):
                return frozenset(names)
    return frozenset()


def _checked_value(checked: Node | None) -> Value:
    if checked is None:
        return Value("")
    if checked.HasField("list"):
        items = (_checked_value(checked.list.item),)
        return Value(LIST, None, items, items)
    if checked.HasField("type"):
        return Value("a type")
    return Value(_PRIMITIVES.get(checked.primitive) or _WELL_KNOWN.get(checked.well_known, ""))
