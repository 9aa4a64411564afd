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

CATALOGS_KEPT = 16


@dataclass(frozen=True)
class Ranking:
    """Best first. `problem` says why only words were used, though embeddings are configured."""

    tools: list[OfferedTool]
    problem: str = ""


@dataclass
class _Indexed:
    words: asyncio.Task[lexical.Index]
    vectors: asyncio.Task[Any] | None = None
    size: int = 0  # of each vector


class Retrieval:
    """A catalog is known by its digest, so the index follows it as servers come and go."""

    def __init__(self, vectors: ToolVectors | None) -> None:
        self._vectors = vectors
        self._indexed: OrderedDict[str, _Indexed] = OrderedDict()
        self._making: set[asyncio.Task[Any]] = set()
        self._one_at_a_time = asyncio.Lock()  # so that two catalogs which share tools do not both embed them

    async def rank(self, catalog: Toolset, query: str, top: int, patience: float | None) -> Ranking:
        """`patience` is how long to wait for vectors. Their making goes on after that."""
        tools, problem = catalog.tools, ""
        if not tools:
            return Ranking([])
        indexed = self._indexed_for(catalog)
        scores = (await asyncio.shield(indexed.words)).scores(query)
        if self._vectors:
            try:
                async with asyncio.timeout(patience):
                    scores = await self._with_meaning(self._vectors, indexed, tools, query, scores)
            except (RecallError, StoreError) as error:
                problem = f"Tools were ranked by their words alone. {error}"
            except TimeoutError:
                problem = "Tools were ranked by their words alone, because their embeddings were not ready in time."
        return Ranking([tools[at] for at in heapq.nlargest(top, range(len(tools)), key=scores.__getitem__)], problem)

    async def close(self) -> None:
        await tasks.cancel(*self._making)

    def _indexed_for(self, catalog: Toolset) -> _Indexed:
        if catalog.digest not in self._indexed:
            self._indexed[catalog.digest] = _Indexed(
                asyncio.create_task(asyncio.to_thread(lexical.Index, catalog.tools))
            )
            if len(self._indexed) > CATALOGS_KEPT:
                self._indexed.popitem(last=False)
        self._indexed.move_to_end(catalog.digest)
        return self._indexed[catalog.digest]

    async def _with_meaning(
        self, vectors: ToolVectors, indexed: _Indexed, tools: Sequence[OfferedTool], query: str, scores: list[float]
    ) -> list[float]:
        """Each kind of score is stretched to run from 0 to 1, and the two count alike."""
        [wanted] = await vectors.embedder.embed([query])

        async def make() -> Any:
            async with self._one_at_a_time:
                return await vectors.matrix(tools, len(wanted))

        if (made := indexed.vectors) is None or indexed.size != len(wanted) or (made.done() and made.exception()):
            made = indexed.vectors = asyncio.create_task(make())
            indexed.size = len(wanted)
            self._making.add(made)
            made.add_done_callback(self._making.discard)
            made.add_done_callback(lambda done: done.cancelled() or done.exception())
        matrix = await asyncio.shield(made)
        import numpy  # an extra, which making the matrix has checked for

        near = numpy.einsum("ij,j->i", matrix, numpy.array(wanted, matrix.dtype))  # `@` would leave threads spinning
        near, best = (near - near.min()) / (near.max() - near.min() or 1), max(scores) or 1
        return [score / best + closeness for score, closeness in zip(scores, near.tolist(), strict=True)]
