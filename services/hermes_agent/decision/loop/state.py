"""A run's state, which is made by replaying its log."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from hermes_agent.decision.loop import steps
from hermes_agent.decision.loop.calls import Call, Done, Proposed, Sent, Waiting, WaitRequest, WaitResponse
from hermes_agent.decision.loop.steps import Attempted, CallStep, Entry, Observed, Replied, ToolCall
from hermes_agent.decision.loop.waits import (
    Answered,
    ApprovalAsked,
    ChildReturned,
    ChildWait,
    Decided,
    DecidedBelow,
    Deferred,
    Delegated,
    Paused,
    QuestionAsked,
)
from hermes_agent.mesh.files import FileRef

SURELY_OFFERED = 120  # The last so many selected tools fit in any request, so finding one again changes nothing.
PROBLEM_TOOLS = 5
TOOL_CHARACTERS = 256  # No tool's name is longer, but one that the model made up may be.

Crashes = dict[str, list[str]]  # By tool, the arguments of writes that crashed.


@dataclass
class Round:
    """A model's reply, its calls that were not cut, and the feedback that followed their results.

    `ends_work` says that the run was out of steps or tokens, so its request told the model to answer.
    """

    seq: int
    reply: Replied
    calls: list[Call]
    ends_work: bool = False
    feedback: list[steps.Feedback] = field(default_factory=list)
    feedback_seq: int = 0

    @property
    def results(self) -> list[tuple[Call, Observed]]:
        """The calls that have ended, in the model's order."""
        return [(call, call.state.observed) for call in self.calls if isinstance(call.state, Done)]


class EndedTry(NamedTuple):
    """How a run ended, and the seconds that it had worked since it began or was last retried."""

    state: steps.Ending
    has_problems: bool
    worked: float


class RunState:
    """All that a run's log says about it.

    Attributes:
        worked: The seconds that count towards the timeout: not those in which no process had the run.
        endings: By step, each time that it has ended. A run that was retried has several.
        started: The first step, but with the user's roles and claims of now. `first_roles` are those that it gave.
        unknown: The attempts of its own writes whose outcome is unknown, by call.
        crashed: By tool, the arguments of each write that failed without promising that nothing happened. It
            includes those of its parent and its session, and `own_crashes` only its own and its children's.
        restored: Whether the store may have lost some of its steps, or of its parent's.
        open_calls: The calls that have not ended. Only the last reply can have any.
        tried: The rounds since the run began or was last retried. `feedback_counts` counts theirs, by kind.
        spent: The tokens that count towards the budget, estimated where the server counts none.
        unpriced: Whether `cost` leaves out a request, its own or a child's.
        models: The models that it asked itself, each with the first step that says so.
        called: Each tool that it or a child called, with an empty status, and again with each status other than `ok`.
        plans: The arguments of each plan that was accepted.
        windows: By provider, the context windows that turned out smaller than the config says, in tokens.
        turn: The number of its latest turn in its session, which has its steps after `after_seq`.
        compacted: The last compaction of that turn.
        turn_ends: By each step that ended a turn, that turn's number, or 0 if it has yet to be given one.
        is_aside: Whether it has let its session go on, at step `aside_seq`, and has not had the turn since.
        deciders: The users who have resumed it or responded to one of its requests.
        decisions: The run and the step of each decision on an approval, its own or a descendant's.
        last_pause: Its latest pause, even if that is over.
        tools_digest: That of the catalog whose tools its requests now offer.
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
        self.open_calls: list[Call] = []
        self.paused: Paused | None = None
        self.ended: steps.Ended | None = None
        self.end_time: float | None = None
        self._budget_reached: steps.BudgetReached | None = None
        self.input_tokens = self.cached_input_tokens = self.output_tokens = 0
        self.spent = 0
        self.cost: float | None = None
        self.unpriced = False
        self.models: dict[str, int] = {}
        self.called: dict[tuple[str, str], None] = {}
        self.tried: list[Round] = []
        self.feedback_counts: Counter[str] = Counter()
        self.noted: set[str] = set()
        self.compacted: steps.Compacted | None = None
        self.turns_left_out: steps.TurnsLeftOut | None = None
        self.windows = dict(first.step.chat.windows) if first.step.chat else {}
        self.plans: list[str] = []
        self.has_called = False
        self.worked = 0.0
        self.endings: dict[int, EndedTry] = {}
        self.unknown: dict[Call, Attempted | Deferred] = {}
        self._problems: dict[tuple[int, int], tuple[str, ...]] = {}
        self.crashed = {tool: list(calls) for tool, calls in first.step.crashed.items()}
        self.own_crashes: Crashes = {}
        self.descendants = 0
        self._returns: dict[Call, ChildReturned] = {}
        self.concealed: dict[str, None] = {}  # Its keys are the ids of its own and its children's concealed values.
        self.files: dict[FileRef, None] = {}  # Its keys are the files that its own and its children's calls returned.
        self.refused_files: frozenset[tuple[str, str]] = frozenset()  # Each is a provider, and a file's id.
        self.deciders: set[str] = set()
        self.decisions: dict[tuple[str, int], None] = {}
        self.last_pause: Paused | None = None
        self.tools_digest = ""
        self.turn = self.after_seq = self.aside_seq = self.prepared_seq = self._compacted_seq = 0
        self.turn_time = first.time
        self.turn_ends: dict[int, int] = {}
        self.is_aside = False
        self._calls: dict[tuple[int, int], Call] = {}

    @classmethod
    def replay(cls, run_id: str, entries: Iterable[Entry]) -> "RunState":
        first, *rest = entries
        state = cls(run_id, first)
        for entry in rest:
            state.apply(entry)
        return state

    def apply(self, entry: Entry) -> None:
        step = entry.step
        if not (isinstance(step, steps.Claimed) or self.is_aside):
            self.worked += max(0, entry.time - self.last_time)
        self.seq, self.last_time = entry.seq, entry.time
        if isinstance(step, (Observed, ChildReturned, Paused)) and step.concealed:
            self.concealed |= dict.fromkeys(step.concealed)
        if isinstance(step, (Observed, ChildReturned)) and step.files and not self.call(step).answer:
            self.files |= dict.fromkeys(step.files)
        match step:
            case CallStep():
                self._move(self.call(step), step)
            case steps.Prepared():
                self.prepared, self.selected, self.tools_digest = step, step.selected, step.tools_digest
                if step.policy_version:
                    self.started = replace(self.started, policy_version=step.policy_version)
                merge_crashes(self.crashed, step.crashed)
                if step.after_seq != self.after_seq:
                    self.turn_time = entry.time
                self.is_aside, self.prepared_seq = False, entry.seq
                self.place(step.turn, step.after_seq)
            case steps.ToolsChanged():
                self.tools_digest = step.tools_digest
            case steps.Recalled():
                self.recalled = step
            case steps.ToolsFound() if not set(step.tools).issubset((self.selected or ())[-SURELY_OFFERED:]):
                self.selected = (*(name for name in self.selected or () if name not in step.tools), *step.tools)
            case Replied():
                calls = [Call(entry.seq, at, each) for at, each in enumerate(step.calls) if not each.cut]
                self._calls |= {(entry.seq, call.position): call for call in calls}
                self.called |= {(call.proposal.tool[:TOOL_CHARACTERS], ""): None for call in calls}
                self.rounds.append(Round(entry.seq, step, calls, step.final and not self.is_correcting_answer))
                self.tried.append(self.rounds[-1])
                self.open_calls = list(calls)
                self._count(step, step.estimate)
            case steps.Feedback():
                self.rounds[-1].feedback.append(step)
                self.rounds[-1].feedback_seq = entry.seq
                self.feedback_counts[step.kind] += 1
            case steps.Noted():
                self.noted.add(step.kind)
            case steps.Compacted():
                self.compacted, self._compacted_seq = step, entry.seq
                self._count(step, 0)
            case steps.TurnsLeftOut():
                self.turns_left_out = step
            case steps.TokensSpent():
                self._count(step, 0)
            case steps.Overflowed():
                self.windows[step.provider] = step.window
                self._count(step, 0)
            case WaitResponse():
                call = next(each for each in self.open_calls if each.wait and each.wait.id == step.wait_id)
                call.state = step.resolve(call)
                self.deciders.add(step.by)
                self.paused = self.paused if self.wait_requests else None
                if isinstance(step, Decided):
                    self.decisions[self.run_id, entry.seq] = None
            case DecidedBelow():
                self.decisions[step.run_id, step.seq] = None
            case Paused():
                self.paused = self.last_pause = step
                if self.may_wait_aside and not self.is_aside and self._lets_session_go_on():
                    self._end_turn()
                    self.is_aside, self.aside_seq = True, entry.seq
            case steps.Resumed():
                self.paused = None
                self.deciders.add(step.by)
            case steps.Retried():
                self.ended, self.end_time, self.prepared, self.worked = None, None, None, 0
                self.feedback_counts, self.windows = Counter(), {}
                self.tried = self.rounds[-1:] if self.open_calls else []
                self.restored = self.restored or step.restored
                merge_crashes(self.crashed, step.crashed)
                self._interrupt_calls(step)
                if self.rounds and not self.rounds[-1].calls:  # The answer that failed is asked for again.
                    self.rounds.pop()
                    self._find_open_calls()
            case steps.Restored():
                self.restored = True
                self.paused = self.last_pause = Paused(requested=True)
                self._interrupt_calls(step)
            case steps.RolesChanged():
                self.started = replace(self.started, roles=step.roles)
            case steps.ClaimsChanged():
                self.started = replace(self.started, claims_json=step.claims_json)
            case steps.FilesRefused():
                self.refused_files |= {(step.provider, each) for each in step.file_ids}
            case steps.BudgetReached():
                self._budget_reached = step
            case steps.Claimed():
                self._budget_reached = None
            case steps.Ended():
                self.ended, self.end_time, self.paused = step, entry.time, None
                self._interrupt_calls(step)
                self._end_turn()
                self.is_aside = False
                self.endings[entry.seq] = EndedTry(step.state, bool(self._problems), self.worked)

    def place(self, turn: int, after_seq: int) -> None:
        """Makes the steps after `after_seq` the session's turn of this number."""
        self.turn, self.after_seq = turn, after_seq
        self.compacted = self.compaction_in(turn, after_seq) if turn else self.compacted

    def compaction_in(self, turn: int, after_seq: int) -> steps.Compacted | None:
        """Its last compaction, if that holds for such a turn. One of format 1 may lack the session's beginning."""
        through = self.compacted.through_turn if self.compacted and self._compacted_seq > after_seq else None
        return self.compacted if through is not None and through < turn else None

    @property
    def needs_turn(self) -> bool:
        return self.prepared is None or self.is_aside

    @property
    def may_wait_aside(self) -> bool:
        """Whether it is paused for nothing that must hold up its session, as a person's pause does."""
        if not self.started.session or self.paused is None or self.paused.requested:
            return False
        return bool(asked := self._paused_on()) and all(each.waits_for for each in asked)

    @property
    def name(self) -> str:
        """The state as users see it: one of machine.TRANSITIONS."""
        if self.ended:
            return self.ended.state
        if self.paused:
            return "paused"
        if self.needs_turn:
            return "pending"
        return "waiting_tool" if self.open_calls else "running"

    @property
    def at_rest(self) -> bool:
        """Whether the run has ended or is paused, so that no process needs to drive it."""
        return bool(self.ended or self.paused)

    @property
    def budget_reached(self) -> steps.BudgetReached | None:
        """The budget that the run has failed for, if it has."""
        return self._budget_reached if self.name == "failed" else None

    @property
    def problems(self) -> tuple[str, ...]:
        """The statuses other than `ok` among its calls and its children's, each once, in the model's order."""
        if not self._problems:
            return ()
        return tuple(dict.fromkeys(status for place in sorted(self._problems) for status in self._problems[place]))

    @property
    def problem_tools(self) -> list[str]:
        """The first few tools whose calls, or those of its children, ended with one of its `problems`."""
        problems = self.problems
        return list(dict.fromkeys(tool for tool, status in self.called if status in problems))[:PROBLEM_TOOLS]

    @property
    def is_correcting_answer(self) -> bool:
        """Whether the model was told to answer again. It may then make no call, which might repeat a write."""
        return any(each.kind == "output" for round_ in self.rounds[-1:] for each in round_.feedback)

    @property
    def wait_requests(self) -> list[WaitRequest]:
        """What its own calls wait for from outside the mesh."""
        return [call.wait for call in self.open_calls if isinstance(call.wait, WaitRequest)]

    @property
    def answers(self) -> list[Answered]:
        """What people have answered to its own questions."""
        calls = self._calls.values() if self.started.agent.ask_user else ()
        return [call.answer for call in calls if call.answer]

    @property
    def attachments(self) -> tuple[FileRef, ...]:
        """The files that came with its task, and with the answers to its questions."""
        answered = [file for each in self.answers for file in each.attachments]
        return tuple(dict.fromkeys([*self.started.attachments, *answered]))

    @property
    def children(self) -> dict[Call, ChildWait]:
        """The calls that wait for a child run."""
        return {call: call.wait for call in self.open_calls if isinstance(call.wait, ChildWait)}

    @property
    def awaited(self) -> list[str]:
        """The ids of the children that are not known to have ended."""
        return [child.id for child in self.children.values() if child.state in ("running", "paused")]

    @property
    def waits_for_children(self) -> bool:
        return self.paused is not None and self.paused.until == "child_moves"

    def call(self, step: CallStep) -> Call:
        return self._calls[step.reply_seq, step.position]

    def returned(self, call: Call) -> ChildReturned:
        """The totals of a call's child that this run's own include."""
        return self._returns.get(call) or ChildReturned(reply_seq=0, position=0, state="")

    def proposed(self, step: CallStep) -> ToolCall:
        return self.call(step).proposal

    def arguments(self, observed: Observed) -> str:
        return observed.arguments_json or self.call(observed).arguments

    def shown_arguments(self, observed: Observed) -> str:
        return self.call(observed).without_bound(self.arguments(observed))

    def observations(self) -> Iterator[Observed]:
        """The outcomes of its calls, in the model's order, whichever ended first."""
        return (observed for round_ in self.rounds for _, observed in round_.results)

    def role_change(self, held: Collection[str], *, among: Sequence[str] | None = None) -> list[steps.Step]:
        """The step, if any, that cuts the run's roles, or else those in `among`, down to the ones `held`."""
        roles = tuple(role for role in (self.started.roles if among is None else among) if role in held)
        return [] if roles == self.started.roles else [steps.RolesChanged(roles=roles)]

    def call_key(self, call: Call) -> str:
        """What names a call to its tool. It is the same for each attempt."""
        return self.started.call_key or f"{self.run_id}.{call.reply_seq}.{call.position}"

    def ref(self, observed: Observed) -> str:
        """How the model names a result. It is short, and unique within a session."""
        return f"{self.run_id[-6:]}-{observed.reply_seq}-{observed.position}"

    def _end_turn(self) -> None:
        if self.started.session:
            self.turn_ends[self.seq] = 0 if self.needs_turn else self.turn

    def _paused_on(self) -> list[WaitRequest]:
        return [each.asked for each in (self.paused and self.paused.on_children) or ()] or self.wait_requests

    def _lets_session_go_on(self) -> bool:
        """A question always does, or a message that was sent just before it would be refused."""
        talks = self.started.agent.talk_while_waiting
        return talks or all(isinstance(each, QuestionAsked) for each in self._paused_on())

    def _count(self, step: steps.UsageStep, estimate: int) -> None:
        self.input_tokens += step.input_tokens
        self.cached_input_tokens += step.cached_input_tokens
        self.output_tokens += step.output_tokens
        self.spent += (step.input_tokens or estimate) + step.output_tokens
        if step.cost is not None:
            self.cost = (self.cost or 0) + step.cost
        elif step.model or step.input_tokens or step.output_tokens:
            self.unpriced = True
        if step.model:
            self.models.setdefault(step.model, self.seq)

    def _move(self, call: Call, step: CallStep) -> None:
        """Puts a call in the state that a step about it leads to."""
        if isinstance(step, Observed | ApprovalAsked):
            call.bound += step.bound
        match step:
            case Attempted():
                call.state, call.deferred = Sent(step), None
            case steps.NotRun():
                if call.attempt:
                    call.unrun_attempts = (*call.unrun_attempts[-1:], call.attempt.attempt)
                call.state = Proposed()
                call.renewed += (step.renewed,) if step.renewed else ()
            case Observed():
                self._record_outcome(call, step)
                call.state, call.done_seq = Done(step), self.seq
            case Deferred():
                call.state, call.deferred = Waiting(step), step
            case WaitRequest():
                call.state = Waiting(step)
            case Delegated():
                call.state, call.child_id = Waiting(ChildWait(step.run_id)), step.run_id
            case ChildReturned():
                self._add_totals(call, step)
                if isinstance(call.wait, ChildWait):
                    call.state = Waiting(replace(call.wait, state=step.state))
        self._find_open_calls()

    def _find_open_calls(self) -> None:
        calls = self.rounds[-1].calls if self.rounds else ()
        self.open_calls = [call for call in calls if not isinstance(call.state, Done)]

    def _interrupt_calls(self, event: steps.Ended | steps.Retried | steps.Restored) -> None:
        """An approval that has not been used lapses, and each wait says what becomes of it."""
        for call in self.open_calls:
            call.approvals = ()
            if call.wait:
                call.state = Waiting(left) if (left := call.wait.after(event)) else Proposed()

    def _record_outcome(self, call: Call, step: Observed) -> None:
        proposal = call.proposal
        self._add_problems(step, step.status)
        if step.status != "ok":
            self.called[proposal.tool[:TOOL_CHARACTERS], step.status] = None
        if not proposal.is_builtin("plan"):
            self.has_called |= bool(proposal.effect and not proposal.refusal and not proposal.truncated)
        elif step.status == "ok":
            self.plans.append(proposal.arguments)
        if proposal.effect == "write" and step.status == "outcome_unknown" and (sent := call.attempt or call.deferred):
            self.unknown[call] = sent
        elif proposal.effect == "write" and step.status == "error" and not step.declined:
            self._add_crashes({proposal.tool: [self.arguments(step)]})

    def _add_totals(self, call: Call, step: ChildReturned) -> None:
        """A child that is resumed or retried returns more than once, so only what it has added since counts."""
        before = self.returned(call)
        self._returns[call] = step
        self.called |= dict.fromkeys(step.called)
        self.unpriced |= step.unpriced or (step.cost is None and step.input_tokens + step.output_tokens > 0)
        self._add_problems(step, *step.problems, *["outcome_unknown"] * bool(step.unknown))
        self.descendants += step.runs - before.runs
        self.spent += step.spent - before.spent
        self.input_tokens += step.input_tokens - before.input_tokens
        self.cached_input_tokens += step.cached_input_tokens - before.cached_input_tokens
        self.output_tokens += step.output_tokens - before.output_tokens
        if step.cost is not None:
            self.cost = (self.cost or 0) + step.cost - (before.cost or 0)
        self._add_crashes(step.crashed)

    def _add_crashes(self, crashed: Crashes) -> None:
        merge_crashes(self.crashed, crashed)
        merge_crashes(self.own_crashes, crashed)

    def _add_problems(self, step: CallStep, *statuses: str) -> None:
        if problems := [status for status in statuses if status != "ok"]:
            place = (step.reply_seq, step.position)
            self._problems[place] = (*self._problems.get(place, ()), *problems)


def merge_crashes(crashed: Crashes, more: Crashes) -> None:
    for tool, calls in more.items():
        crashed[tool] = list(dict.fromkeys([*crashed.get(tool, ()), *calls]))
