"""A tool call and its state, which is always one of Proposed, Sent, Waiting and Done.

Its abstract classes are no ABCs, for which `isinstance` is slow, since every step of a run is tested against them.
"""

from abc import abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypedDict

from hermes_agent.decision.loop.steps import Attempted, CallStep, Ended, Observed, Restored, Retried, Step, ToolCall
from hermes_wire import jsontext

if TYPE_CHECKING:
    from hermes_agent.decision.loop.waits.approval import Decided
    from hermes_agent.decision.loop.waits.connection import ConnectionClosed
    from hermes_agent.decision.loop.waits.question import Answered
    from hermes_agent.decision.loop.waits.ticket import Deferred


class Wait:
    """A reason for a call to wait. Each kind has a file in `waits/`."""

    @property
    @abstractmethod
    def id(self) -> str:
        """An id from `store.ids.new_id`."""

    def after(self, event: Ended | Retried | Restored) -> "Wait | None":
        """What is left of the wait after this happens to its run. With None, the call is Proposed again."""
        return None


class WaitRequest(CallStep, Wait):
    """A step by which a call waits for someone outside the mesh. Its run pauses, and holds no process.

    A WaitResponse ends the wait. It comes from the run's user or, with `roles`, from someone who has one of them,
    which the run's user may be only with `allow_self`.

    A kind that sets `waits_for`, to words for the model, lets its session go on under `talk_while_waiting`.
    """

    waits_for: ClassVar[str] = ""

    roles: tuple[str, ...] = ()
    allow_self: bool = False
    expires_at: float | None = None

    def has_expired(self, now: float) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def shown_arguments(self) -> str:
        """The call's arguments as a model may see them, if the request holds them."""
        return ""

    @abstractmethod
    def refusal(self, user: str) -> str:
        """What someone who may not respond is told. `user` is the run's."""

    @abstractmethod
    def expiry(self) -> "WaitResponse":
        """The step that ends the wait if nobody responds in time."""


class WaitResponse(Step):
    """A step that ends the wait of a WaitRequest. `by` is the user who responded."""

    by: str = ""

    @property
    @abstractmethod
    def wait_id(self) -> str: ...

    @abstractmethod
    def resolve(self, call: "Call") -> "Proposed | Waiting":
        """Returns the state that the call goes on in. It may also note on the call what was given."""


@dataclass(frozen=True)
class Proposed:
    """The call is not under way, and has not run. With an `outcome`, it ends with that and is never sent."""

    outcome: Observed | None = None


@dataclass(frozen=True)
class Sent:
    """An attempt is stored, so the call may have reached its tool."""

    attempt: Attempted


@dataclass(frozen=True)
class Waiting:
    wait: Wait


@dataclass(frozen=True)
class Done:
    observed: Observed


class Place(TypedDict):
    """The fields by which a CallStep names its call."""

    reply_seq: int
    position: int


@dataclass
class Call:
    """A call that a model proposed, with the approvals that it was given and the child run that it was delegated to."""

    reply_seq: int
    position: int
    proposal: ToolCall
    state: Proposed | Sent | Waiting | Done = Proposed()
    approvals: tuple["Decided", ...] = ()
    verdict: "Decided | None" = None  # This is the verdict on its last approval.
    before_edit: str = ""  # The last approver who changed its arguments was shown these.
    answer: "Answered | None" = None  # This is the user's, if the call is a question.
    deferred: "Deferred | None" = None  # Its last attempt was answered with Pending.
    connections: tuple["ConnectionClosed", ...] = ()  # Each ended a wait for a connection.
    child_id: str = ""
    bound: tuple[str, ...] = ()  # Policy has set these arguments.
    renewed: tuple[str, ...] = ()  # These connections' tokens were refused in earlier attempts, and renewed.
    unrun_attempts: tuple[str, ...] = ()  # These are the last two, as one may have held the other's quota.
    done_seq: int = 0  # This is the step that ended it.

    def __hash__(self) -> int:
        return hash((self.reply_seq, self.position))

    @property
    def place(self) -> Place:
        return {"reply_seq": self.reply_seq, "position": self.position}

    @property
    def attempt(self) -> Attempted | None:
        return self.state.attempt if isinstance(self.state, Sent) else None

    @property
    def wait(self) -> Wait | None:
        return self.state.wait if isinstance(self.state, Waiting) else None

    @property
    def observed(self) -> Observed | None:
        return self.state.observed if isinstance(self.state, Done) else None

    @property
    def arguments(self) -> str:
        """What was last approved, or else what the model wrote."""
        return self.approvals[-1].arguments_json if self.approvals else self.proposal.arguments

    @property
    def is_queued(self) -> bool:
        """Whether it has neither run nor had its wait, and waits for nothing but the calls before it."""
        return self.state == Proposed() and not (self.approvals or self.connections)

    def without_bound(self, arguments_json: str) -> str:
        """The arguments as a model may see them."""
        if not self.bound:
            return arguments_json
        return jsontext.dump(
            {k: v for k, v in jsontext.parse_object(arguments_json, exact=True).items() if k not in self.bound}
        )

    def failure(self, status: str, error: str) -> Observed:
        """The step that ends the call without a result."""
        failed = Observed(**self.place, status=status, error=error)
        return self.deferred.ending(failed) if self.deferred else failed
