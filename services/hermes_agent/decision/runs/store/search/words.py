"""Splits text in any script into tokens. The databases' own tokenizers differ, so neither is used."""

import re
from collections.abc import Iterator
from itertools import pairwise

from hermes_agent.decision.loop.characters import JOINERS, LETTERS, SYLLABLES, plain

_PIECE = re.compile(f"([{SYLLABLES}]+)|([{LETTERS}]+)|([^ {SYLLABLES}{LETTERS}]+)")
_JOINER = re.compile(f"[{re.escape(JOINERS)}]+")


def of_text(text: str) -> Iterator[str]:
    """The tokens by which a text is found. Some come more than once."""
    for parts, longest in _pieces(text):
        yield from parts
        if len(parts) > 1:
            for size in range(2, longest + 1):
                yield from _runs_of(parts, size)


def of_query(text: str) -> Iterator[str]:
    """The tokens that a text must all have, to hold each word of this one."""
    for parts, longest in _pieces(text):
        yield from _runs_of(parts, min(longest, len(parts)))


def _pieces(text: str) -> Iterator[tuple[list[str], int]]:
    """Each word's parts, or each unspaced stretch's characters, with how many in a row make one token at most."""
    text = plain(" ".join(dict.fromkeys(text.split())))
    for syllables, letters, word in dict.fromkeys(_PIECE.findall(text)):
        if not word:
            yield list(syllables or letters), 2 if syllables else 3
        elif word.isalnum():
            yield [word], 2
        elif parts := [part for part in _JOINER.split(word) if part]:
            yield parts, 2


def _runs_of(parts: list[str], size: int) -> Iterator[str]:
    if size == 2:  # A-17 and A17 are one id, but 1.5 is not 15.
        return (f"{a}.{b}" if a[-1].isdigit() and b[0].isdigit() else a + b for a, b in pairwise(parts))
    return ("".join(parts[at : at + size]) for at in range(len(parts) - size + 1))
