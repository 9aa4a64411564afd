"""Finds text in an expression that its function cannot read, so that every call would fail on it."""

import functools
import json
from collections.abc import Iterator

from hermes_agent.cel import cel_tree, library
from hermes_agent.router.policy.mistakes import Mistake

_TIME_PARTS = "FullYear Month Date DayOfMonth DayOfWeek DayOfYear Hours Minutes Seconds Milliseconds"
_ZONE = "timestamp(0).getHours({})", "time zone", 'Write such as "Europe/Paris" or "+01:00".'

# For each function that reads its last argument: an expression that tries a text, what that must be, and the remedy.
_READERS = {
    "duration": ("duration({})", "duration", 'Its longest unit is the hour, so a day is "24h".'),
    "timestamp": ("timestamp({})", "timestamp", 'Write such as "2030-01-31T09:00:00Z".'),
    "matches": ('"".matches({})', "regular expression", "Write it in the syntax of RE2, which has no look-around."),
    **{f"get{part}": _ZONE for part in _TIME_PARTS.split()},
}


def mistakes(root: cel_tree.Node) -> Iterator[Mistake]:
    for call in (node.call for node in cel_tree.walk(root)):
        if call.function in _READERS and call.args and call.args[-1].constant.HasField("string"):
            trial, kind, remedy = _READERS[call.function]
            text = json.dumps(call.args[-1].constant.string, ensure_ascii=False)
            if _fails(trial.format(text)):
                yield Mistake(f"has `{text[:128]}` in `{call.function}`, which is no {kind}", remedy)


@functools.lru_cache(maxsize=1024)
def _fails(source: str) -> bool:
    try:
        tree = library.checked_tree(source, is_condition=False)
        library.Program(tree, tree.expr).run({})
    except (ValueError, RuntimeError, library.Failed):
        return True
    return False
