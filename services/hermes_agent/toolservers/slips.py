"""Names in an import's keys that match none of its tools, and the tools that they may have meant."""

import difflib
import fnmatch
import re
from collections.abc import Collection

from hermes_agent.config.imports import Import

LIKENESS = 0.8  # One wrong letter in five still counts as the same name.


def unmatched(settings: Import, names: Collection[str]) -> list[tuple[str, str]]:
    """Each key with each of its names or globs that matches no tool."""
    views = [pattern for by_pattern in settings.views.values() for pattern in by_pattern]
    named = {key: getattr(settings, key) for key in ("include", "exclude", "effects", "fields")} | {"views": views}
    return [(key, each) for key, patterns in named.items() for each in patterns if not fnmatch.filter(names, each)]


def restricts(settings: Import, key: str, pattern: str, effect: str) -> bool:
    """Whether this entry would hide a tool of this effect, trim its result, or keep it from being sent again."""
    if key == "effects":
        return settings.effects[pattern] not in ("read", effect) and effect != "write"
    return key != "include"


def may_mean(pattern: str, name: str, prefix: str) -> bool:
    """Allows for the import's prefix, case, separators, a typo, and the route that is added to a repeated name."""
    pattern, name = pattern.casefold().removeprefix(f"{prefix.casefold()}."), name.casefold()
    if re.match(f"{re.escape(pattern)}_(get|head|post|put|patch|delete|options)(_|$)", name):
        return True
    pattern, name = (re.sub(r"[\s_./-]", "", each) for each in (pattern, name))
    if fnmatch.fnmatchcase(name, pattern):
        return True
    stem = pattern.strip("*")
    if stem != pattern:  # A glob is compared with the end of the name that it spells.
        name = name[-len(stem) :] if pattern.startswith("*") else name[: len(stem)]
    return difflib.SequenceMatcher(None, stem, name).ratio() >= LIKENESS
