"""A run's state is a fold over its log."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.steps import ApprovalAsked, Attempted, Decided, Entry, Observed, Replied, ToolCall


@dataclass
class Round:
    """A reply, and what has become of its calls, by position.

    Attributes:
        attempts: Those that may have been sent, and have no outcome yet.
        asked: The approvals that are still open.
        approvals: Those that were given.
        refusals: Those that were rejected or expired.
        children: The runs that calls were delegated to. `returned` has the states of those that are not at work.
        to_retry: The children that are to be retried, because this run has been.
    """

    seq: int
    reply: Replied
    attempts: dict[int, Attempted] = field(default_factory=dict)
    observations: dict[int, Observed] = field(default_factory=dict)
    asked: dict[int, ApprovalAsked] = field(default_factory=dict)
    approvals: dict[int, list[Decided]] = field(default_factory=dict)
    refusals: dict[int, Decided] = field(default_factory=dict)
    told: list[steps.Feedback] = field(default_factory=list)
    children: dict[int, str] = field(default_factory=dict)
    returned: dict[int, str] = field(default_factory=dict)
    to_retry: set[int] = field(default_factory=set)

    @property
    def open_children(self) -> list[int]:
        return [position for position in self.children if position not in self.observations]

    @property
    def kept(self) -> list[int]:
        return [position for position, call in enumerate(self.reply.calls) if not call.cut]

    @property
    def open(self) -> list[int]:
        return [position for position in self.kept if position not in self.observations]

    def arguments(self, position: int) -> str:
        """What was last approved, or else what the model wrote."""
        given = self.approvals.get(position)
        return given[-1].arguments_json if given else self.reply.calls[position].arguments


class RunState:
    """
    Attributes:
        worked: The seconds that count towards the timeout: not those in which no process had the run.
        started: The first step, but with the roles that the user has now. `first_roles` are those that it gave.
        unknown: The attempts of its own writes whose outcome is unknown, by the reply's step and the position.
        crashed: By tool, the arguments of each write that failed without promising that nothing happened. It
            includes those of its parent and its session, and `own_crashes` only its own and its children's.
        tried: The rounds since the run began or was last retried. `told` counts, by kind, over the same stretch.
        spent: The tokens that count towards the budget, estimated where the server counts none.
        plans: The arguments of each plan that was accepted.
        windows: By provider, those that turned out smaller than the config says.
    """

    def __init__(self, run_id: str, first: Entry) -> None:
        assert isinstance(first.step, steps.Started)
        self.run_id = run_id
        self.started, self.first_roles, self.restored = first.step, first.step.roles, first.step.restored
        self.start_time = self.last_time = first.time
        self.seq = first.seq
        self.prepared: steps.Prepared | None = None
        self.selected: tuple[str, ...] | None = None
        self.recalled: steps.Recalled | None = None
        self.rounds: list[Round] = []
        self.paused: steps.Paused | None = None
        self.ended: steps.Ended | None = None
        self.end_time: float | None = None
        self.input_tokens = self.output_tokens = 0
        self.spent = 0
        self.cost: float | None = None
        self.tried: list[Round] = []
        self.told: Counter[str] = Counter()
        self.noted: set[str] = set()
        self.folded: steps.Compacted | None = None
        self.windows: dict[str, int] = {}
        self.plans: list[str] = []
        self.has_called = False
        self.worked = 0.0
        self.unknown: dict[tuple[int, int], Attempted] = {}
        self._problems: dict[tuple[int, int], tuple[str, ...]] = {}
        self.crashed = {tool: list(calls) for tool, calls in first.step.crashed.items()}
        self.own_crashes: dict[str, list[str]] = {}
        self.descendants = 0
        self._returns: dict[tuple[int, int], steps.ChildReturned] = {}
        self.deciders: set[str] = set()
        self._by_seq: dict[int, Round] = {}

    @classmethod
    def fold(cls, run_id: str, entries: Iterable[Entry]) -> "RunState":
        first, *rest = entries
        state = cls(run_id, first)
        for entry in rest:
            state.apply(entry)
        return state

    def apply(self, entry: Entry) -> None:
        step = entry.step
        if not isinstance(step, steps.Claimed):
            self.worked += max(0, entry.time - self.last_time)
        self.seq, self.last_time = entry.seq, entry.time
        match step:
            case steps.Prepared():
                self.prepared, self.selected = step, step.selected
                _merge(self.crashed, step.crashed)
            case steps.Recalled():
                self.recalled = step
            case steps.ToolsFound():
                self.selected = (*(name for name in self.selected or () if name not in step.tools), *step.tools)
            case Replied():
                self._by_seq[entry.seq] = Round(entry.seq, step)
                self.rounds.append(self._by_seq[entry.seq])
                self.tried.append(self.rounds[-1])
                self._count(step, step.estimate)
            case steps.Feedback():
                self.rounds[-1].told.append(step)
                self.told[step.kind] += 1
            case steps.Noted():
                self.noted.add(step.kind)
            case steps.Compacted():
                self.folded = step
                self._count(step, 0)
            case steps.TokensSpent():
                self._count(step, 0)
            case steps.Overflowed():
                self.windows[step.provider] = step.window
                self._count(step, 0)
            case Attempted():
                self._by_seq[step.reply_seq].attempts[step.position] = step
            case steps.NotRun():
                self._by_seq[step.reply_seq].attempts.pop(step.position, None)
            case Observed():
                self._observe(self._by_seq[step.reply_seq], step)
            case ApprovalAsked():
                self._by_seq[step.reply_seq].attempts.pop(step.position, None)
                self._by_seq[step.reply_seq].asked[step.position] = step
            case steps.Delegated():
                self._by_seq[step.reply_seq].children[step.position] = step.run_id
                self._by_seq[step.reply_seq].returned.pop(step.position, None)
                self._by_seq[step.reply_seq].to_retry.discard(step.position)
            case steps.ChildReturned():
                self._take_back(step)
            case Decided():
                self._decide(self.rounds[-1], step)
            case steps.Paused():
                self.paused = step
            case steps.Resumed():
                self.paused = None
                self.deciders.add(step.by)
            case steps.Retried():
                self.ended, self.end_time, self.prepared, self.worked = None, None, None, 0
                self.told, self.windows = Counter(), {}
                self.tried = [round_ for round_ in self.rounds[-1:] if round_.open]
                self.restored = self.restored or step.restored
                _merge(self.crashed, step.crashed)
                for round_ in self.tried:  # any of its children may be at work from now on, before the log says so
                    round_.returned, round_.to_retry = {}, set(round_.open_children)
                if self.rounds and not self.rounds[-1].kept:  # a reply that was no answer is no good step
                    self.rounds.pop()
            case steps.Restored():
                self.restored, self.paused = True, steps.Paused(requested=True)
                self._drop_approvals()
                for round_ in self.rounds[-1:]:  # its children are paused too, and go on when it does
                    round_.returned = dict.fromkeys(round_.open_children, "paused") | round_.returned
            case steps.RolesChanged():
                self.started = replace(self.started, roles=step.roles)
            case steps.Ended():
                self.ended, self.end_time, self.paused = step, entry.time, None
                self._drop_approvals()

    @property
    def name(self) -> str:
        """One of the states of machine.MOVES."""
        if self.ended:
            return self.ended.state
        if self.paused:
            return "paused"
        if self.prepared is None:
            return "pending"
        return "waiting_tool" if self.rounds and self.rounds[-1].open else "running"

    @property
    def at_rest(self) -> bool:
        """Whether it goes no further without a person."""
        return bool(self.ended or self.paused)

    @property
    def problems(self) -> tuple[str, ...]:
        """The statuses other than `ok` among its calls and its children's, each once, in the model's order."""
        return tuple(dict.fromkeys(status for place in sorted(self._problems) for status in self._problems[place]))

    @property
    def is_mending_answer(self) -> bool:
        """Then it is offered no tools: told to answer again, a model may do the whole task again, writes and all."""
        return any(told.kind == "output" for round_ in self.rounds[-1:] for told in round_.told)

    @property
    def awaited(self) -> list[str]:
        """The children that are not known to have ended."""
        return [
            round_.children[at]
            for round_ in self.rounds[-1:]
            for at in round_.open_children
            if round_.returned.get(at) in (None, "paused")
        ]

    @property
    def asked(self) -> list[ApprovalAsked]:
        return [each for round_ in self.rounds[-1:] for each in round_.asked.values()]

    def proposed(self, step: Observed | ApprovalAsked | Attempted | steps.Delegated) -> ToolCall:
        return self._by_seq[step.reply_seq].reply.calls[step.position]

    def arguments(self, observed: Observed) -> str:
        return observed.arguments_json or self._by_seq[observed.reply_seq].arguments(observed.position)

    def observations(self) -> Iterator[Observed]:
        """In the model's order, whichever call ended first."""
        for round_ in self.rounds:
            yield from (round_.observations[position] for position in sorted(round_.observations))

    def call_key(self, round_: Round, position: int) -> str:
        return f"{self.run_id}.{round_.seq}.{position}"

    def ref(self, observed: Observed) -> str:
        """How the model names a result. It is short, and unique within a session."""
        return f"{self.run_id[-6:]}-{observed.reply_seq}-{observed.position}"

    def _count(self, step: Replied | steps.Compacted | steps.Overflowed | steps.TokensSpent, estimate: int) -> None:
        self.input_tokens += step.input_tokens
        self.output_tokens += step.output_tokens
        self.spent += (step.input_tokens or estimate) + step.output_tokens
        if step.cost is not None:
            self.cost = (self.cost or 0) + step.cost

    def _take_back(self, step: steps.ChildReturned) -> None:
        """A child that has been set going again returns more than once."""
        place = (step.reply_seq, step.position)
        before = self._returns.get(place) or steps.ChildReturned(reply_seq=0, position=0, state="")
        self._returns[place], self._by_seq[step.reply_seq].returned[step.position] = step, step.state
        self._add_problems(place, *step.problems, *["outcome_unknown"] * bool(step.unknown))
        self.descendants += step.runs - before.runs
        self.spent += step.spent - before.spent
        self.input_tokens += step.input_tokens - before.input_tokens
        self.output_tokens += step.output_tokens - before.output_tokens
        if step.cost is not None:
            self.cost = (self.cost or 0) + step.cost - (before.cost or 0)
        self._add_crashes(step.crashed)

    def _add_crashes(self, crashed: dict[str, list[str]]) -> None:
        _merge(self.crashed, crashed)
        _merge(self.own_crashes, crashed)

    def _add_problems(self, place: tuple[int, int], *statuses: str) -> None:
        if problems := [status for status in statuses if status != "ok"]:
            self._problems[place] = (*self._problems.get(place, ()), *problems)

    def _drop_approvals(self) -> None:
        """Those that are open, and those that were given and have not been used."""
        for round_ in self.rounds[-1:]:
            round_.asked.clear()
            round_.approvals = {at: each for at, each in round_.approvals.items() if at in round_.observations}

    def _observe(self, round_: Round, step: Observed) -> None:
        place, attempt = (round_.seq, step.position), round_.attempts.pop(step.position, None)
        self._add_problems(place, step.status)
        round_.observations[step.position] = step
        call = self.proposed(step)
        if not call.is_builtin("plan"):
            self.has_called = self.has_called or bool(call.effect and not call.refusal and not call.truncated)
        elif step.status == "ok":
            self.plans.append(call.arguments)
        if call.effect == "write" and step.status == "outcome_unknown" and attempt:
            self.unknown[place] = attempt
        elif call.effect == "write" and step.status == "error" and not step.declined:
            self._add_crashes({call.tool: [self.arguments(step)]})

    def _decide(self, round_: Round, step: Decided) -> None:
        position = next(at for at, asked in round_.asked.items() if asked.approval_id == step.approval_id)
        del round_.asked[position]
        self.deciders.add(step.by)
        if step.verdict == "approved":
            round_.approvals.setdefault(position, []).append(step)
        else:
            round_.refusals[position] = step
        if not round_.asked:
            self.paused = None


def last_crashes(history: Sequence[RunState]) -> dict[str, list[str]]:
    """By tool, the crashed writes of a session's runs, less those of a tool that has worked in a later run."""
    crashed: dict[str, list[str]] = {}
    for run in history:
        for seen in run.observations() if crashed else ():
            if seen.status == "ok":
                crashed.pop(run.proposed(seen).tool, None)
        _merge(crashed, run.own_crashes)
    return crashed


def _merge(crashed: dict[str, list[str]], more: dict[str, list[str]]) -> None:
    for tool, calls in more.items():
        crashed[tool] = list(dict.fromkeys([*crashed.get(tool, ()), *calls]))
