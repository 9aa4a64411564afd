"""Parses a stream of server-sent events, each of which holds JSON."""

import codecs
import io
from collections.abc import Callable
from typing import Any

from hermes_agent.decision.models import errors
from hermes_agent.decision.models.errors import ModelError
from hermes_agent.mesh import exact_json
from hermes_wire import limits


class Events:
    """Takes a stream's bytes in pieces, and calls `on_event` with each event's value. `done` says that it has ended."""

    def __init__(self, on_event: Callable[[Any], None]) -> None:
        self.done, self._on_event = False, on_event
        self._decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")("replace"), True)
        self._unfinished_line: list[str] = []
        self._data: list[str] = []
        self._name, self._size = "", 0

    def feed(self, piece: bytes) -> None:
        """An empty piece is the stream's end, which closes any event that is still open. Raises ModelError."""
        self._size += len(piece)
        if self._size > limits.MESSAGE_BYTES:
            raise ModelError("too_large", f"sent an event over the limit of {limits.MESSAGE_BYTES // limits.MIB} MiB.")
        self._unfinished_line.append(text := self._decoder.decode(piece) if piece else "\n\n")
        if "\n" not in text:
            return
        *lines, rest = "".join(self._unfinished_line).split("\n")
        self._unfinished_line = [rest]
        for line in lines:
            field, _, value = line.partition(":")
            if field == "data":
                self.done = self.done or (not self._data and value.lstrip().startswith("[DONE]"))
                self._data.append(value)
            elif field == "event":
                self._name = value.strip()
            elif not line.strip() and not self.done:
                self._dispatch()
        self.done = self.done or not piece

    def _dispatch(self) -> None:
        data, name = "\n".join(self._data).strip(), self._name
        self._data, self._name, self._size = [], "", len(self._unfinished_line[0])
        if not data:
            return
        try:
            value = exact_json.parse(data)
        except (ValueError, RecursionError):
            raise ModelError("malformed", "sent a stream that is not JSON.", transient=True) from None
        if name == "error":
            raise errors.from_event(value.get("error", value) if isinstance(value, dict) else value)
        self._on_event(value)
