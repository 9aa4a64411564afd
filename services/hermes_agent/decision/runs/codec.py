"""Steps as JSON, in the store and in exports."""

from typing import Any, get_args

import pydantic
from pydantic.alias_generators import to_snake

from hermes_agent.decision.loop.steps import Entry, Step
from hermes_tools._wire import jsontext

EXPORT_FORMAT = 1

_ADAPTERS: dict[str, pydantic.TypeAdapter[Any]] = {
    to_snake(kind.__name__): pydantic.TypeAdapter(kind) for kind in get_args(Step)
}
_KINDS = dict(zip(get_args(Step), _ADAPTERS, strict=True))


def encode(step: Step) -> tuple[str, str]:
    """Its kind and its body."""
    kind = _KINDS[type(step)]
    return kind, _ADAPTERS[kind].dump_json(step).decode()


def decode(kind: str, body: str) -> Step:
    step: Step = _ADAPTERS[kind].validate_json(body)
    return step


def exported(run_id: str, entry: Entry) -> str:
    kind, body = encode(entry.step)
    head = {"format": EXPORT_FORMAT, "run_id": run_id, "seq": entry.seq, "time": entry.time, "latency": entry.latency}
    return f'{jsontext.dump(head | {"kind": kind})[:-1]},"step":{body}}}'
