"""BM25 over a catalog's names, descriptions and parameters."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from hermes_agent.decision.loop.toolset import OfferedTool
from hermes_agent.decision.loop.words import terms
from hermes_wire import jsontext

K1, B = 1.2, 0.75  # These are BM25's textbook values.
TOOL_CHARACTERS = 8000
QUERY_CHARACTERS = 4000


class Index:
    def __init__(self, tools: Sequence[OfferedTool]) -> None:
        """Builds the index. It is slow for thousands of tools, so call it in a thread."""
        counts = [_term_counts(tool) for tool in tools]
        self._size, average = len(tools), sum(each.total() for each in counts) / max(len(tools), 1) or 1
        self._postings: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
        for place, counted in enumerate(counts):
            damping = K1 * (1 - B + B * counted.total() / average)
            for term, count in counted.items():
                self._postings[term].append((place, count * (K1 + 1) / (count + damping)))

    def scores(self, query: str) -> list[float]:
        """A score for each tool. Of a long query it reads the beginning and the end, which say what is asked."""
        if len(query) > QUERY_CHARACTERS:
            query = f"{query[: QUERY_CHARACTERS // 2]} {query[-QUERY_CHARACTERS // 2 :]}"
        scores = [0.0] * self._size
        for term in dict.fromkeys(terms(query)):
            postings = self._postings.get(term, ())
            idf = math.log(1 + (self._size - len(postings) + 0.5) / (len(postings) + 0.5))
            for place, weight in postings:
                scores[place] += idf * weight
        return scores


def text_of(tool: OfferedTool) -> str:
    texts = [tool.name, tool.description, *_schema_texts(jsontext.parse(tool.parameters_json))]
    return " ".join(texts)[:TOOL_CHARACTERS]


@functools.lru_cache(maxsize=20_000)
def _term_counts(tool: OfferedTool) -> Counter[str]:
    """Cached, since users' catalogs differ by only a few tools, and so do a catalog's versions."""
    return Counter(terms(text_of(tool)))


def _schema_texts(schema: Any) -> Iterator[str]:
    if isinstance(schema, list):
        for part in schema:
            yield from _schema_texts(part)
    elif isinstance(schema, dict):
        for key, part in schema.items():
            if key == "properties" and isinstance(part, dict):
                for name, inner in part.items():
                    yield from (name, *_schema_texts(inner))
            elif key == "description" and isinstance(part, str):
                yield part
            elif key == "enum" and isinstance(part, list):
                yield from (value for value in part[:20] if isinstance(value, str))
            else:
                yield from _schema_texts(part)
