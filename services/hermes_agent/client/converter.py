"""Turns the decision service's messages into the clients' results, as the proto's descriptors say.

Each field of a result's dataclass is read from the message's field of that name, or else from a message inside it:

- `NAME_json` is parsed, an enum becomes its word, a Timestamp a datetime, and a message the field's own dataclass.
- A field whose type allows None is None where the message has no value for it.
- A field that is `Annotated[..., Read(function)]` is what that function makes of the message.
"""

import functools
import operator
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from datetime import UTC, datetime, timedelta
from types import NoneType
from typing import Annotated, Any, NamedTuple, TypeVar, cast, get_args, get_origin

from hermes_agent.mesh import resolutions
from hermes_wire import jsontext, outcomes, specs

T = TypeVar("T")
Reader = Callable[[Any], Any]

_EPOCH = datetime.fromtimestamp(0, UTC)

# The enums whose words are defined elsewhere, each with the word for a number that this client does not know.
_ENUMS: dict[str, tuple[Mapping[Any, str], str | None]] = {
    "CallStatus": (outcomes.STATUS_NAMES, "error"),
    "Effect": (specs.EFFECT_NAMES, "write"),
    "Resolution": (resolutions.NAMES, None),
}


class Read(NamedTuple):
    """Marks a field of a result that is no mere copy of a field of the message."""

    function: Reader


def convert(message: Any, kind: type[T]) -> T:
    """The message as that dataclass. For a type that is no dataclass, such as a list, the message's first field."""
    return cast(T, _converter(message.DESCRIPTOR, cast(Any, kind))(message))


def enum_words(enum: Any) -> Mapping[int, str]:
    """The word for each number of an enum's descriptor, such as `waiting_tool` for RUN_STATE_WAITING_TOOL."""
    if enum.name in _ENUMS:
        return _ENUMS[enum.name][0]
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return {value.number: value.name.removeprefix(prefix).lower() for value in enum.values if value.number}


@functools.cache
def _converter(descriptor: Any, kind: Any) -> Reader:
    if not (isinstance(kind, type) and is_dataclass(kind)):
        return _field_reader(descriptor.fields[0], kind)
    readers = {each.name: _reader(descriptor, each.name, each.type) for each in fields(kind)}
    if missing := [name for name, read in readers.items() if not read]:
        raise TypeError(f"{descriptor.name} has no field for {kind.__name__}.{missing[0]}")
    pairs = cast(list[tuple[str, Reader]], list(readers.items()))
    return lambda message: kind(**{name: read(message) for name, read in pairs})


def _reader(descriptor: Any, name: str, kind: Any) -> Reader | None:
    """What reads the result's field `name` from a message, or None if neither it nor one inside it has that field."""
    if get_origin(kind) is Annotated:
        return cast(Read, get_args(kind)[1]).function
    if field := descriptor.fields_by_name.get(name) or descriptor.fields_by_name.get(f"{name}_json"):
        return _field_reader(field, kind)
    for holder in descriptor.fields:
        if holder.message_type and not holder.is_repeated and (read := _reader(holder.message_type, name, _bare(kind))):
            return _unless_unset(holder.name, read, kind)
    return None


def _field_reader(field: Any, kind: Any) -> Reader:
    name = field.name
    if field.is_repeated:
        if field.message_type and field.message_type.GetOptions().map_entry:
            return lambda message: dict(getattr(message, name))
        item = _value_reader(field, get_args(kind)[0])
        return lambda message: list(map(item, getattr(message, name)))
    value = _value_reader(field, _bare(kind))
    if value is _unchanged and not _allows_none(kind):
        return operator.attrgetter(name)
    if field.has_presence:
        return _unless_unset(name, value, kind)
    if _allows_none(kind):
        return lambda message: value(given) if (given := getattr(message, name)) else None
    return lambda message: value(getattr(message, name))


def _unless_unset(name: str, read: Reader, kind: Any) -> Reader:
    optional = _allows_none(kind)
    return lambda message: None if optional and not message.HasField(name) else read(getattr(message, name))


def _value_reader(field: Any, kind: Any) -> Reader:
    """What converts one value of the field."""
    if field.name.endswith("_json"):
        return lambda text: jsontext.parse(text or "{}", exact=True)
    if enum := field.enum_type:
        words, unknown = _ENUMS.get(enum.name) or (enum_words(enum), "unspecified")
        return lambda number: words.get(number, unknown)
    if not field.message_type:
        return _unchanged
    if field.message_type.name == "Timestamp":
        return lambda time: _EPOCH + timedelta(seconds=time.seconds, microseconds=time.nanos // 1000)
    return _converter(field.message_type, kind)


def _unchanged(value: Any) -> Any:
    return value


def _allows_none(kind: Any) -> bool:
    return kind is Any or NoneType in get_args(kind)


def _bare(kind: Any) -> Any:
    """X, for `X | None`."""
    return get_args(kind)[0] if NoneType in get_args(kind) else kind
