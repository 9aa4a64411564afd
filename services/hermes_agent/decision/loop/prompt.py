"""The messages of a run's model requests. Each request begins with the very bytes of the one before."""

import hashlib
from collections.abc import Sequence
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

from hermes_agent.decision.loop.state import Round, RunState
from hermes_agent.decision.loop.toolset import Toolset
from hermes_tools._wire import jsontext

FINAL_REQUEST = (
    "No more tools can be called. Answer now with what you have, and say plainly what is left undone or unknown."
)
_NOT_MADE = jsontext.dump({"status": "unavailable", "error": "The run ended before this call had a result."})


class Prompt:
    def __init__(self, state: RunState, history: Sequence[RunState], toolset: Toolset, provider: str) -> None:
        self._state, self._toolset, self._provider = state, toolset, provider
        self._messages: list[bytes] = []
        self._ids: set[str] = set()
        self._rounds_added = 0
        self._add({"role": "system", "content": _system_text(state)})
        for earlier in history:
            self._add_run(earlier)
        self._add({"role": "user", "content": state.started.input})

    def encoded(self, *, final: bool) -> bytes:
        """The request's `messages`. Every call so far must have its observation."""
        for round_ in self._state.rounds[self._rounds_added :]:
            self._add_round(self._state, round_)
        self._rounds_added = len(self._state.rounds)
        last = [jsontext.dump({"role": "user", "content": FINAL_REQUEST}).encode()] if final and self._ids else []
        return b"[" + b",".join(self._messages + last) + b"]"

    def _add(self, message: dict[str, Any]) -> None:
        self._messages.append(jsontext.dump(message).encode())

    def _add_run(self, run: RunState) -> None:
        """With its calls, even if it failed: the model must know which writes were made."""
        self._add({"role": "user", "content": run.started.input})
        for round_ in run.rounds:
            if round_.kept:
                self._add_round(run, round_)
        answer = run.ended and run.ended.answer
        self._add({"role": "assistant", "content": answer or f"(This turn gave no answer. Its state is {run.name}.)"})

    def _add_round(self, run: RunState, round_: Round) -> None:
        reply, own = round_.reply, round_.reply.provider == self._provider
        calls, answers = [], []
        for position in round_.kept:
            call = reply.calls[position]
            call_id = self._unique_id(call.id if own else "", run.call_key(round_, position))
            function = {"name": self._toolset.safe_name(call.tool), "arguments": _valid_json(call.arguments)}
            calls.append((call.extra if own else {}) | {"id": call_id, "type": "function", "function": function})
            answers.append({"role": "tool", "tool_call_id": call_id, "content": _tool_message(round_, position)})
        said: dict[str, Any] = {"role": "assistant", "content": reply.text or None, "tool_calls": calls}
        self._add((reply.extra if own else {}) | said)
        for message in answers:
            self._add(message)

    def _unique_id(self, given: str, seed: str) -> str:
        """A minted id is nine letters and digits, the only form that every provider takes."""
        while not given or given in self._ids:
            given = hashlib.sha256((seed + given).encode()).hexdigest()[:9]
        self._ids.add(given)
        return given


def _system_text(state: RunState) -> str:
    started = state.started
    now = datetime.fromtimestamp(state.start_time, ZoneInfo(started.timezone))
    parts = [started.agent.instructions.strip(), f"Now is {now:%A, %Y-%m-%d %H:%M} ({started.timezone}, UTC{now:%z})."]
    if started.context_json:
        parts.append(f"The context of this task, as JSON: {started.context_json}")
    return "\n\n".join(filter(None, parts))


def _tool_message(round_: Round, position: int) -> str:
    """A call is still open only in an earlier run of the session, which was stopped before it."""
    if (observed := round_.observations.get(position)) is None:
        return _NOT_MADE
    edit = ""
    if any(each.edited for each in round_.approvals.get(position, ())):
        edit = f',"note":"A person changed the arguments to these.","arguments":{round_.arguments(position)}'
    if observed.status == "ok":
        return f'{{"status":"ok","data":{observed.result_json}{edit}}}'
    return f'{{"status":"{observed.status}","error":{jsontext.dump(observed.error)}{edit}}}'


def _valid_json(arguments: str) -> str:
    """Providers refuse a history whose arguments are not a JSON object."""
    try:
        jsontext.dump(jsontext.parse_object(arguments))
    except ValueError:
        return "{}"
    return arguments
