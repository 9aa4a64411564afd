"""The tree of a compiled CEL expression.

The CEL library gives it only as the bytes of a `cel.expr.CheckedExpr`, and ships no class for that message. This module
declares the fields that we read, by their numbers in CEL's specification. Protobuf carries the others along unchanged.
"""

from collections.abc import Iterator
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


def parse(serialized: bytes) -> Node:
    """Reads what `Expression.serialize` gives. The root of the tree is the result's `expr`."""
    return _Checked.FromString(any_pb2.Any.FromString(serialized).value)


def serialize(checked: Node) -> bytes:
    """Writes what `Env.deserialize` takes."""
    return any_pb2.Any(type_url=_TYPE_URL, value=checked.SerializeToString()).SerializeToString()


def walk(node: Node) -> Iterator[Node]:
    """Yields every expression at or under a node."""
    if node.DESCRIPTOR.name == "Expr":
        yield node
    for field, value in node.ListFields():
        if field.message_type:
            for child in value if field.is_repeated else [value]:
                yield from walk(child)
