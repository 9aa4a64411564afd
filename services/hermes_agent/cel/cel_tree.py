"""The tree of a compiled CEL expression.

The CEL library gives it only as the bytes of a `cel.expr.CheckedExpr`, and ships no class for that message. This module
declares the fields that we read, by their numbers in CEL's specification. Protobuf carries the others along unchanged.
"""

import copy
from collections.abc import Collection, Iterator
from typing import Any

from google.protobuf import any_pb2, descriptor_pb2, descriptor_pool, message_factory

Node = Any  # This is a message of one of the types below.

_MESSAGES = {
    "Checked": "references 2 Reference*, types 3 TypeOf*, expr 4 Expr",
    "Reference": "id 1 int64",
    "TypeOf": "id 1 int64, type 2 Type",
    "Type": "primitive 3 int64, well_known 5 int64, list 6 ListType, type 11 Type",
    "ListType": "item 1 Type",
    "Expr": "id 2 int64, constant 3 Constant, ident 4 Ident, select 5 Select, call 6 Call, list 7 List, map 8 Map, "
    "loop 9 Loop",
    "Constant": "null 1 int64, bool 2 bool, int 3 int64, uint 4 uint64, double 5 double, string 6 string",
    "Ident": "name 1 string",
    "Select": "operand 1 Expr, field 2 string, test_only 3 bool",
    "Call": "target 1 Expr, function 2 string, args 3 Expr*",
    "List": "elements 1 Expr*",
    "Map": "entries 2 Entry*",
    "Entry": "key 3 Expr, value 4 Expr",
    "Loop": "variable 1 string, range 2 Expr, accumulator 3 string, start 4 Expr, condition 5 Expr, step 6 Expr, "
    "result 7 Expr",
}
_TYPE_URL = "type.googleapis.com/cel.expr.CheckedExpr"


def _declare() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="cel_tree.proto")
    for message, fields in _MESSAGES.items():
        declared = file.message_type.add(name=message)
        for name, number, kind in map(str.split, fields.split(",")):
            field = declared.field.add(name=name, number=int(number))
            field.label = field.LABEL_REPEATED if kind.endswith("*") else field.LABEL_OPTIONAL
            if kind.islower():
                field.type = field.Type.Value(f"TYPE_{kind.upper()}")
            else:
                field.type, field.type_name = field.TYPE_MESSAGE, f".{kind.removesuffix('*')}"
    return message_factory.GetMessages([file], descriptor_pool.DescriptorPool())["Checked"]


_Checked = _declare()
_Expr = type(_Checked().expr)


def parse(serialized: bytes) -> Node:
    """Reads what `Expression.serialize` gives. The root of the tree is the result's `expr`."""
    return _Checked.FromString(any_pb2.Any.FromString(serialized).value)


def serialize(checked: Node) -> bytes:
    """Writes what `Env.deserialize` takes."""
    return any_pb2.Any(type_url=_TYPE_URL, value=checked.SerializeToString()).SerializeToString()


def walk(node: Node) -> Iterator[Node]:
    """Yields every expression at or under a node."""
    yield node
    for child in children(node):
        yield from walk(child)


def children(node: Node) -> Iterator[Node]:
    """Yields the expressions directly under a node."""
    for field, value in node.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from [child] if child.DESCRIPTOR.name == "Expr" else children(child)


def operands(node: Node) -> list[Node]:
    """The arguments of a call, after the target if it is a method's."""
    return [node.call.target] * node.call.HasField("target") + [*node.call.args]


def free_names(node: Node) -> set[str]:
    """The variables that an expression reads and does not bind, if `rename_loop_variables` has been applied."""
    nodes = list(walk(node))
    bound = {name for each in nodes for name in (each.loop.variable, each.loop.accumulator)}
    return {each.ident.name for each in nodes} - bound - {""}


def fields_read(root: Node, variable: str) -> set[str] | None:
    """The fields of a variable that are read, or None unless every mention of it selects one by name."""
    nodes = list(walk(root))
    fields = [node.select.field for node in nodes if node.select.operand.ident.name == variable]
    return set(fields) if len(fields) == sum(node.ident.name == variable for node in nodes) else None


def rename_loop_variables(checked: Node) -> None:
    """Gives each loop's variable a name of its own, so that none hides another variable."""
    renamed = set()
    for node in reversed([each for each in walk(checked.expr) if each.HasField("loop")]):
        old, node.loop.variable = node.loop.variable, f"@{node.id}"
        for each in walk(node.loop.step):
            if each.ident.name == old:
                each.ident.name = node.loop.variable
                renamed.add(each.id)
    for node in walk(checked.expr):
        if node.ident.name.startswith("."):  # `.user` is the variable that a loop's `user` hid.
            node.ident.name = node.ident.name[1:]
            renamed.add(node.id)
    forget_references(checked, renamed)


def forget_references(checked: Node, nodes: Collection[int]) -> None:
    """Drops what the checker resolved these nodes to, which would override a change to them."""
    for index in reversed(range(len(checked.references))):
        if checked.references[index].id in nodes:
            del checked.references[index]


def substitute(root: Node, variable: str, value: Node) -> Node:
    """A copy of an expression, with another in place of a variable."""
    result = copy.deepcopy(root)
    for node in [each for each in walk(result) if each.ident.name == variable]:
        node.CopyFrom(value)
    return result


def new(**fields: Any) -> Node:
    """A node that the checker has not seen, such as `new(ident={"name": "user"})`."""
    return _Expr(**fields)


def call(function: str, *arguments: Node) -> Node:
    return new(call={"function": function, "args": arguments})


def list_of(*elements: Node) -> Node:
    return new(list={"elements": elements})
