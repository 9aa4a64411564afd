"""OpenAI's chat completions and models, where a model is an agent or `team:NAME`."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated, Any, Literal

from fastapi import Request, Response
from pydantic import BaseModel, Field

from hermes_agent.client import Run, Step, Text
from hermes_agent.gateway import chat_replies, conversation, errors, routers, sse
from hermes_agent.gateway.bodies import Json
from hermes_agent.gateway.callers import Caller, Forwarded
from hermes_agent.gateway.chat_stream import StreamedText
from hermes_agent.gateway.conversation import ChatMessage
from hermes_agent.gateway.errors import Refusal

router = routers.new(tags=["OpenAI-compatible"])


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
    """Runs the user's last message, or answers a question with it. The id is `chatcmpl-` and the run's."""
    said = conversation.of(chat.messages)
    await _check_model(chat.model, caller)
    options = request.app.state.chat_retries.options(caller.who, request.headers, await request.body())
    options |= {"team": chat.model.removeprefix("team:")} if chat.model.startswith("team:") else {"agent": chat.model}
    run = await caller.client.start(said.input, attachments=said.attachments, turns=said.turns, **options, **caller.who)
    console = (request.app.state.console_url or str(request.base_url)).rstrip("/")
    if chat.stream:
        chunks = _chunks(chat, run, caller, console)
        return sse.Stream(chunks, failure=lambda error: sse.event(None, errors.as_openai(error)))
    run = await caller.client.wait(run.run_id, **caller.who)
    text, reason = chat_replies.of(run, console)
    message = {"role": "assistant", "content": text, "refusal": None}
    choice = {"index": 0, "message": message, "logprobs": None, "finish_reason": reason}
    return Json(
        _head(chat, run, "chat.completion") | {"choices": [choice], "usage": _usage(run)} | chat_replies.extras(run)
    )


async def _chunks(chat: Chat, run: Run, caller: Forwarded, console: str) -> AsyncGenerator[bytes]:
    """A streamed completion. It begins after the run's stored steps, since a run that was answered has earlier ones."""
    with_usage = chat.stream_options and chat.stream_options.include_usage
    head = _head(chat, run, "chat.completion.chunk") | ({"usage": None} if with_usage else {})

    def chunk(reason: str | None = None, **delta: str) -> bytes:
        return sse.event(None, head | {"choices": [{"index": 0, "delta": delta, "finish_reason": reason}]})

    yield chunk(role="assistant", content="")
    streamed = StreamedText()
    async with aclosing(caller.client.watch(run.run_id, after_seq=run.seq, **caller.who)) as events:
        async for event in events:
            if isinstance(event, Run):
                run = event
            elif text := streamed.of_text(event) if isinstance(event, Text) else streamed.of_step(event):
                yield chunk(content=text)
            if isinstance(event, Step) and event.call:
                yield chunk(reasoning_content=f"{event.call.tool}: {event.call.status}\n")
    text, reason = chat_replies.of(run, console)
    if rest := streamed.of_ending(text):
        yield chunk(content=rest)
    head |= chat_replies.extras(run)
    yield chunk(reason)
    if with_usage:
        yield sse.event(None, head | {"choices": [], "usage": _usage(run)})
    yield b"data: [DONE]\n\n"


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
