"""Gives a chat request that is sent again the run of its first try.

OpenAI's clients send a request again when its answer is late or lost. They give it no key, only a count of tries. So
a retry is taken for the caller's last request with the same agent and messages.
"""

import hashlib
import secrets
import time
from collections import OrderedDict
from collections.abc import Mapping

from hermes_agent.client import Run
from hermes_agent.client.requests import RunOptions
from hermes_agent.gateway import bodies
from hermes_agent.gateway.callers import Forwarded

WINDOW_SECONDS = 30 * 60  # The clients make three tries of ten minutes each.
REMEMBERED_KEYS = 10_000
SEARCHED_RUNS = 500
_ALIKE_CHARACTERS = 40  # A list of runs shortens their inputs, but never to fewer characters than this.


class ChatRetries:
    """Starts the runs of chat requests, and remembers the request key that each was given."""

    def __init__(self) -> None:
        self._keys: OrderedDict[bytes, tuple[str, float]] = OrderedDict()

    async def start(self, caller: Forwarded, model: str, task: str, typed: str, headers: Mapping[str, str]) -> Run:
        if not (key := headers.get("idempotency-key")):
            digest = hashlib.sha256(bodies.dump([headers.get("authorization"), caller.who, model, task])).digest()
            key, since = self._keys.get(digest, ("", 0))
            is_retry = headers.get("x-stainless-retry-count", "0") != "0"
            known = is_retry and key and time.monotonic() - since < WINDOW_SECONDS
            if is_retry and not known and (run := await _stored(caller, model, task)):
                return run
            if not known:
                key = self._new_key(digest)
        who = caller.who
        options = RunOptions(request_key=key, user=who["user"], roles=who["roles"], claims=who["claims"])
        options["typed"] = None if typed == task else typed
        if model.startswith("team:"):
            options["team"] = model.removeprefix("team:")
        else:
            options["agent"] = model
        return await caller.client.start(task, **options)

    def _new_key(self, digest: bytes) -> str:
        self._keys[digest] = (key := secrets.token_hex(16)), time.monotonic()
        self._keys.move_to_end(digest)
        if len(self._keys) > REMEMBERED_KEYS:
            self._keys.popitem(last=False)
        return key


async def _stored(caller: Forwarded, model: str, task: str) -> Run | None:
    """The stored run of a first try that went to another replica, or to this one before a restart."""
    client, who = caller.client, caller.who
    owner = (await client.list_agents(**who)).user
    for listed in await client.list_runs(limit=SEARCHED_RUNS, agent=model, owner=owner, **who):
        if time.time() - listed.start_time.timestamp() > WINDOW_SECONDS:
            break
        alike = not listed.parent_run_id and listed.input[:_ALIKE_CHARACTERS] == task[:_ALIKE_CHARACTERS]
        if alike and (run := await client.get_run(listed.run_id, **who)).input == task:
            return run
    return None
