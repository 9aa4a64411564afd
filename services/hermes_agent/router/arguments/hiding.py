"""A tool's schema as it is for those who leave out the arguments that policy sets."""

import copy
from collections.abc import Collection, Iterator
from typing import Any

from hermes_wire import jsontext, specs

MAX_SUBSCHEMAS = 1000  # This many may apply to the arguments as a whole.

_DEFINITIONS = ("$defs", "definitions")
_ANNOTATIONS = {"title", "description", "type", "$schema", "$id", "$comment", *_DEFINITIONS}


def without(root: dict[str, Any], names: Collection[str]) -> dict[str, Any]:
    """The schema for the other arguments, given that these will be there. Raises ValueError.

    It asks no more of them than `root` does. What depends on the hidden values is left for `root` to check.
    """
    schema: dict[str, Any] = copy.deepcopy(_Hider(root, names).reduce(root, ()))
    if schema.get("properties") == {} and schema.keys() <= {"properties", *_ANNOTATIONS}:
        schema["additionalProperties"] = False  # Otherwise it would read as a tool that takes anything.
    _mend_references(schema, root)
    return schema


class _Hider:
    def __init__(self, root: dict[str, Any], names: Collection[str]) -> None:
        self._root, self._names, self._left = root, set(names), MAX_SUBSCHEMAS

    def reduce(self, schema: Any, inside: tuple[int, ...]) -> Any:
        """Reduces a schema that applies to the arguments as a whole. `inside` has the ids of those around it."""
        if not isinstance(schema, dict):
            return schema
        self._left -= 1
        if id(schema) in inside or self._left < 0:
            raise ValueError("includes itself, or has too many parts")
        inside, names = (*inside, id(schema)), self._names
        reduced = {key: self._own(key, value) for key, value in schema.items()}
        parts = [self.reduce(each, inside) for each in schema.get("allOf", ())]
        for key in ("dependentRequired", "dependentSchemas", "dependencies"):
            for name, then in reduced.pop(key, {}).items():
                then = self._own("required", then) if isinstance(then, list) else self.reduce(then, inside)
                if name in names:
                    parts.append({"required": then} if isinstance(then, list) else then)
                else:
                    reduced.setdefault(key, {})[name] = then
        for key in {"anyOf", "oneOf"} & schema.keys():
            reduced[key] = [self.reduce(each, inside) for each in schema[key]]
        if reduced.get("oneOf") != schema.get("oneOf"):  # A hidden value may be what tells the branches apart.
            parts.append({"anyOf": reduced.pop("oneOf")})
        for key in {"not", "if", "then", "else"} & schema.keys():
            reduced[key] = self.reduce(schema[key], inside)
        for key, *dependent in (("not",), ("if", "then", "else")):
            if reduced.get(key) != schema.get(key):
                reduced = {each: value for each, value in reduced.items() if each not in (key, *dependent)}
        # A reference's target is copied, since a nested value that has the same schema keeps all of its properties.
        target = jsontext.resolve_ref(self._root, schema.get("$ref"))
        if (inlined := self.reduce(target, inside)) != target:
            del reduced["$ref"]
            if reduced.keys() <= _ANNOTATIONS:
                return inlined | reduced
            parts.append(inlined)
        if parts:
            reduced["allOf"] = parts
        return {key: value for key, value in reduced.items() if value != [] or key != "required" or schema[key] == []}

    def _own(self, key: str, value: Any) -> Any:
        if key in ("properties", "default", "example", specs.ASSUMED_DEFAULTS) and isinstance(value, dict):
            return {name: each for name, each in value.items() if name not in self._names}
        if key == "required" and isinstance(value, list):
            return [name for name in value if name not in self._names]
        if key == "examples" and isinstance(value, list):
            return [self._own("example", each) for each in value]
        if key in ("minProperties", "maxProperties"):
            return max(0, value - len(self._names))
        return value


def _mend_references(schema: dict[str, Any], root: dict[str, Any]) -> None:
    """Gives a reference to a part that has changed a copy of the original, and drops the unused definitions."""
    copies: dict[str, str] = {}
    used: set[str] = set()
    waiting: list[Any] = [{key: value for key, value in schema.items() if key not in _DEFINITIONS}]
    pristine = copy.deepcopy(schema)
    while waiting:
        for node in _references(waiting.pop()):
            reference = node["$ref"]
            if (target := jsontext.resolve_ref(root, reference)) is None:
                used.add("")  # An anchor may be in any definition.
                continue
            if jsontext.resolve_ref(pristine, reference) != target:
                if reference not in copies:
                    copies[reference] = name = f"hermes-{len(copies)}"
                    own = {k: v for k, v in target.items() if k not in (*_DEFINITIONS, "$id", "$schema")}
                    schema.setdefault("$defs", {})[name] = copy.deepcopy(own)
                node["$ref"] = reference = f"#/$defs/{copies[reference]}"
            if (definition := "/".join(reference.split("/")[:3])) not in used:
                used.add(definition)
                waiting += [jsontext.resolve_ref(schema, definition)] * (definition[2:].startswith(_DEFINITIONS))
    kept = {id(jsontext.resolve_ref(schema, each)) for each in used}
    for key in () if "" in used else _DEFINITIONS:
        if definitions := {name: each for name, each in schema.pop(key, {}).items() if id(each) in kept}:
            schema[key] = definitions


def _references(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict) and isinstance(value.get("$ref"), str):
        yield value
    for each in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _references(each)
