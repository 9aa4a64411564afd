"""What a condition does with its variables: which places it reads, and what it compares them with or uses them as.

The CEL checker takes every argument for a value of any type. This follows each one through the checked tree instead.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from hermes_agent.router.arguments.shapes import BOOLEAN, ITEM, KIND_OF, LIST, MEMBER, NUMBER, OBJECT, TEXT, Steps
from hermes_agent.router.policy.cel import cel_tree
from hermes_agent.router.policy.cel.cel_tree import Node


@dataclass(frozen=True)
class Read:
    """A place in a variable whose type CEL does not know, or the variable `tool` or `agent`."""

    variable: str
    steps: Steps = ()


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
_WELL_KNOWN = {2: "a timestamp", 3: "a duration"}
_TEXT_METHODS = (
    "contains startsWith endsWith matches lowerAscii upperAscii trim split replace substring charAt indexOf lastIndexOf"
)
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
        self.type_tested: set[Term] = set()
        self.sought: set[Term] = set()  # `"a" in x` reads the place `x.a` only if `x` is an object.
        self._types = {entry.id: entry.type for entry in checked.types}
        variables = {name: (Read(name),) for name in ("arguments", "context", "claims", "lookup", "tool", "agent")}
        self.results = self._terms(checked.expr, variables, ())
        if is_condition:
            self._use(self.results, (BOOLEAN,), ())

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
        function, nodes = node.call.function, [node.call.target] * node.call.HasField("target") + [*node.call.args]
        operands = [self._terms(each, scope, guards + _guards(function, nodes, n)) for n, each in enumerate(nodes)]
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
            case "lowerAscii" | "upperAscii":
                return (Value(TEXT, cased_by=function),)
            case "dyn":
                return operands[0]
            case "type":
                self.type_tested.update(operands[0])
            case "_+_" if any(isinstance(term, Value) and term.kind == LIST for term in _merge(operands)):
                items = self._step(_merge(operands), ITEM, guards)
                return (Value(LIST, None, items, items),)
        return ()

    def _compare(self, comparison: Comparison) -> None:
        """Notes a comparison, and if it is with a list, also that of their items."""
        self.comparisons.append(comparison)
        sides = (comparison.left, comparison.right)
        if comparison.equality and (Read("tool"),) in sides:
            self.tool_names.update(_literal_texts(_merge(sides)))
        if any(isinstance(term, Value) and term.kind == LIST for term in _merge(sides)):
            left, right = (self._step(side, MEMBER, comparison.guards) for side in sides)
            self._compare(replace(comparison, node=0, left=left, right=right))

    def _step(self, terms: Terms, step: str | int, guards: Guards) -> Terms:
        found: list[Terms] = []
        for term in terms:
            if isinstance(term, Read):
                self.reads.setdefault(read := Read(term.variable, (*term.steps, step)), []).append(guards)
                found.append((read,))
            else:
                found.append(_ANYTHING if not term.kind else term.items if step == ITEM else term.members)
        return _merge(found)

    def _use(self, terms: Terms, kinds: Iterable[str], guards: Guards) -> None:
        self.uses += [Use(term, frozenset(kinds), guards) for term in terms if isinstance(term, Read)]


def _merge(several: Iterable[Terms]) -> Terms:
    return tuple(dict.fromkeys(term for terms in several for term in terms))


def _literal_texts(terms: Terms) -> list[str]:
    return [term.literal for term in terms if isinstance(term, Value) and isinstance(term.literal, str)]


def _guards(function: str, operands: list[Node], index: int) -> Guards:
    """The test that can make this operand irrelevant, if it is of `tool`, which alone is known before a call."""
    if function in ("_&&_", "_||_"):
        test, decisive = operands[1 - index], function == "_||_"
    elif function == "_?_:_" and index:
        test, decisive = operands[0], index == 2
    else:
        return ()
    return ((test.id, decisive),) if any(node.ident.name == "tool" for node in cel_tree.walk(test)) else ()


def _checked_value(checked: Node | None) -> Value:
    if checked is None:
        return Value("")
    if checked.HasField("list"):
        items = (_checked_value(checked.list.item),)
        return Value(LIST, None, items, items)
    if checked.HasField("type"):
        return Value("a type")
    return Value(_PRIMITIVES.get(checked.primitive) or _WELL_KNOWN.get(checked.well_known, ""))
