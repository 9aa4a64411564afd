"""Ranks a catalog's tools for a task: by words, and with `embeddings` by meaning as well."""

import asyncio
import heapq
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hermes_agent.decision.loop.toolset import OfferedTool, Toolset
from hermes_agent.decision.recall import lexical
from hermes_agent.decision.recall.embeddings import RecallError
from hermes_agent.decision.recall.tool_vectors import ToolVectors
from hermes_agent.store import StoreError
from hermes_wire import tasks

MAX_CACHED_CATALOGS = 16


@dataclass(frozen=True)
class Ranking:
    """Tools, best first. `problem` says why only words were used, though embeddings are configured.

    The first `matched` have something in common with the query, and the others only fill the list.
    """

    tools: list[OfferedTool]
    problem: str = ""
    matched: int = 0


@dataclass
class _Indexed:
    words: asyncio.Task[lexical.Index]
    vectors: asyncio.Task[Any] | None = None
    size: int = 0  # This is how many dimensions each vector has.


class Retrieval:
    """Ranks tools. It caches an index for each catalog's digest, so it follows servers that come and go."""

    def __init__(self, vectors: ToolVectors | None) -> None:
        self._vectors = vectors
        self._indexed: OrderedDict[str, _Indexed] = OrderedDict()
        self._embedding_tasks: set[asyncio.Task[Any]] = set()
        self._embedding_lock = asyncio.Lock()  # Two catalogs that share tools must not both embed them.

    async def rank(self, catalog: Toolset, query: str, top: int, timeout: float | None) -> Ranking:
        """The `top` tools. After `timeout` seconds it ranks by words alone, while the embedding goes on."""
        tools, problem = catalog.tools, ""
        if not tools:
            return Ranking([])
        indexed = self._indexed_for(catalog)
        scores = (await asyncio.shield(indexed.words)).scores(query)
        if self._vectors:
            try:
                async with asyncio.timeout(timeout):
                    scores = await self._hybrid_scores(self._vectors, indexed, tools, query, scores)
            except (RecallError, StoreError) as error:
                problem = f"Tools were ranked by their words alone. {error}"
            except TimeoutError:
                problem = "Tools were ranked by their words alone, because their embeddings were not ready in time."
        best = heapq.nlargest(top, range(len(tools)), key=scores.__getitem__)
        return Ranking([tools[at] for at in best], problem, sum(scores[at] > 0 for at in best))

    async def close(self) -> None:
        await tasks.cancel(*self._embedding_tasks)

    def _indexed_for(self, catalog: Toolset) -> _Indexed:
        if catalog.digest not in self._indexed:
            words = asyncio.create_task(asyncio.to_thread(lexical.Index, catalog.tools))
            self._indexed[catalog.digest] = _Indexed(words)
            if len(self._indexed) > MAX_CACHED_CATALOGS:
                self._indexed.popitem(last=False)
        self._indexed.move_to_end(catalog.digest)
        return self._indexed[catalog.digest]

    async def _hybrid_scores(
        self, vectors: ToolVectors, indexed: _Indexed, tools: Sequence[OfferedTool], query: str, scores: list[float]
    ) -> list[float]:
        """Adds the similarity of vectors to the scores by words. Each is first scaled to run from 0 to 1."""
        [wanted] = await vectors.embedder.embed([query])

        async def make() -> Any:
            async with self._embedding_lock:
                return await vectors.matrix(tools, len(wanted))

        if (task := indexed.vectors) is None or indexed.size != len(wanted) or (task.done() and task.exception()):
            task = indexed.vectors = asyncio.create_task(make())
            indexed.size = len(wanted)
            self._embedding_tasks.add(task)
            task.add_done_callback(self._embedding_tasks.discard)
            task.add_done_callback(lambda done: done.cancelled() or done.exception())
        matrix = await asyncio.shield(task)
        import numpy  # It is in an extra, which making the matrix has checked for.

        near = numpy.einsum("ij,j->i", matrix, numpy.array(wanted, matrix.dtype))  # `@` leaves threads spinning.
        near, best = (near - near.min()) / (near.max() - near.min() or 1), max(scores) or 1
        return [score / best + similarity for score, similarity in zip(scores, near.tolist(), strict=True)]
