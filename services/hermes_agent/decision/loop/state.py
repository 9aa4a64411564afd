"""A run's state is a fold over its log."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from hermes_agent.decision.loop.steps import Attempted, Ended, Entry, Observed, Prepared, Proposed, Replied, Started


@dataclass
class Round:
    """A reply, and what has become of its calls, by position."""

    seq: int
    reply: Replied
    attempts: dict[int, Attempted] = field(default_factory=dict)
    observations: dict[int, Observed] = field(default_factory=dict)

    @property
    def kept(self) -> list[int]:
        return [position for position, call in enumerate(self.reply.calls) if not call.cut]

    @property
    def open(self) -> list[int]:
        return [position for position in self.kept if position not in self.observations]


class RunState:
    def __init__(self, run_id: str, first: Entry) -> None:
        assert isinstance(first.step, Started)
        self.run_id = run_id
        self.started = first.step
        self.start_time = first.time
        self.seq = first.seq
        self.prepared: Prepared | None = None
        self.rounds: list[Round] = []
        self.ended: Ended | None = None
        self.end_time: float | None = None
        self.input_tokens = self.output_tokens = 0
        self._by_seq: dict[int, Round] = {}

    @classmethod
    def fold(cls, run_id: str, entries: Iterable[Entry]) -> "RunState":
        first, *rest = entries
        state = cls(run_id, first)
        for entry in rest:
            state.apply(entry)
        return state

    def apply(self, entry: Entry) -> None:
        self.seq = entry.seq
        match step := entry.step:
            case Prepared():
                self.prepared = step
            case Replied():
                self._by_seq[entry.seq] = Round(entry.seq, step)
                self.rounds.append(self._by_seq[entry.seq])
                self.input_tokens += step.input_tokens
                self.output_tokens += step.output_tokens
            case Attempted():
                self._by_seq[step.reply_seq].attempts[step.position] = step
            case Observed():
                self._by_seq[step.reply_seq].observations[step.position] = step
            case Ended():
                self.ended, self.end_time = step, entry.time

    @property
    def name(self) -> str:
        """One of the run states that callers see."""
        if self.ended:
            return self.ended.state
        if self.prepared is None:
            return "pending"
        return "waiting_tool" if self.rounds and self.rounds[-1].open else "running"

    def proposed(self, observed: Observed) -> Proposed:
        return self._by_seq[observed.reply_seq].reply.calls[observed.position]

    def observations(self) -> Iterator[Observed]:
        """In the model's order, whichever call ended first."""
        for round_ in self.rounds:
            yield from (round_.observations[position] for position in sorted(round_.observations))

    def call_key(self, round_: Round, position: int) -> str:
        return f"{self.run_id}.{round_.seq}.{position}"
