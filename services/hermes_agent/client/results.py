"""What the clients return."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from hermes_agent.mesh.proto.v1 import decision_pb2 as pb
from hermes_wire import jsontext, outcomes, specs


@dataclass(frozen=True, kw_only=True)
class Usage:
    input_tokens: int
    output_tokens: int


@dataclass(frozen=True, kw_only=True)
class Call:
    """A tool call that has ended. `arguments` is what the tool received, or the text as sent if that was not JSON."""

    tool: str
    arguments: Any
    status: str
    result: Any = None
    error: str | None = None
    rule: str | None = None  # by which the router refused it


@dataclass(frozen=True, kw_only=True)
class Approval:
    """A call that waits for a person: the run's `user`, or a holder of one of `roles`.

    `arguments` is exactly what the tool would receive, and `decidable` says whether this caller may decide.
    """

    approval_id: str
    run_id: str
    user: str
    task: str
    tool: str
    arguments: Any
    reason: str
    roles: list[str]
    ask_time: datetime
    expire_time: datetime | None
    decidable: bool
    outcome_ids: list[str] = field(default_factory=list)  # the unknown outcomes that the call could repeat


@dataclass(frozen=True, kw_only=True)
class Change:
    run_id: str
    seq: int
    state: str
    time: datetime


@dataclass(frozen=True, kw_only=True)
class Notice:
    """What happened in a step that is neither a reply nor a call, such as `approved`, and who did it."""

    kind: str
    text: str
    by: str | None


@dataclass(frozen=True, kw_only=True)
class Run:
    """One task. In a list of runs, `calls` is empty and long texts are shortened."""

    run_id: str
    state: str
    answer: str | None
    output: Any
    error: str | None
    trace_id: str
    calls: list[Call]
    usage: Usage
    input: str
    agent: str
    user: str
    actor: str | None = None
    session: str | None
    start_time: datetime
    end_time: datetime | None
    approvals: list[Approval] = field(default_factory=list)
    seq: int = 0
    cost: float | None = None
    plan: dict[str, Any] | None = None
    parent_run_id: str | None = None
    child_run_ids: list[str] = field(default_factory=list)
    trigger: str | None = None
    token_budget: int | None = None
    problems: list[str] = field(default_factory=list)  # the statuses other than `ok`, its children's included


@dataclass(frozen=True, kw_only=True)
class ProposedCall:
    """A call as the model asked for it. One that is `cut` is not made."""

    tool: str
    arguments: Any
    cut: bool


@dataclass(frozen=True, kw_only=True)
class Reply:
    model: str
    text: str
    reasoning: str
    calls: list[ProposedCall]
    usage: Usage
    cost: float | None = None


@dataclass(frozen=True, kw_only=True)
class Step:
    """A stored step: the model's `reply`, the `call` at `position` in the reply of step `reply_seq`, or a `notice`."""

    seq: int
    time: datetime
    seconds: float
    reply: Reply | None = None
    call: Call | None = None
    reply_seq: int | None = None
    position: int | None = None
    notice: Notice | None = None
    state: str = "running"  # the run's, after this step


@dataclass(frozen=True, kw_only=True)
class Text:
    """A piece of what the model is writing. If `restarted`, drop the pieces since the last Step."""

    text: str
    restarted: bool = False


@dataclass(frozen=True, kw_only=True)
class ToolInfo:
    name: str
    description: str
    parameters: dict[str, Any]
    effect: str
    tags: list[str]
    server: str


@dataclass(frozen=True, kw_only=True)
class RememberedFact:
    """`score` is set in a search."""

    fact_id: str
    text: str
    time: datetime
    expire_time: datetime
    score: float | None


def fact(message: pb.Fact) -> RememberedFact:
    return RememberedFact(
        fact_id=message.fact_id,
        text=message.text,
        time=message.time.ToDatetime(UTC),
        expire_time=message.expire_time.ToDatetime(UTC),
        score=message.score if message.HasField("score") else None,
    )


def call(message: pb.Call) -> Call:
    return Call(
        tool=message.tool,
        arguments=arguments(message.arguments_json),
        status=outcomes.STATUS_NAMES.get(message.status, "error"),
        result=jsontext.parse(message.result_json or "null"),
        error=message.error or None,
        rule=message.rule or None,
    )


def run(message: pb.Run, calls: list[Call]) -> Run:
    return Run(
        run_id=message.run_id,
        state=_state(message.state),
        answer=message.answer if message.HasField("answer") else None,
        output=jsontext.parse(message.output_json or "null"),
        cost=message.cost if message.HasField("cost") else None,
        plan=jsontext.parse(message.plan_json or "null"),
        error=message.error or None,
        trace_id=message.trace_id,
        calls=calls,
        usage=_usage(message.usage),
        input=message.input,
        agent=message.agent,
        user=message.user,
        actor=message.actor or None,
        session=message.session or None,
        start_time=message.start_time.ToDatetime(UTC),
        end_time=message.end_time.ToDatetime(UTC) if message.HasField("end_time") else None,
        approvals=[approval(each) for each in message.approvals],
        seq=message.seq,
        parent_run_id=message.parent_run_id or None,
        child_run_ids=list(message.child_run_ids),
        trigger=message.trigger or None,
        token_budget=message.token_budget or None,
        problems=[outcomes.STATUS_NAMES.get(status, "error") for status in message.problems],
    )


def step(message: pb.Step) -> Step:
    seen, told = message.observation if message.HasField("observation") else None, message.notice
    return Step(
        seq=message.seq,
        time=message.time.ToDatetime(UTC),
        seconds=message.latency.ToMicroseconds() / 1e6,
        reply=_reply(message.reply) if message.HasField("reply") else None,
        call=call(seen.call) if seen else None,
        reply_seq=seen.reply_seq if seen else None,
        position=seen.position if seen else None,
        notice=Notice(kind=told.kind, text=told.text, by=told.by or None) if message.HasField("notice") else None,
        state=_state(message.state),
    )


def approval(message: pb.Approval) -> Approval:
    return Approval(
        approval_id=message.approval_id,
        run_id=message.run_id,
        user=message.user,
        task=message.task,
        tool=message.tool,
        arguments=jsontext.parse(message.arguments_json or "null"),
        reason=message.reason,
        roles=list(message.roles),
        ask_time=message.ask_time.ToDatetime(UTC),
        expire_time=message.expire_time.ToDatetime(UTC) if message.HasField("expire_time") else None,
        decidable=message.decidable,
        outcome_ids=list(message.outcome_ids),
    )


def change(message: pb.RunChange) -> Change:
    return Change(
        run_id=message.run_id, seq=message.seq, state=_state(message.state), time=message.time.ToDatetime(UTC)
    )


def tool(listed: pb.ListedTool) -> ToolInfo:
    spec = listed.tool
    return ToolInfo(
        name=spec.name,
        description=spec.description,
        parameters=jsontext.parse_object(spec.parameters_json),
        effect=specs.EFFECT_NAMES.get(spec.effect, "write"),
        tags=list(spec.tags),
        server=listed.server,
    )


def _state(number: "pb.RunState.ValueType") -> str:
    return pb.RunState.Name(number).removeprefix("RUN_STATE_").lower()


def _reply(said: pb.Reply) -> Reply:
    calls = [ProposedCall(tool=c.tool, arguments=arguments(c.arguments_json), cut=c.cut) for c in said.calls]
    usage, cost = _usage(said.usage), said.cost if said.HasField("cost") else None
    return Reply(model=said.model, text=said.text, reasoning=said.reasoning, calls=calls, usage=usage, cost=cost)


def _usage(usage: pb.Usage) -> Usage:
    return Usage(input_tokens=usage.input_tokens, output_tokens=usage.output_tokens)


def arguments(text: str) -> Any:
    """Parsed, or the text itself if it is not JSON."""
    try:
        value = jsontext.parse(text)
        jsontext.dump(value)  # `1e999` parses, to a number that JSON cannot hold
    except ValueError:
        return text
    return value
