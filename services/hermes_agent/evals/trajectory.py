"""The calls of a run and of all the runs that it delegated to."""

from datetime import datetime

from hermes_agent.client import AsyncClient, Call, Run, Step
from hermes_agent.client.requests import Who
from hermes_agent.decision.loop.builtins import Builtin

BUILT_IN = frozenset(each.name for each in Builtin.__subclasses__())


async def calls_of(client: AsyncClient, run_id: str, who: Who) -> list[Call]:
    """The calls, in the order in which the models asked for them."""
    found: list[tuple[datetime, int, Call]] = []
    waiting = [run_id]
    while waiting:
        times = {}
        async for event in client.watch(waiting.pop(0), stored_only=True, **who):
            if isinstance(event, Run):
                waiting += event.child_run_ids
            elif isinstance(event, Step):
                times[event.seq] = event.time
                if event.call:
                    found.append((times.get(event.reply_seq or 0, event.time), event.position or 0, event.call))
    return [call for *_, call in sorted(found, key=lambda each: each[:2])]
