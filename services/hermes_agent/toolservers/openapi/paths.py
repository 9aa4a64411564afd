"""Fills a path's template so that no argument leaves its place."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from urllib.parse import quote, unquote

from hermes_tools import ToolError

PLACE = re.compile(r"\{([^{}/]+)\}")
DECODINGS = 3  # A proxy, a server and a framework may each decode a path once.

Segment = list[str]  # A segment of a template is the fixed texts around its placeholders.


class Paths:
    """Every method and path of a description, also those that are not imported."""

    def __init__(self, routes: Iterable[tuple[str, str]]) -> None:
        self._routes: dict[tuple[str, int], list[tuple[str, list[Segment]]]] = defaultdict(list)
        for method, template in routes:
            segments = _segments(template)
            self._routes[method, len(segments)].append((template, segments))

    def fill(self, method: str, template: str, texts: Mapping[str, str]) -> str:
        """The path with the escaped `texts` in it. Raises ToolError if, once decoded, it would lead elsewhere."""
        pieces = PLACE.split(template)
        path = "".join(texts[p] if at % 2 else quote(p, safe="/%:@!$&'()*+,;=") for at, p in enumerate(pieces))
        names = ", ".join(f"`{name}`" for name in texts)
        for own, segment in zip(template.split("/"), path.split("/"), strict=True):
            if PLACE.search(own) and any(map(_is_unsafe, _interpretations(segment))):
                raise ToolError(f"{names}: a part of a path cannot be empty, `.` or `..`, or hold a control character.")
        for decoded in _interpretations(path) if texts else ():
            if self._is_another(method, template, decoded):
                raise ToolError(f"{names}: with this value, the path would be that of another operation.")
        return path

    def _is_another(self, method: str, template: str, path: str) -> bool:
        own, parts = _segments(template), [part for part in path.lower().split("/") if part]
        methods = (method, "GET") if method == "HEAD" else (method,)
        return any(
            other != template
            and all(map(_fits, segments, parts))
            and (len(segments) != len(own) or any(map(_is_narrower, segments, own)))
            for each in methods
            for other, segments in self._routes.get((each, len(parts)), ())
        )


def _segments(template: str) -> list[Segment]:
    return [PLACE.split(unquote(part).lower())[::2] for part in template.split("/") if part]


def _interpretations(text: str) -> set[str]:
    """What a server might take a path for: decoded, with `\\` as `/`, and without `;parameters`."""
    found = {text}
    for _ in range(DECODINGS):
        text = unquote(text)
        found |= {text, text.replace("\\", "/")}
    return found | {re.sub(r"(?<=[^/]);[^/]*", "", each) for each in found}


def _is_unsafe(segment: str) -> bool:
    return bool(re.search("[\x00-\x1f\x7f]", segment)) or (
        not segment.strip("/ ") or any(part.strip() in (".", "..") for part in segment.split("/"))
    )


def _fits(segment: Segment, text: str) -> bool:
    if len(segment) == 1:
        return text == segment[0]
    first, *middle, last = segment
    at = len(first)
    for fixed in middle:
        if (at := text.find(fixed, at + 1)) < 0:
            return False
        at += len(fixed)
    return text.startswith(first) and text.endswith(last) and at < len(text) - len(last)


def _is_narrower(segment: Segment, than: Segment) -> bool:
    return sum(map(len, segment)) > sum(map(len, than))
