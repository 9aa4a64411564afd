"""Decides whether two facts say the same, by their words.

Vectors cannot tell: "is allergic" lies closer to "is not allergic" than many a true rewording does. A wrong merge loses
a fact for good, and a missed one costs only a line of the prompt.
"""

import re
import unicodedata

from hermes_agent.decision.loop.words import UNSPACED

_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}]+|\S")
_PUNCTUATION = re.compile(rf"[.,;!](?=[.!]{{0,2}}(?:[ {UNSPACED}]|$))|[。、]")  # It spares 1.5 and !=.
_PREAMBLE = re.compile(r"^(?:(?:please )?(?:remember|note)(?: that |: )|请?记住[,:]?|an? )", re.IGNORECASE)
_LEADING_CLAUSE = re.compile(r"^((?:on|in|at|for|by|every|if|when) [^,]+), ([^,]+)$", re.IGNORECASE)
_FILLERS = frozenset(["the", "please", "really", "的"])
_ARTICLES = frozenset(["a", "an"])  # Only lower case counts, because of "plan A".
_POSSESSIVES = frozenset(["his", "her", "its", "their"])


def say_the_same(one: str, other: str) -> bool:
    """Ignores capitals, spacing, punctuation and fillers. "Her report" equals "the report", and not "his report"."""
    first, second = _words(one), _words(other)
    return first == second or _without_possessives(first) == second or first == _without_possessives(second)


def _words(text: str) -> list[str]:
    text = _PREAMBLE.sub("", " ".join(unicodedata.normalize("NFKC", text).replace("’", "'").split()))
    tokens = _TOKEN.findall(_PUNCTUATION.sub(" ", _LEADING_CLAUSE.sub(r"\2 \1", text)))
    kept = [token for token in tokens[:-1] if token not in _ARTICLES] + tokens[-1:]
    kept = [token.lower() if text.isupper() or (token.isalpha() and token.istitle()) else token for token in kept]
    return [word for word in kept if word not in _FILLERS] or [text]


def _without_possessives(words: list[str]) -> list[str]:
    return [word for word in words[:-1] if word not in _POSSESSIVES] + words[-1:]
