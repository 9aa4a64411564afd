"""The terms by which a run is found: its words, its names, its state and its calls.

Each term is a short digest. An index keeps deleted terms in its files for a while, and so it must hold no word.
Digests are also plain hex digits, which neither database takes for syntax or changes by its locale.
"""

import functools
import hashlib
from collections.abc import Iterable

from hermes_agent.decision.loop.characters import folded
from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.store.search import words

BYTES = 5
MOST_TOKENS = 30_000  # Of each kind of a run's text, this many different tokens are indexed.
SHORT_CHARACTERS = 12  # Words up to this length recur, so their terms are remembered.


def term(kind: str, value: str) -> str:
    return hashlib.blake2b(f"{kind} {value}".encode(errors="replace"), digest_size=BYTES).hexdigest()


@functools.lru_cache(maxsize=1024)
def name(kind: str, value: str) -> str:
    """The term for a name in any case."""
    return term(kind, folded(value))


def call(tool: str, problem: str) -> str:
    """The term for a call of this tool that ended with this status. Either may be empty, and then means any."""
    return name(f"call:{problem}", tool)


def seen_by(user: str) -> str:
    """The term for the runs that are this very user's, or that the user started for others."""
    return term("seen_by", user)


def of_query(text: str) -> list[str]:
    return [term("word", token) for token in dict.fromkeys(words.of_query(text))]


def of_start(state: RunState) -> list[str]:
    """The terms that a run has whenever it is set to work: those of its first step, and of its user's answers."""
    started, answers = state.started, state.answers
    names = {"user": started.user, "agent": started.agent.name, "session": started.session}
    names["agent_version"] = started.agent_version
    viewers = [seen_by(user) for user in (started.user, started.actor) if user]
    said = of_text(started.input) + (of_text("\n".join(each.input for each in answers)) if answers else [])
    return [*viewers, *(name(kind, value) for kind, value in names.items() if value), *said]


def of_calls(state: RunState) -> list[str]:
    pairs = [*state.called, *[("", problem) for problem in state.problems]]
    return [call(tool, problem) for tool, problem in pairs]


def of_run(state: RunState) -> list[str]:
    answer = of_text(state.ended.answer or "") if state.ended else []
    return [*of_start(state), *of_calls(state), name("state", state.name), *answer]


def joined(terms: Iterable[str]) -> str:
    """The terms as one text. Each is followed by a space."""
    return " ".join([*dict.fromkeys(terms), ""])


def of_text(text: str) -> list[str]:
    tokens: dict[str, None] = {}
    for token in words.of_text(text):
        tokens[token] = None
        if len(tokens) == MOST_TOKENS:
            break
    return [_short_word(token) if len(token) <= SHORT_CHARACTERS else term("word", token) for token in tokens]


_short_word = functools.lru_cache(maxsize=2048)(functools.partial(term, "word"))
