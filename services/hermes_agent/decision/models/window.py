"""Finds out whether a server cuts long prompts silently, and remembers its window for every run of the process.

A low count of tokens does not prove a cut. So the server is sent a probe: random words, which no cache holds, and each
of which is a token to any tokenizer. A server that counts all of them has room for a prompt of that size.
"""

import math
import random
import time
from collections.abc import Awaitable, Callable

from hermes_agent.decision.loop.messages import Block, Message

SHORT_PROBE_WORDS = 100
WORDS_PER_MESSAGE = 250  # A server that drops whole messages then still counts nearly its whole window.

_WORDS = ("and", "are", "but", "can", "day", "for", "new", "not", "old", "one", "our", "out", "the", "two", "was")

# Sends these messages, and gives the tokens that the server counted, or None if it refused them as too long.
Count = Callable[[Block[Message]], Awaitable[int | None]]


class Window:
    def __init__(self) -> None:
        self._tokens, self._expires_at = 0, 0.0
        self._proven_size: float = 0  # No prompt of up to this many tokens is taken for cut.
        self._placeholder = 0

    @property
    def tokens(self) -> int | None:
        """The most that the server has been seen to keep, if it has lately cut a prompt."""
        return self._tokens if time.time() < self._expires_at else None

    def learn(self, tokens: int, seconds: float) -> None:
        self._tokens, self._expires_at = tokens, time.time() + seconds

    def note_count(self, counted: int, estimate: int) -> None:
        """Takes the count of any reply. One far above the estimate is a made-up number, if it ever comes again."""
        if counted > 2 * estimate:
            self._placeholder = counted
        elif self.tokens:
            self._tokens = max(self._tokens, counted)

    async def probe(self, size: int, counted: int, count: Count) -> int | None:
        """Checks the suspect count of a prompt of about `size` tokens. Returns what the server keeps, if it cuts."""
        if size <= self._proven_size or counted == self._placeholder:
            return None
        # Counts that have misled once will do so at every step, so a longer probe answers for the next steps too.
        for words in (size * 3 // 2, size) if self._proven_size else (size,):
            kept = await count(_random_words(words))
            if kept is None or kept >= 0.98 * words:
                self._proven_size = max(self._proven_size, words)
                return None
        assert kept is not None
        short = await count(_random_words(SHORT_PROBE_WORDS)) or 0
        is_fixed = short >= 2 * SHORT_PROBE_WORDS and kept <= short + SHORT_PROBE_WORDS
        is_scaled = short < SHORT_PROBE_WORDS and kept >= size * short / SHORT_PROBE_WORDS / 2
        if is_fixed or is_scaled:  # Its counts are not tokens.
            self._proven_size = math.inf if is_fixed else 2 * size
            return None
        return max(kept, counted)


def _random_words(words: int) -> Block[Message]:
    messages = []
    for start in range(0, words, WORDS_PER_MESSAGE):
        messages += [
            Message.user(" ".join(random.choices(_WORDS, k=min(WORDS_PER_MESSAGE, words - start)))),
            Message.assistant("OK"),
        ]
    return Block(*messages, Message.user("Say OK."))
