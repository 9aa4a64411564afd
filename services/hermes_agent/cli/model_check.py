"""Tries one model for `hermes doctor`, with a request like a run's: a list of models proves neither key nor name."""

import asyncio
from dataclasses import replace

from hermes_agent.decision.loop.messages import Block, Message, Request, Tool
from hermes_agent.decision.models.adapter import Adapter, Quirks
from hermes_agent.decision.models.errors import ModelError

MODEL_SECONDS = 60

_PLAIN = Request([Block(Message.user("Say OK."))])
_WITH_TOOL = replace(_PLAIN, tools=Block(Tool("wait", "Waits a moment.", "{}")))


class _Answered(Exception):
    pass


async def problem(adapter: Adapter, *, with_tools: bool) -> tuple[ModelError, str | None] | None:
    """Returns why the model does not answer, with any advice, or None if it does. Raises TimeoutError."""
    request = _WITH_TOOL if with_tools else _PLAIN
    async with asyncio.timeout(MODEL_SECONDS):
        if (error := await _refusal(adapter, request)) is None:
            return None
        if error.needed_api:
            return error, f"Set `api: {error.needed_api}` for this model, or LLM_API={error.needed_api}."
        if error.is_outage:
            return error, None
        if await _refusal(adapter, replace(request, bare=True)) is None:
            return error, "It answers without `temperature`, `max_tokens` and `extra_body`, so check those."
        if with_tools and await _refusal(adapter, _PLAIN) is None:
            return error, "It answers only without tools. Turn on tool calls in its server, or choose another model."
        return error, None


async def _refusal(adapter: Adapter, request: Request) -> ModelError | None:
    """Sends the request, again for each quirk that a run would learn, and stops at the reply's first piece."""

    def on_output(_: str) -> None:
        raise _Answered

    quirks: Quirks = frozenset()
    while True:
        try:
            await adapter.send(adapter.encode(request, quirks), on_output)
        except _Answered:
            return None
        except ModelError as error:
            if not (found := adapter.diagnose(error, request, quirks) - quirks):
                return error
            quirks |= found
        else:
            return None
