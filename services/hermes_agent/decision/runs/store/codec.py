"""Steps and text in the form that the store and exports hold them in."""

from hermes_agent.decision.loop.steps import Entry, Step
from hermes_agent.decision.loop.waits import adapter_of
from hermes_wire import jsontext, limits

EXPORT_FORMAT = 2
SUMMARY_CHARACTERS = 1000


def encode(step: Step) -> tuple[str, str]:
    """The step's kind, and its fields as JSON."""
    return step.stored_as, adapter_of(step.stored_as).serializer.to_json(step).decode()


def decode(kind: str, body: str) -> Step:
    return adapter_of(kind).validate_json(body)


def exported(run_id: str, seq: int, time: float, latency: float, kind: str, body: str) -> str:
    head = {"format": EXPORT_FORMAT, "run_id": run_id, "seq": seq, "time": time, "latency": latency, "kind": kind}
    return f'{jsontext.dump(head)[:-1]},"step":{body}}}'


def imported(line: str) -> Entry:
    """Reads a line of an export. Raises ValueError or KeyError."""
    head = jsontext.parse_object(line)
    return Entry(head["seq"], head["time"], head["latency"], decode(head["kind"], jsontext.dump(head["step"])))


def storable(text: str) -> str:
    """PostgreSQL takes no NUL in text."""
    return text.replace("\0", "\ufffd")


def brief(text: str) -> str:
    """The beginning of a task, an answer or an error, for lists."""
    return storable(limits.clipped(text, SUMMARY_CHARACTERS))
