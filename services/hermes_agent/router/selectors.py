"""Lists of tool patterns: names, globs, `tag:X` and `effect:X`."""

import fnmatch
import functools
import re

from hermes_agent.router.offers import Offer
from hermes_tools._wire.specs import EFFECT_NAMES


class Selector:
    def __init__(self, patterns: tuple[str, ...]) -> None:
        self._labels = {pattern for pattern in patterns if ":" in pattern}
        globs = [fnmatch.translate(pattern) for pattern in patterns if ":" not in pattern]
        self._names = re.compile("|".join(globs) or "(?!)")

    def matches(self, offer: Offer) -> bool:
        if self._names.match(offer.name):
            return True
        return bool(self._labels) and (
            f"effect:{EFFECT_NAMES[offer.effect]}" in self._labels
            or any(f"tag:{tag}" in self._labels for tag in offer.spec.tags)
        )


selector = functools.lru_cache(maxsize=1024)(Selector)
