"""The settings that keep somebody from something, and whose loss would therefore open it."""

import json
from collections.abc import Iterator, Sequence

from hermes_agent.config.document import Tree

# A `*` stands for each item of a list, or each entry of a mapping.
_PLACES = (
    "default_policy",
    "tool_policies.*",
    "unknown_outcomes.roles",
    "auth.direct_calls",
    "events.types.*",
    "memory.namespaces.*",
    "agents.*.tools",
    "agents.*.allow_users",
    "agents.*.allow_roles",
    "teams.*.allow_users",
    "teams.*.allow_roles",
)

Restriction = tuple[tuple[str, ...], str]  # the keys that lead to it, and its value as JSON


def of(*files: Tree) -> set[Restriction]:
    return {each for file in files for place in _PLACES for each in _at(file, place.split("."), ())}


def _at(tree: Tree, rest: Sequence[str], keys: tuple[str, ...]) -> Iterator[Restriction]:
    if not rest:
        if tree not in (None, {}, "allow"):
            yield keys, json.dumps(tree, sort_keys=True)
    elif isinstance(tree, list):
        for item in tree:
            yield from _at(item, rest[1:], keys)
    elif isinstance(tree, dict):
        for key in tree if rest[0] == "*" else rest[:1]:
            yield from _at(tree.get(key), rest[1:], (*keys, key))
