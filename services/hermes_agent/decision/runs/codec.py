"""Steps as JSON, in the store and in exports."""

from typing import Any, get_args

import pydantic
from pydantic.alias_generators import to_snake

from hermes_agent.decision.loop.steps import Step
from hermes_wire import jsontext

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


def exported(run_id: str, seq: int, time: float, latency: float, kind: str, body: str) -> str:
    head = {"format": EXPORT_FORMAT, "run_id": run_id, "seq": seq, "time": time, "latency": latency, "kind": kind}
    return f'{jsontext.dump(head)[:-1]},"step":{body}}}'
