"""OpenAI's chat completions and models, where a model is an agent or `team:NAME`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel, Field

from hermes_agent.client import Run, Step
from hermes_agent.gateway import chat_concealed, conversation, errors, sse
from hermes_agent.gateway.bodies import Json
from hermes_agent.gateway.callers import Caller, Forwarded
from hermes_agent.gateway.conversation import ChatMessage
from hermes_agent.gateway.errors import Refusal
from hermes_agent.mesh import refusals

router = APIRouter(tags=["OpenAI-compatible"])


class StreamOptions(BaseModel):
    include_usage: bool | None = None


class Chat(BaseModel):
    """A chat request. Other keys, such as `temperature` and `tools`, are ignored: the agent's config decides."""

    model: str
    messages: Annotated[list[ChatMessage], Field(min_length=1, max_length=10_000)]
    stream: bool | None = None
    stream_options: StreamOptions | None = None
    n: Literal[1] | None = None


@router.get("/models")
async def list_models(caller: Caller) -> Response:
    """The agents and teams that the caller may start."""
    return Json({"object": "list", "data": [_model(name) for name in await _names(caller)]})


@router.get("/models/{model:path}")
async def get_model(model: str, caller: Caller) -> Response:
    await _check_model(model, caller)
    return Json(_model(model))


@router.post("/chat/completions", responses=sse.DESCRIBED)
async def complete_chat(chat: Chat, caller: Caller, request: Request) -> Response:
    """Runs the user's last message as a task. The completion's id is `chatcmpl-` and the run's."""
    task, typed = conversation.task(chat.messages), conversation.typed(chat.messages)
    await _check_model(chat.model, caller)
    run = await request.app.state.chat_retries.start(caller, chat.model, task, typed, request.headers)
    console = (request.app.state.console_url or str(request.base_url)).rstrip("/")
    if chat.stream:
        chunks = _chunks(chat, run, caller, console)
        return sse.Stream(chunks, failure=lambda error: sse.event(None, errors.as_openai(error)))
    run = await caller.client.wait(run.run_id, **caller.who)
    text, reason = _reply(run, console)
    message = {"role": "assistant", "content": text, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
    return Json(_head(chat, run, "chat.completion") | {"choices": [choice], "usage": _usage(run)} | _extras(run))


async def _chunks(chat: Chat, run: Run, caller: Forwarded, console: str) -> AsyncGenerator[bytes]:
    """A streamed completion. Its answer comes whole, since earlier text may yet lead to a call, or be rejected."""
    with_usage = chat.stream_options and chat.stream_options.include_usage
    head = _head(chat, run, "chat.completion.chunk") | ({"usage": None} if with_usage else {})

    def chunk(reason: str | None = None, **delta: str) -> bytes:
        return sse.event(None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk(role="assistant", content="")
    async with aclosing(caller.client.watch(run.run_id, **caller.who)) as events:
        async for event in events:
            if isinstance(event, Step) and event.call:
                yield chunk(reasoning_content=f"{event.call.tool}: {event.call.status}\n")
            elif isinstance(event, Run):
                run = event
    text, reason = _reply(run, console)
    yield chunk(content=text)
    head |= _extras(run)
    yield chunk(reason)
    if with_usage:
        yield sse.event(None, head | {"choices": [], "usage": _usage(run)})
    yield b"data: [DONE]\n\n"


def _reply(run: Run, console: str) -> tuple[str, str]:
    """The text and the finish reason. A failure is a 424, since clients repeat a request that gets a 5xx."""
    link = f"{console}/#/runs/{run.run_id}"
    warning = _unknown_outcome_warning(run, link) + chat_concealed.block(run.concealed)
    if run.state == "paused":
        tools = ", ".join(dict.fromkeys(f"`{approval.tool}`" for approval in run.approvals))
        why = f"until a person approves or rejects {tools}" if tools else "until it is resumed"
        return f"This task is not finished. Run {run.run_id} is paused {why}. It goes on at {link}{warning}", "stop"
    if run.state == "succeeded" or run.answer:
        is_json = run.output is not None  # A program parses it, and reads `problems` and `concealed`.
        return (run.answer or "") + ("" if is_json else warning), "stop" if run.state == "succeeded" else "length"
    ending = f"Run {run.run_id} ended in the state `{run.state}`. {run.error or ''}".strip()
    failure = Refusal(ending + warning, "ABORTED", status=424)
    if run.budget and not (run.calls or run.child_run_ids):  # Clients repeat a 429, which must repeat no call.
        failure = Refusal(ending, "RESOURCE_EXHAUSTED")
    failure.budget = run.budget
    failure.retry_after = refusals.seconds_until(run.room_time.timestamp()) if run.room_time else None
    raise failure


def _unknown_outcome_warning(run: Run, link: str) -> str:
    """A paragraph on the writes whose outcome is unknown, since the model may say that they worked or failed."""
    if "outcome_unknown" not in run.problems:
        return ""
    tools = ", ".join(dict.fromkeys(f"`{call.tool}`" for call in run.calls if call.status == "outcome_unknown"))
    return (
        f"\n\nWarning from Hermes: it is not known whether {tools or 'a write of this task'} took effect. "
        f"Check before you ask again, and record what you find at {link}"
    )


def _extras(run: Run) -> dict[str, Any]:
    """The keys that Hermes adds to a completion, where they have a value."""
    concealed = [vars(each) | {"expire_time": each.expire_time.isoformat()} for each in run.concealed]
    return {key: value for key, value in (("problems", run.problems), ("concealed", concealed)) if value}


def _head(chat: Chat, run: Run, kind: str) -> dict[str, Any]:
    created = int(run.start_time.timestamp())
    return {"id": f"chatcmpl-{run.run_id}", "object": kind, "created": created, "model": chat.model}


def _usage(run: Run) -> dict[str, Any]:
    sent, written = run.usage.input_tokens, run.usage.output_tokens
    return {
        "prompt_tokens": sent,
        "completion_tokens": written,
        "total_tokens": sent + written,
        "prompt_tokens_details": {"cached_tokens": run.usage.cached_input_tokens},
    }


def _model(name: str) -> dict[str, Any]:
    return {"id": name, "object": "model", "created": 0, "owned_by": "hermes"}


async def _names(caller: Forwarded) -> list[str]:
    known = await caller.client.list_agents(**caller.who)
    return [*(agent.name for agent in known.agents), *(f"team:{team.name}" for team in known.teams)]


async def _check_model(model: str, caller: Forwarded) -> None:
    if model not in (names := await _names(caller)):
        known = ", ".join(names[:50]) or "none"
        raise Refusal(f"There is no agent {model[:64]!r} that you may start (there: {known}).", "NOT_FOUND")
