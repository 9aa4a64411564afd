"""Steps as JSON, in the store and in exports."""

import pydantic

from hermes_agent.decision.loop.steps import KINDS, Step
from hermes_wire import jsontext

EXPORT_FORMAT = 1

_ADAPTERS = {kind: pydantic.TypeAdapter(step) for kind, step in KINDS.items()}


def encode(step: Step) -> tuple[str, str]:
    """Its kind and its body."""
    return step.stored_as, _ADAPTERS[step.stored_as].dump_json(step).decode()


def decode(kind: str, body: str) -> Step:
    return _ADAPTERS[kind].validate_json(body)


def exported(run_id: str, seq: int, time: float, latency: float, kind: str, body: str) -> str:
    head = {"format": EXPORT_FORMAT, "run_id": run_id, "seq": seq, "time": time, "latency": latency, "kind": kind}
    return f'{jsontext.dump(head)[:-1]},"step":{body}}}'
