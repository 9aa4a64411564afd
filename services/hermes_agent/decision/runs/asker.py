"""Asks the model for a run's next reply: it compacts a prompt that is too long, and falls back to other models."""

import logging
import math
import time
from collections.abc import Sequence
from functools import partial

from hermes_agent.decision.loop import (
    answers,
    call_markup,
    chat_prompt,
    compaction,
    estimates,
    planning,
    previews,
    proposed_calls,
    summaries,
)
from hermes_agent.decision.loop.builtins import Plan
from hermes_agent.decision.loop.messages import Request
from hermes_agent.decision.loop.prompt import Prompt
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Overflowed, Replied, SentRequest, TokensSpent, Usage
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.decision.loop.written_turns import WrittenTurns
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.model import Model
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs import probes, spans
from hermes_agent.decision.runs.journal import Journal
from hermes_agent.decision.runs.prompt_files import PromptFiles
from hermes_agent.mesh.copies import replace
from hermes_agent.store import Database

log = logging.getLogger("hermes.runs")

SHORT_PROMPT_TOKENS = 700  # No endpoint is asked for its window until a prompt is longer than this.
OVERFLOWS = 4  # A prompt that proves too long is shortened and sent again this many times.
CHAT_OVERFLOWS = 12  # A chat may come with many windows' worth of turns.


class PromptCut(Exception):
    """The server has answered only a part of a prompt. The reply is dropped, and the run has a smaller window."""


class Asker:
    """Makes one run's model requests. `history` is the session's earlier turns, and `written` their messages.

    `unanswered` is the last request for a reply, until the run has that reply.
    """

    def __init__(
        self, journal: Journal, models: Models, history: Sequence[RunState], database: Database, written: WrittenTurns
    ) -> None:
        self._written = written
        self.history, self.files = history, PromptFiles(database, [journal.state, *history])
        self._journal, self._state, self._models = journal, journal.state, models
        self._prompt: Prompt | None = None
        self.unanswered: SentRequest | None = None

    async def ask(self, toolset: Toolset, *, final: bool) -> None:
        """Appends the reply to the journal, after any compaction. Raises ModelError, OverBudget or ConfigError."""
        *others, last = self._models.chain(self._state.started.agent.model)
        failures = []
        for name in (*others, last):
            model = await self._models.get(name)
            if name != last and not model.breaker.allows_request():
                failures.append(f"The model `{model.name}` has been failing, and was not asked.")
                continue
            if failures and not any(each.reply.provider == model.provider for each in self._state.rounds[-1:]):
                self._journal.warn("fallback", f"{failures[-1]} `{model.name}` takes over.")
            try:
                return await self._ask_one(model, toolset, final=final, has_fallback=name != last)
            except ModelError as error:
                failures.append(str(error))
                kind = error.kind
        raise ModelError(kind, " ".join(failures))

    @property
    def whole_bytes(self) -> int:
        """The size of the largest result that the model is shown whole."""
        return previews.whole_bytes(self._models.window(self._state))

    async def _ask_one(self, model: Model, toolset: Toolset, *, final: bool, has_fallback: bool) -> None:
        failure, too_long, send = "", math.inf, self._sender(model, has_fallback=has_fallback)
        for _ in range((CHAT_OVERFLOWS if self._state.started.chat else OVERFLOWS) + 1):
            try:
                prompt = await self._fitted_prompt(model, toolset)
            except PromptCut as cut:  # The request for notes was cut, and will be shorter now.
                failure = str(cut)
                continue
            await self._check_budgets(model)
            request, began = self._request(prompt, offered := prompt.tools(), final=final), time.monotonic()
            if (estimate := request.estimate) >= too_long:
                break
            self.unanswered = SentRequest(
                after_seq=self._state.seq,
                provider=model.provider,
                final=final,
                tools_sent=request.tools is not None,
                window=offered.pruned_for,
            )
            try:
                reply = await send(request, self._journal)
                if request.forbids_calls and _is_no_answer(reply, offered):
                    request, reply = await self._ask_without_tools(model, send, request, reply, prompt)
                seconds = time.monotonic() - began
                await self._drop_if_cut(model, send, request, reply, prompt)
            except PromptCut as cut:
                failure, too_long = str(cut), estimate
            except ModelError as error:
                self._journal.discard()
                if error.kind != "context_length":
                    raise
                failure, too_long = str(error), estimate
                window = self._smaller_window(model, error.window, estimate)
                self._journal.append(Overflowed(provider=model.provider, window=window, request=self.unanswered))
            else:
                self.unanswered = None
                reply = replace(reply, tools_sent=request.tools is not None, window=offered.pruned_for)
                self._journal.append(proposed_calls.admit(reply, offered, self._state, self.history), seconds)
                while self.files.steps:
                    self._journal.append(self.files.steps.pop(0))
                return None
        if self.files.make_room(model, self._prompt_for(model, toolset).blocks, failure):
            return await self._ask_one(model, toolset, final=final, has_fallback=has_fallback)
        advice = "Compaction cannot shorten it further. Shorten the task or the instructions, or offer fewer tools."
        raise ModelError("context_length", f"{failure} {advice}")

    def _sender(self, model: Model, *, has_fallback: bool) -> probes.Send:
        user, note = self._state.started.user, self._journal.account.note if self._journal.account else None
        asking = partial(model.ask, user, spans.attributes(self._state), has_fallback=has_fallback)
        return partial(self.files.send, model, partial(asking, on_reply=note, on_dropped=self._count_dropped))

    def _count_dropped(self, usage: Usage) -> None:
        if usage["input_tokens"] or usage["output_tokens"]:
            self._journal.append(TokensSpent(**usage))

    async def _check_budgets(self, model: Model) -> None:
        if account := self._journal.account:
            if account.is_owing:
                await self._journal.commit()
            await account.check_request(model)

    def _request(self, prompt: Prompt, offered: Toolset, *, final: bool) -> Request:
        must_plan = not final and planning.is_due(self._state)
        tools = offered.block if self._state.started.agent.max_steps else None
        return Request(
            prompt.messages(final=final),
            tools=tools,
            requires_call=must_plan or (not final and answers.lacks_a_call(self._state)),
            forbids_calls=final and tools is not None,
            required_tool=offered.builtin_name(Plan.name) if must_plan else "",
            output_schema_json=self._state.started.agent.output_schema_json,
            estimate=prompt.tokens + (offered.tokens(prompt.encoding) if tools else 0),
            final=final,
        )

    async def _ask_without_tools(
        self, model: Model, send: probes.Send, request: Request, dropped: Replied, prompt: Prompt
    ) -> tuple[Request, Replied]:
        """Drops a reply whose server ignored that calls were forbidden. Returns the next request, and its reply."""
        self._journal.discard()
        self._journal.append(TokensSpent(**dropped.usage))
        await self._journal.commit()
        await self._check_budgets(model)
        request = replace(request, tools=None, forbids_calls=False, estimate=prompt.tokens)
        self.unanswered = self.unanswered and replace(self.unanswered, tools_sent=False)
        # Its reasoning may be signed for a request without tools, and would then be refused in any later one.
        return request, replace(await send(request, self._journal), extra={})

    async def _drop_if_cut(
        self, model: Model, send: probes.Send, request: Request, reply: Replied, prompt: Prompt | None
    ) -> None:
        """Raises PromptCut if the server cut the request, or ModelError if a probe to find that out fails."""
        kept = await probes.window_if_cut(self._journal, model, send, self.files.with_texts(request), reply, prompt)
        if kept is None:
            return
        self._journal.discard()
        dropped = Overflowed(
            provider=model.provider,
            window=self._smaller_window(model, kept, reply.estimate),
            cut=True,
            request=self.unanswered if prompt else None,
            **reply.usage,
        )
        self._journal.append(dropped)
        await self._journal.commit()
        await self._models.learn_window(model, kept)
        cause = (
            f"The server of `{model.name}` silently cut a prompt to {reply.input_tokens:,} tokens, so its reply was "
            "dropped. Give the server a larger window, and set `context_window` to it."
        )
        log.warning("Run %s: %s", self._state.run_id, cause)
        raise PromptCut(cause)

    async def _fitted_prompt(self, model: Model, toolset: Toolset) -> Prompt:
        """Returns the run's prompt, which is compacted first if it is too long for the window. Raises PromptCut."""
        state, prompt = self._state, await self._loaded_prompt(model, toolset)
        tool_tokens = prompt.tools().tokens(model.encoding)
        if prompt.tokens + tool_tokens > SHORT_PROMPT_TOKENS:
            await model.listed_window.find()
        if not (window := self._window(model)):
            return prompt
        tool_tokens = self._prompt_for(model, toolset).tools().tokens(model.encoding)
        room = compaction.room(state, model.provider, window, model.settings.max_tokens)
        while shorter := chat_prompt.shortening(state, prompt.tokens, prompt.fixed_tokens, room - tool_tokens):
            self._journal.append(shorter)
            self._prompt = None
            prompt = await self._loaded_prompt(model, toolset)
        while chosen := compaction.choose(prompt := await self._loaded_prompt(model, toolset), tool_tokens, room):
            began, notes = time.monotonic(), prompt.compacted.notes if prompt.compacted else ""
            request = summaries.notes_request(state, notes, chosen.parts(state), room, chosen.summary_room // 2)
            step = compaction.step(prompt, chosen, await self._ask_for_notes(model, request))
            self._journal.append(step, time.monotonic() - began)
            await self._journal.commit()
            self._prompt = None
            if not chosen.is_partial:
                break
        return await self._loaded_prompt(model, toolset)

    async def _loaded_prompt(self, model: Model, toolset: Toolset) -> Prompt:
        """Returns the run's prompt, whose estimate covers what the model is shown of its files."""
        prompt = self._prompt_for(model, toolset)
        if not await self.files.load(model, prompt.window, prompt.blocks):
            return prompt
        self._prompt = None
        return self._prompt_for(model, toolset)

    async def _ask_for_notes(self, model: Model, request: Request) -> Replied:
        """Returns an empty reply if the request fails, since a summary can do without notes. Raises PromptCut."""
        await self._check_budgets(model)
        send = self._sender(model, has_fallback=True)
        request = replace(request, estimate=estimates.tokens(request.messages_json(model.encoding)))
        try:
            reply = await send(request, None)
            await self._drop_if_cut(model, send, request, reply, None)
        except ModelError as error:
            log.warning("Run %s is compacted without new notes. %s", self._state.run_id, error)
            return Replied()
        return reply

    def _prompt_for(self, model: Model, toolset: Toolset) -> Prompt:
        if self._prompt is None or self._prompt.provider != model.provider or self._prompt.toolset is not toolset:
            self._prompt = Prompt(
                self._state, self.history, toolset, model.provider, model.encoding, self.files.tokens, self._written
            )
        self._prompt.window = self._window(model)
        return self._prompt

    def _window(self, model: Model) -> int | None:
        return self._state.windows.get(model.provider) or model.known_window

    def _smaller_window(self, model: Model, named: int | None, estimate: int) -> int:
        """Returns the window that the server named or showed, or less if the prompt would have fitted that one."""
        known = self._window(model)
        if named and compaction.room(self._state, model.provider, named, model.settings.max_tokens) < estimate:
            return min(named, known or named) if known != named else named * 3 // 4
        return min(estimate, known or estimate) * 3 // 4


def _is_no_answer(reply: Replied, offered: Toolset) -> bool:
    """Whether the model tried to call a tool. A server that takes the forbidden call out leaves an empty reply."""
    is_empty = not reply.text.strip() and reply.finish_reason not in ("length", "content_filter")
    return bool(reply.calls) or is_empty or call_markup.is_in(reply.text, offered.offered)
