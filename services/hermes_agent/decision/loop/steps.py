"""What a run's log is made of. These are stored as JSON, so a new field needs a default and none is ever renamed."""

from dataclasses import dataclass, field
from typing import Any, Literal

Effect = Literal["read", "idempotent", "write"]
Ending = Literal["succeeded", "failed", "timeout", "cancelled"]


@dataclass(frozen=True, kw_only=True)
class AgentSpec:
    """The agent as it was when the run began."""

    name: str
    model: str = "default"
    instructions: str = ""
    tools: tuple[str, ...] = ("*",)
    max_steps: int = 8
    timeout: float = 300
    parallel_calls: Literal["safe", "all", "none"] = "safe"
    view: str = ""


@dataclass(frozen=True, kw_only=True)
class Started:
    """Always the first step.

    Attributes:
        program: The Python Agent whose own tools the run needs, so that no other process may drive it.
        traceparent: The run's first span, of which those of later stretches are children.
        caller_traceparent: That span's own parent.
    """

    input: str
    agent: AgentSpec
    user: str
    roles: tuple[str, ...] = ()
    actor: str = ""
    address: str = ""
    session: str = ""
    context_json: str = ""
    timezone: str = "UTC"
    program: str = ""
    traceparent: str = ""
    caller_traceparent: str = ""

    @property
    def trace_id(self) -> str:
        return self.traceparent[3:35]


@dataclass(frozen=True, kw_only=True)
class Claimed:
    """A process has taken the run on. `recovered` says that the one before it did not let go."""

    span_id: str
    recovered: bool = False


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """What the prompt begins with: the tools on offer, and the session's earlier runs, oldest first."""

    tools_digest: str
    history: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Proposed:
    """One call in a reply.

    Attributes:
        id: The model's own, which may be empty or repeated. Nothing is keyed on it.
        tool: The tool's own name, or the name as written if no such tool was offered.
        effect: None if no such tool was offered.
        cut: The call is logged, and neither made nor shown to the model again.
        truncated: The reply was stopped in this call, so it is answered but never made.
        extra: Provider fields, to be sent back untouched.
    """

    id: str = ""
    tool: str
    arguments: str = "{}"
    effect: Effect | None = None
    cut: bool = False
    truncated: bool = False
    extra: dict[str, Any] = field(default_factory=dict)

    @property
    def has_effect(self) -> bool:
        return self.effect in ("write", "idempotent")


@dataclass(frozen=True, kw_only=True)
class Replied:
    """`provider` identifies the endpoint and model that may be sent `extra` again."""

    model: str = ""
    provider: str = ""
    text: str = ""
    reasoning: str = ""
    calls: tuple[Proposed, ...] = ()
    finish_reason: str = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    extra: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Attempted:
    """A call is about to be sent. Without this step, it was not."""

    reply_seq: int
    position: int
    attempt: str
    span_id: str = ""


@dataclass(frozen=True, kw_only=True)
class NotRun:
    """The call's last attempt is known to have made no write, and never will. Only now may another follow."""

    reply_seq: int
    position: int
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class ApprovalAsked:
    """The call was not run, and waits for a person: the run's user, or with `roles`, a holder of one."""

    reply_seq: int
    position: int
    approval_id: str
    arguments_json: str
    reason: str = ""
    roles: tuple[str, ...] = ()
    allow_self: bool = False
    expires_at: float | None = None


@dataclass(frozen=True, kw_only=True)
class Decided:
    """`arguments_json` is what was approved, which `edited` says is not what was asked for."""

    approval_id: str
    verdict: Literal["approved", "rejected", "expired"]
    by: str = ""
    roles: tuple[str, ...] = ()
    actor: str = ""
    arguments_json: str = ""
    edited: bool = False
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class Paused:
    """Until its approvals are decided, or if it was `requested`, until it is resumed."""

    requested: bool = False
    by: str = ""


@dataclass(frozen=True, kw_only=True)
class Resumed:
    by: str = ""


@dataclass(frozen=True, kw_only=True)
class Retried:
    by: str = ""


@dataclass(frozen=True, kw_only=True)
class Observed:
    """A call has ended. `arguments_json` is what the tool received, if the call got that far."""

    reply_seq: int
    position: int
    status: str
    arguments_json: str = ""
    result_json: str = ""
    error: str = ""
    declined: bool = False  # with `error`: the tool promised that nothing happened


@dataclass(frozen=True, kw_only=True)
class Ended:
    state: Ending
    answer: str | None = None
    error: str = ""


Step = (
    Started
    | Claimed
    | Prepared
    | Replied
    | Attempted
    | NotRun
    | Observed
    | ApprovalAsked
    | Decided
    | Paused
    | Resumed
    | Retried
    | Ended
)


@dataclass(frozen=True)
class Entry:
    """A step in its place. `time` is when it ended, in seconds since the epoch."""

    seq: int
    time: float
    latency: float
    step: Step
