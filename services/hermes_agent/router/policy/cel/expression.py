"""A rule's CEL expression over a call."""

import contextlib
import copy
import functools
import re
from collections.abc import Collection
from typing import Any
from weakref import WeakKeyDictionary

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings
from google.protobuf.message import DecodeError
from google.protobuf.timestamp_pb2 import Timestamp

from hermes_agent.router.arguments.shapes import Steps
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.policy.cel import cel_tree, equality
from hermes_agent.router.policy.cel.lint import ExpressionLinter, unchecked_comparisons
from hermes_agent.router.policy.cel.usage import Guards, Usage
from hermes_agent.router.policy.checks import Facts, LintCatalog, Mistakes, RuleConfig
from hermes_agent.router.policy.history import PastCall
from hermes_agent.router.policy.sources import LookupFailed
from hermes_agent.router.policy.values import Violation
from hermes_wire import jsontext

_UNUSABLE = "cannot be judged, because a value is missing, too large or of another type"
_JSON_OBJECTS = ("arguments", "context", "claims", "lookup")


class Expression:
    def __init__(self, source: str, rule: RuleConfig, *keys: str, is_condition: bool = True) -> None:
        """Compiles the source, which is at these keys of the rule. A condition must give true or false.

        Raises ConfigError.
        """
        self.source = " ".join(source.split())[:500]  # This is for messages.
        try:
            compiled = _environment().compile(source)
            self._checked = compiled.serialize()
            tree = cel_tree.parse(self._checked)
        except RuntimeError as error:
            cause = re.sub(r"^.*?<input>:\d+:| \(in container ''\)", "", str(error).partition("\n")[0])
            raise rule.error(f"is not valid CEL, at column {cause[:300]}", *keys) from None
        except DecodeError:
            raise rule.error("is nested too deeply", *keys) from None
        if is_condition and compiled.return_type() not in (cel.Type.BOOL, cel.Type.DYN):
            raise rule.error("must give true or false", *keys)
        # `Config.agents` would resolve the agents' variables, which a router need not have.
        agents = document.get("agents") if isinstance(document := rule.config.document.tree, dict) else None
        self._agents = frozenset(agents if agents and isinstance(agents, dict) else ["default"])
        self._usage = Usage(tree, is_condition=is_condition)
        self._reads = [read for read in self._usage.reads if read.variable == "arguments"]
        named = {node.ident.name for node in cel_tree.walk(tree.expr)}
        self._fields = {each: _fields_read(tree.expr, each) for each in _JSON_OBJECTS if each in named}
        self._rule, self.needs = rule.name, frozenset(named & {"history", "lookup", "now"})
        self.arguments = self._fields.get("arguments", set())  # It reads these arguments, or with None any.
        used = self._fields.get("lookup", set())
        self.lookups = frozenset(rule.settings.lookup if used is None else used)  # It may read these lookups.
        if unknown := sorted(self.lookups.difference(rule.settings.lookup)):
            raise rule.error(f"uses `lookup.{unknown[0]}`, which is not among this rule's `lookup`", *keys)
        self._tests_lookups = used is None or any(
            node.select.test_only and node.select.operand.ident.name == "lookup" for node in cel_tree.walk(tree.expr)
        )
        self._programs: dict[tuple[object, ...], cel.Expression] = {(): compiled}
        self._by_tool: WeakKeyDictionary[CompiledTool, cel.Expression] = WeakKeyDictionary()
        self._guards: dict[int, cel.Expression] = {}

    def holds(self, facts: Facts) -> bool:
        """Whether it is true of the call. Raises Violation if it is neither plainly true nor plainly false."""
        if not isinstance(value := self.value(facts), bool):
            raise Violation(_UNUSABLE)
        return value

    def value(self, facts: Facts) -> Any:
        """What it gives for the call, as JSON's values. Raises Violation."""
        arguments, declared, caller = facts.arguments.values, facts.tool.schema.names, facts.caller
        # To a parser that ignores case, such as Go's, `Force` sets the argument `force`.
        absent = {name.casefold() for name in declared if name not in arguments}
        if any(key.casefold() in absent and key not in declared for key in arguments) or any(
            _in_another_case(arguments, read.steps, declared) for read in self._reads
        ):
            raise Violation("cannot be judged, because an argument's name is in the wrong case")
        variables: dict[str, Any] = {"tool": facts.tool.name, "user": caller.user, "agent": caller.agent}
        variables["roles"] = list(caller.roles)
        lookups = {name: facts.lookups[self._rule][name] for name in sorted(self.lookups)}
        failed = {name: found for name, found in lookups.items() if isinstance(found, LookupFailed)}
        problems = [f"cannot be judged, because the lookup `{name}` {each.cause}" for name, each in failed.items()]
        # A failed lookup is a missing key, which CEL passes over only where something else decides. `has` would not.
        if failed and self._tests_lookups:
            raise Violation(problems[0])
        objects = {"arguments": arguments, "lookup": {k: v for k, v in lookups.items() if k not in failed}}
        texts = {"context": caller.context_json, "claims": caller.claims_json}
        for name, fields in self._fields.items():
            variables[name] = _unambiguous(
                objects[name] if name in objects else jsontext.parse(texts[name] or "{}"), fields
            )
        if "now" in self.needs:
            variables["now"] = _timestamp(facts.now)
        if "history" in self.needs:
            variables["history"] = [_entry(call) for call in (facts.history.calls if facts.history else ())]
        try:
            result = self._program(facts.tool).eval(data=variables)
        except RuntimeError:
            raise Violation("cannot be judged, because it takes too many steps") from None
        if result.type() == cel.Type.ERROR:
            raise Violation(next(iter(problems), _UNUSABLE))
        return result.plain_value()

    def lint(self, catalog: LintCatalog) -> Mistakes:
        return ExpressionLinter(self._usage, catalog, self._agents).mistakes(self._matters)

    def _program(self, tool: CompiledTool) -> cel.Expression:
        """The expression with a strict comparison wherever this tool's schema leaves the types open."""
        if (program := self._by_tool.get(tool)) is None:
            places = {read: tool.schema.shapes.at(read.steps) for read in self._reads}
            if (unchecked := tuple(unchecked_comparisons(self._usage, places))) not in self._programs:
                equality.rewrite(tree := cel_tree.parse(self._checked), dict(unchecked))
                self._programs[unchecked] = _environment(strict=True).deserialize(cel_tree.serialize(tree))
            program = self._by_tool[tool] = self._programs[unchecked]
        return program

    def _matters(self, guards: Guards, tool: str) -> bool:
        """Whether a part can decide a call of this tool. It cannot if the tool's name alone settles a guard."""
        for node, decisive in guards:
            if node not in self._guards:
                tree = cel_tree.parse(self._checked)
                tree.expr.CopyFrom(copy.deepcopy(next(each for each in cel_tree.walk(tree.expr) if each.id == node)))
                self._guards[node] = _environment().deserialize(cel_tree.serialize(tree))
            try:
                if self._guards[node].eval(data={"tool": tool}).value() is decisive:
                    return False
            except RuntimeError:  # It takes too many steps, so it settles nothing.
                continue
        return True


@functools.cache
def _environment(*, strict: bool = False) -> cel.Env:
    """The variables and functions. Only rewritten programs get strict equality, so no policy can call it by name."""
    text, json_object = cel.Type.STRING, cel.Type.Map(cel.Type.STRING, cel.Type.DYN)
    variables = {"tool": text, "user": text, "agent": text, "roles": cel.Type.List(text)}
    variables |= dict.fromkeys(_JSON_OBJECTS, json_object)
    variables |= {"history": cel.Type.List(json_object), "now": cel.Type.TIMESTAMP}
    return cel.NewEnv(variables=variables, extensions=[ext_strings.ExtStrings(), *[equality.extension()] * strict])


def _timestamp(seconds: float) -> Timestamp:
    return Timestamp(seconds=int(seconds), nanos=int(seconds % 1 * 1e9))


def _entry(call: PastCall) -> dict[str, Any]:
    entry = {"tool": call.tool, "status": call.status, "effect": call.effect, "tags": list(call.tags)}
    texts = {"arguments": call.arguments_json, "result": call.result_json or "null"}
    read: dict[str, Any] = {"time": _timestamp(call.time)}
    for name, text in texts.items():
        with contextlib.suppress(ValueError, Violation):
            read[name] = _unambiguous(jsontext.parse(text))
    return entry | read


def _fields_read(root: cel_tree.Node, variable: str) -> set[str] | None:
    """The fields of a variable that are read, or None unless every mention of it selects one by name."""
    nodes = list(cel_tree.walk(root))
    fields = [node.select.field for node in nodes if node.select.operand.ident.name == variable]
    return set(fields) if len(fields) == sum(node.ident.name == variable for node in nodes) else None


def _in_another_case(value: Any, steps: Steps, declared: Collection[str] = ()) -> bool:
    """Whether a name that the expression selects is there only in another case, which `has` would not see."""
    if steps and isinstance(value, list) and not isinstance(steps[0], str):
        return len(steps) > 1 and any(_in_another_case(item, steps[1:]) for item in value)
    if not (steps and isinstance(value, dict) and isinstance(name := steps[0], str)):
        return False
    if name in value:
        return _in_another_case(value[name], steps[1:])
    return any(key.casefold() == name.casefold() and key not in declared for key in value)


def _unambiguous(value: Any, fields: set[str] | None = None) -> Any:
    """What the expression can see of the value, if CEL and the tool are sure to read that alike.

    The CEL library ends a string at its first NUL, and some parsers take keys that differ in case for one key.
    """
    if isinstance(value, str) and "\0" in value:
        raise Violation("cannot be judged, because a value holds a NUL character")
    if isinstance(value, list):
        return [_unambiguous(item) for item in value]
    if isinstance(value, dict):
        if len({_unambiguous(key).casefold() for key in value}) < len(value):
            raise Violation("cannot be judged, because two keys differ only in case")
        return {key: _unambiguous(item) for key, item in value.items() if fields is None or key in fields}
    return value
