"""Finds a model's context window in its endpoint's list of models, where that tells it."""

import asyncio
import logging
import math
import time
from typing import Any
from urllib.parse import quote

from hermes_agent.config import ModelSettings
from hermes_agent.decision.models.adapter import Adapter
from hermes_agent.decision.models.errors import ModelError
from hermes_wire import tasks

log = logging.getLogger("hermes.models")

WAIT_SECONDS = 0.5  # A run goes on without a slower answer, which then serves its later steps.
TIMEOUT_SECONDS = 10
KEEP_SECONDS = 3600
RETRY_SECONDS = 60

# llama.cpp's `n_ctx_train` is not among these, since it is what the model could take and not what the server does.
_WINDOW_FIELDS = (
    ("max_model_len",),  # vLLM and SGLang
    ("meta", "n_ctx"),  # llama.cpp
    ("default_generation_settings", "n_ctx"),  # llama.cpp's /props
    ("context_length",),  # OpenRouter and Together
    ("top_provider", "context_length"),  # OpenRouter
    ("context_window",),  # Groq
    ("max_context_length",),  # Mistral
    ("max_input_tokens",),  # Anthropic
)


class ListedWindow:
    """The window that one model's endpoint states, in `tokens`. It is not asked for where the config gives one."""

    def __init__(self, settings: ModelSettings, adapter: Adapter) -> None:
        self.tokens: int | None = None
        self._settings, self._adapter = settings, adapter
        self._task: asyncio.Task[None] | None = None
        self._wait_until = 0.0
        self._due = math.inf if settings.context_window or settings.platform else -math.inf

    async def find(self) -> None:
        """Asks the endpoint unless it was asked lately, and waits a moment for its answer. It raises nothing."""
        now = time.monotonic()
        if now >= self._due:
            self._due, self._wait_until = now + KEEP_SECONDS, now + WAIT_SECONDS
            self._task = asyncio.create_task(self._ask())
        if self._task and not self._task.done() and now < self._wait_until:
            await asyncio.wait([self._task], timeout=self._wait_until - now)

    async def close(self) -> None:
        if self._task:
            await tasks.cancel(self._task)

    async def _ask(self) -> None:
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                self.tokens = _window(await self._description())
        except (ModelError, TimeoutError) as error:
            log.debug("The endpoint of `%s` does not tell its window.", self._settings.name)
            if isinstance(error, ModelError) and error.transient:  # It may still be loading the model.
                self._due = time.monotonic() + RETRY_SECONDS

    async def _description(self) -> Any:
        name = self._settings.name
        entry = _entry(await self._adapter.fetch("/models"), name)
        if entry is None and self._settings.api == "anthropic":  # Its list comes in pages, and has no aliases.
            return await self._adapter.fetch(f"/models/{quote(name, safe='')}")
        if entry and entry.get("owned_by") == "llamacpp" and not _window(entry):
            return await self._adapter.fetch("/props", from_root=True)
        return entry


def _entry(listing: Any, name: str) -> dict[str, Any] | None:
    listed = listing.get("data") if isinstance(listing, dict) else listing
    entries = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    for entry in entries:
        if entry.get("id") == name or (isinstance(aliases := entry.get("aliases"), list) and name in aliases):
            return entry
    if len(entries) == 1 and entries[0].get("owned_by") == "llamacpp":  # It serves its one model under any name.
        return entries[0]
    return None


def _window(description: Any) -> int | None:
    """Returns the smallest of the sizes that a model's description states, leaving out any that is no window."""
    sizes = []
    for path in _WINDOW_FIELDS:
        value = description
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        if isinstance(value, int) and 512 <= value < 10**8:
            sizes.append(value)
    return min(sizes, default=None)
