"""The boundary between Hermes and a model's API. Retries, fallbacks, breakers and windows are the same for all APIs."""

import importlib
from collections.abc import Callable, Hashable
from typing import Any, Protocol

from hermes_agent.config import ModelSettings
from hermes_agent.decision.loop.messages import Encoding, Request
from hermes_agent.decision.loop.steps import Replied
from hermes_agent.decision.models.errors import ModelError

# The ways in which one endpoint is known to depart from its API. Each adapter defines its own.
Quirks = frozenset[Hashable]


class Adapter(Protocol):
    """Speaks one API to one model."""

    vendor: str  # Traces show this as the provider's name.

    def encoding(self, quirks: Quirks = frozenset()) -> Encoding:
        """Returns the same functions for the same quirks, since blocks cache their bytes by function."""

    def encode(self, request: Request, quirks: Quirks) -> bytes:
        """Returns the body to send."""

    async def send(self, body: bytes, on_output: Callable[[str], None]) -> Replied:
        """Returns the reply, whose `input_tokens` include those read from or written to a cache. Raises ModelError.

        `on_output` gets the text of each piece as it arrives, which is empty for a piece of reasoning or of a call.
        """

    def diagnose(self, error: ModelError, request: Request, quirks: Quirks) -> Quirks:
        """Returns the new quirks, if any, that explain why the request was refused when it was encoded with these."""

    async def fetch(self, path: str, *, from_root: bool = False) -> Any:
        """Returns the JSON at a path under the endpoint's /v1, or `from_root` beside it. Raises ModelError."""

    async def close(self) -> None: ...


def connect(settings: ModelSettings) -> Adapter:
    """Makes the `Adapter` of the module in `apis` that the settings name. It is slow, so call it in a thread."""
    adapter: Adapter = importlib.import_module(f"{__package__}.apis.{settings.api}").Adapter(settings)
    return adapter
