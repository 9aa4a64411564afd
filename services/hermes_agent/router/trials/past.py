"""Histories as they were when a past call was made."""

import asyncio
from collections import OrderedDict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from hermes_agent.router.arguments.schema import InvalidArguments
from hermes_agent.router.catalog.tools import CompiledTool
from hermes_agent.router.histories import ENTRY_BYTES, QUICK_BYTES, Histories
from hermes_agent.router.policy.facts import canonical
from hermes_agent.router.policy.history import NOT_KEPT, History, PastCall
from hermes_agent.store import history
from hermes_wire import jsontext, limits

CACHE_BYTES = 64 * limits.MIB


class NotKnown(Exception):
    """The store no longer has what a call must be judged on. The message is the cause, for the report."""


@dataclass
class Past:
    """One history, which moves forward in time. `later` has the entries that it has not reached, oldest first."""

    later: deque[history.Entry] = field(default_factory=deque)
    history: History = field(default_factory=History)
    bytes: int = 0
    _reads: dict[tuple[str, str], PastCall] = field(default_factory=dict)
    _indexed: int = 0

    def last_read(self, tool: CompiledTool, arguments: dict[str, Any]) -> PastCall | None:
        """The latest call that the tool answered for these arguments."""
        for call in self.history.calls[self._indexed :]:
            if call.status in ("ok", "error") and call.effect == "read" and call.arguments_json != NOT_KEPT:
                self._reads[call.tool, canonical(jsontext.parse(call.arguments_json))] = call
        self._indexed = len(self.history.calls)
        try:
            return self._reads.get((tool.name, canonical(tool.schema.check(jsontext.dump(arguments)).values)))
        except (InvalidArguments, ValueError):
            return PastCall(tool.name, "", "invalid_arguments", "", "read", (), 0)


class Pasts:
    """A replay's histories. It reads a stored one when a rule needs it, and is sent those that are not stored."""

    def __init__(self, histories: Histories) -> None:
        self._histories = histories
        self._stored: OrderedDict[str, Past] = OrderedDict()
        self._bytes = 0
        self.sent: dict[str, Past] = {}  # These are by run.

    async def at(self, history_id: str, run_id: str, time: float) -> Past:
        """The history just before that time, which is no earlier than the last one. Raises NotKnown or StoreError."""
        past = await self._load(history_id) if history_id else self.sent.get(run_id) or Past()
        reached = []
        while past.later and past.later[0].time < time:
            reached.append(past.later.popleft())
        decode, is_large = self._histories.decode, _size(reached) > QUICK_BYTES
        calls, inputs, _ = await asyncio.to_thread(decode, reached) if is_large else decode(reached)
        past.history.calls += calls
        past.history.inputs += inputs
        return past

    async def _load(self, history_id: str) -> Past:
        if history_id not in self._stored:
            tail = await history.read(self._histories.store.database, history_id, 0)
            if tail.length > history.MAX_ENTRIES:
                raise NotKnown(f"The session's history has over {history.MAX_ENTRIES:,} entries.")
            size = ENTRY_BYTES + _size(tail.entries)
            self._stored[history_id] = Past(deque(sorted(tail.entries, key=lambda entry: entry.time)), bytes=size)
            self._bytes += size
        self._stored.move_to_end(history_id)
        while self._bytes > CACHE_BYTES and len(self._stored) > 1:
            self._bytes -= self._stored.popitem(last=False)[1].bytes
        return self._stored[history_id]


def _size(entries: Iterable[history.Entry]) -> int:
    return sum(ENTRY_BYTES + len(entry.body or "") for entry in entries)
