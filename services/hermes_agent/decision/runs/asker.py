"""One run's requests to its model: the prompt, folds when that grows too long, and fallbacks."""

import logging
import math
import time
from collections.abc import Sequence
from dataclasses import replace

from hermes_agent.decision.loop import answers, compaction, estimates, planning, previews, proposed_calls, summaries
from hermes_agent.decision.loop.builtins import (
    DELEGATION_DEPTH,
    Builtin,
    Delegate,
    FindTools,
    Plan,
    ReadResult,
    Remember,
)
from hermes_agent.decision.loop.prompt import Prompt
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Compacted, Overflowed, Replied
from hermes_agent.decision.loop.toolset import Toolset
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.decision.models.model import Model, Request
from hermes_agent.decision.models.registry import Models
from hermes_agent.decision.runs import probes, spans
from hermes_agent.decision.runs.journal import Journal

log = logging.getLogger("hermes.runs")

OVERFLOWS = 4  # in one request


class PromptCut(Exception):
    """The server has answered only a part of a prompt. The reply is dropped, and the run has a smaller window."""


class Asker:
    """`history` is the session's earlier runs."""

    def __init__(self, journal: Journal, models: Models, history: Sequence[RunState]) -> None:
        self.history = history
        self._journal, self._state, self._models = journal, journal.state, models
        self._prompt: Prompt | None = None
        self._named_for: Toolset | None = None

    async def ask(self, toolset: Toolset, *, final: bool) -> None:
        """Appends the reply, after any fold. Raises ModelError or ConfigError."""
        *replaceable, last = self._models.chain(self._state.started.agent.model)
        failures = []
        for name in (*replaceable, last):
            model = await self._models.get(name)
            if name != last and not model.breaker.lets_through():
                failures.append(f"The model `{model.name}` has been failing, and was not asked.")
                continue
            if failures and not any(each.reply.provider == model.provider for each in self._state.rounds[-1:]):
                self._journal.warn("fallback", f"{failures[-1]} `{model.name}` takes over.")
            try:
                return await self._ask_one(model, toolset, final=final, replaceable=name != last)
            except ModelError as error:
                failures.append(str(error))
                kind = error.kind
        raise ModelError(kind, " ".join(failures))

    @property
    def whole_bytes(self) -> int:
        """The largest result that the model is shown whole."""
        return previews.whole_bytes(self._models.window(self._state))

    async def _ask_one(self, model: Model, toolset: Toolset, *, final: bool, replaceable: bool) -> None:
        failure, too_long = "", math.inf
        for _ in range(OVERFLOWS + 1):
            try:
                prompt, offered = await self._fitted(model, toolset)
            except PromptCut as cut:  # The request for notes was cut, and will be shorter now.
                failure = str(cut)
                continue
            estimate = prompt.tokens + (0 if final else offered.tokens)
            if estimate >= too_long:
                break
            # The final request leaves the tools out, since many servers ignore `tool_choice: none`.
            tools = offered.encoded if len(offered) and not final else None
            request = Request(prompt.encoded(final=final), tools, self._choice(offered), self._state.started.user)
            began = time.monotonic()
            try:
                reply = await model.ask(request, self._journal, spans.attributes(self._state), replaceable=replaceable)
                reply, seconds = replace(reply, estimate=estimate, final=final), time.monotonic() - began
                await self._drop_if_cut(model, request, reply, prompt, replaceable=replaceable)
            except PromptCut as cut:
                failure, too_long = str(cut), estimate
            except ModelError as error:
                self._journal.discard()
                if error.kind != "context_length":
                    raise
                failure, too_long = str(error), estimate
                window = self._smaller(model, error.window, estimate)
                self._journal.append(Overflowed(provider=model.provider, window=window))
            else:
                return self._journal.append(proposed_calls.admit(reply, offered, self._state, self.history), seconds)
        advice = "Compaction cannot shorten it further. Shorten the task or the instructions, or offer fewer tools."
        raise ModelError("context_length", f"{failure} {advice}")

    async def _drop_if_cut(
        self, model: Model, request: Request, reply: Replied, prompt: Prompt | None, *, replaceable: bool
    ) -> None:
        """Raises PromptCut, or ModelError if that cannot be found out. `prompt` is the run's own, if that was sent."""
        kept = await probes.window_if_cut(self._journal, model, request, reply, prompt, replaceable=replaceable)
        if kept is None:
            return
        self._journal.discard()
        dropped = Overflowed(
            provider=model.provider,
            window=self._smaller(model, kept, reply.estimate),
            cut=True,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=reply.cost,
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

    async def _fitted(self, model: Model, toolset: Toolset) -> tuple[Prompt, Toolset]:
        prompt = self._prompt_for(model, toolset)
        if window := self._window(model):
            room = compaction.room(self._state, model.provider, window, model.settings.max_tokens)
            tool_tokens = on_offer(self._state, toolset, has_refs=True).tokens
            if fold := compaction.choose(prompt, tool_tokens, room):
                began = time.monotonic()
                self._journal.append(await self._folded(model, prompt, fold, room), time.monotonic() - began)
                await self._journal.commit()
                self._prompt = None
                prompt = self._prompt_for(model, toolset)
        prompt.catch_up()
        return prompt, on_offer(self._state, toolset, has_refs=prompt.has_refs)

    async def _folded(self, model: Model, prompt: Prompt, fold: compaction.Fold, room: int) -> Compacted:
        """If the model writes no notes, the list of calls has to do, with the notes from before. Raises PromptCut."""
        state, earlier = self._state, prompt.fold or Compacted(summary="")
        past = [(group.run, group.rounds) for group in fold.groups if group.run is not state]
        own = [round_ for group in fold.groups if group.run is state for round_ in group.rounds]
        messages = summaries.request(state, earlier.notes, [*past, (state, own)], room, fold.summary_room // 2)
        request = Request(messages, user=state.started.user)
        try:
            reply = await model.ask(request, None, spans.attributes(state), replaceable=True)
            reply = replace(reply, estimate=estimates.tokens(messages))
            await self._drop_if_cut(model, request, reply, None, replaceable=True)
        except ModelError as error:
            log.warning("Run %s folds without new notes. %s", state.run_id, error)
            reply = Replied()
        notes = estimates.clipped(reply.text.strip() or earlier.notes, fold.summary_room // 2)
        through_run = past[-1][0].run_id if past else earlier.through_run
        through_seq = own[-1].seq if own else state.folded.through_seq if state.folded else 0
        gone = [(run, run.rounds) for run in self.history if run.run_id <= through_run and not prompt.is_dialogue(run)]
        gone.append((state, [each for each in state.rounds if each.seq <= through_seq]))
        plan = estimates.clipped(str(Plan.parse(state.plans[-1])), fold.summary_room // 4) if state.plans else ""
        calls = summaries.call_list(gone, fold.summary_room - estimates.tokens(f"{notes}{plan}".encode()))
        unseen = [f"I was just told: {told.text}" for each in own if each is state.rounds[-1] for told in each.feedback]
        return Compacted(
            summary="\n\n".join(filter(None, ["My progress so far:", notes, plan, calls, *unseen])),
            notes=notes,
            through_run=through_run,
            through_seq=through_seq,
            recap=fold.recap,
            input_tokens=reply.input_tokens,
            output_tokens=reply.output_tokens,
            cost=reply.cost,
        )

    def _prompt_for(self, model: Model, toolset: Toolset) -> Prompt:
        if self._prompt is None or self._prompt.provider != model.provider or self._named_for is not toolset:
            self._prompt, self._named_for = Prompt(self._state, self.history, toolset, model.provider), toolset
        return self._prompt

    def _choice(self, offered: Toolset) -> object:
        if planning.is_due(self._state):
            return {"type": "function", "function": {"name": offered.builtin_name(Plan.name)}}
        return "required" if answers.lacks_a_call(self._state) else None

    def _window(self, model: Model) -> int | None:
        known = (model.settings.context_window, model.window.tokens)
        return self._state.windows.get(model.provider) or min(filter(None, known), default=None)

    def _smaller(self, model: Model, named: int | None, estimate: int) -> int:
        """The window that the server has named or shown, unless the prompt that was too long would have fitted that."""
        known = self._window(model)
        if named and compaction.room(self._state, model.provider, named, model.settings.max_tokens) < estimate:
            return min(named, known or named) if known != named else named * 3 // 4
        return min(estimate, known or estimate) * 3 // 4


def on_offer(state: RunState, toolset: Toolset, *, has_refs: bool) -> Toolset:
    useful: dict[type[Builtin], object] = {
        Plan: state.started.agent.plan,
        Remember: state.started.memory_scope,
        FindTools: state.selected is not None,
        ReadResult: has_refs,
    }
    builtins = [builtin.offered() for builtin, has_use in useful.items() if has_use]
    if state.started.agent.delegates and state.started.depth < DELEGATION_DEPTH:
        builtins.insert(0, Delegate.offered_with(state.started.agent.delegates))
    return toolset.offer(state.selected, tuple(builtins))
