"""Checks that a reply was made to the whole of its prompt, and probes the server where its count leaves doubt."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from hermes_agent.decision.loop import truncation
from hermes_agent.decision.loop.messages import Block, Message, Request
from hermes_agent.decision.loop.prompt import Prompt
from hermes_agent.decision.loop.steps import Replied, TokensSpent
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.model import Draft, Model
from hermes_agent.decision.runs.journal import Journal

REPLY_TOKENS = 16

Send = Callable[[Request, Draft | None], Awaitable[Replied]]


async def window_if_cut(
    journal: Journal, model: Model, send: Send, request: Request, reply: Replied, prompt: Prompt | None
) -> int | None:
    """Returns the most tokens that the server is known to keep, if it has cut this request. Raises ModelError.

    `prompt` is the run's own, if that is what the request held.
    """
    state, counted = journal.state, reply.input_tokens
    is_suspect = (
        counted == model.window.tokens
        or truncation.looks_cut(reply, request, model.encoding)
        or (prompt is not None and truncation.has_stalled(prompt, reply))
    )
    model.window.note_count(counted, reply.estimate)
    if not is_suspect:
        return None
    # The estimate can be low, so a probe is also as long as the prompt at four bytes a token, and outruns the count.
    size = max(reply.estimate, request.size(model.encoding) // 4, counted * 21 // 20)
    try:
        kept = await model.window.probe(size, counted, partial(_count, journal, send))
    except ModelError:  # The reply stays in doubt, and is not used.
        journal.append(TokensSpent(**reply.usage))
        raise
    if kept is None:
        return None
    earlier = [each.reply.input_tokens for each in state.rounds if each.reply.provider == model.provider]
    return max(kept, model.window.tokens or 0, *(tokens for tokens in earlier if tokens < size))


async def _count(journal: Journal, send: Send, messages: Block[Message]) -> int | None:
    """Returns the tokens that the server counts in a probe, or None if it refuses that as too long."""
    request = Request([messages], max_tokens=REPLY_TOKENS, allows_empty=True)
    while True:
        try:
            reply = await send(request, None)
        except ModelError as error:
            if error.kind == "context_length":
                return None
            if error.is_outage or not request.max_tokens:
                raise
            request = replace(request, max_tokens=None)  # Some models that reason refuse so low a limit.
        else:
            journal.append(TokensSpent(**reply.usage))
            return reply.input_tokens
