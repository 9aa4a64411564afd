"""Long-term facts: keeping, merging and recalling them, on any FactStore."""

import asyncio
import hashlib
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import replace

from hermes_agent.decision.recall.duplicates import say_the_same
from hermes_agent.decision.recall.embeddings import AT_ONCE, Embedder, RecallError, Vector, closeness
from hermes_agent.facts import Fact, FactStore
from hermes_wire import jsontext
from hermes_wire.redact import describe_exception

log = logging.getLogger("hermes.memory")

CANDIDATES = 25
RECENCY_WEIGHT = 0.1  # beside a closeness of up to 1
HALF_LIFE_SECONDS = 30 * 86400
ANSWER_SECONDS = 60
SCOPES_KEPT = 10_000
RECHECK_SECONDS = 60  # another process, with another model, may write to the same store
EXPIRY_SECONDS = 3600


def scope(namespace: str, user: str | None) -> str:
    """Whose facts: one user's in a namespace, or with None, those of a shared one."""
    return hashlib.sha256(jsontext.dump([namespace, user]).encode()).hexdigest()[:32]


class Memory:
    """Every method raises RecallError."""

    def __init__(self, connect: Callable[[], Awaitable[FactStore]], embedder: Embedder) -> None:
        self._connect, self._embedder = connect, embedder
        self._store: FactStore | None = None
        self._connecting = asyncio.Lock()
        self._checked: dict[tuple[str, str], float] = {}  # when a scope last held only this model's vectors
        self._expired = 0.0

    async def add(self, scope: str, text: str, life: float) -> Fact:
        """It takes the place and the id of a fact that says the same, in one write, so that no race loses both."""
        vector, model = await self._vector(text)
        await self._renew(scope, model)
        async with self._opened() as store:
            near = await store.nearest(scope, model, vector, CANDIDATES)
            twins = [other.id for other in near if say_the_same(text, other.text)]
            fact_id, now = min(twins, default=hashlib.sha256(f"{scope} {text}".encode()).hexdigest()[:16]), time.time()
            fact = Fact(id=fact_id, scope=scope, text=text, time=now, expires=now + life, model=model, vector=vector)
            await store.put([fact])
            await self._expire(store)
            return fact

    async def search(
        self, scope: str, query: str, top: int, tell: Callable[[str], object] = lambda _: None
    ) -> list[tuple[Fact, float]]:
        """Best first, with their scores. `tell` hears of a change of the embedding model."""
        vector, model = await self._vector(query)
        if renewed := await self._renew(scope, model):
            tell(renewed)
        async with self._opened() as store:
            found, now = await store.nearest(scope, model, vector, max(CANDIDATES, 2 * top)), time.time()
            await self._expire(store)
            scored = [
                (fact, close + RECENCY_WEIGHT * 0.5 ** (max(0, now - fact.time) / HALF_LIFE_SECONDS))
                for fact in _each_once(found)
                if (close := closeness(vector, fact.vector)) > 0
            ]
        return sorted(scored, key=lambda pair: -pair[1])[:top]

    async def newest(self, scope: str, most: int) -> list[Fact]:
        async with self._opened() as store:
            return _each_once(await store.newest(scope, most))

    async def forget(self, scope: str, ids: Sequence[str] | None) -> int:
        async with self._opened() as store:
            return await store.delete(scope, ids)

    async def close(self) -> None:
        try:
            if self._store:
                await self._store.close()
        except Exception as error:  # a store may be the user's own
            log.warning("The memory failed to close: %s", describe_exception(error))

    async def _vector(self, text: str) -> tuple[Vector, str]:
        """With its model, whose size is part of the name: an endpoint may serve a new model under an old name."""
        async with self._opened():
            [vector] = await self._embedder.embed([text])
        return vector, self._model(vector)

    def _model(self, vector: Vector) -> str:
        return f"{self._embedder.name}:{len(vector)}"

    async def _renew(self, scope: str, model: str) -> str:
        """Embeds again the facts that another model embedded. Returns what to tell people, if there were any."""
        if time.time() - self._checked.get((scope, model), 0) < RECHECK_SECONDS:
            return ""
        done: dict[str, str] = {}  # the old model, by id, so that the loop ends even if a store keeps giving one
        while True:
            async with self._opened() as store:
                found = await store.newest(scope, 10 * AT_ONCE, other_than=model)
                if not (stale := [fact for fact in _each_once(found) if fact.model != model and fact.id not in done]):
                    break
                await store.put(await self._embedded(stale))
                done |= {fact.id: fact.model for fact in stale}
        if len(self._checked) >= SCOPES_KEPT:
            self._checked.clear()
        self._checked[scope, model] = time.time()
        if not done:
            return ""
        change = f"The embedding model has changed from `{min(done.values())}` to `{model}`"
        log.warning("%s", told := f"{change}, so {len(done):,} fact(s) were embedded again.")
        return told

    async def _expire(self, store: FactStore) -> None:
        if time.time() - self._expired > EXPIRY_SECONDS:
            self._expired = time.time()
            await store.delete_expired()

    async def _embedded(self, facts: Sequence[Fact]) -> list[Fact]:
        vectors: list[Vector] = []
        for start in range(0, len(facts), AT_ONCE):
            vectors += await self._embedder.embed([fact.text for fact in facts[start : start + AT_ONCE]])
        return [replace(f, model=self._model(v), vector=v) for f, v in zip(facts, vectors, strict=True)]

    @asynccontextmanager
    async def _opened(self) -> AsyncIterator[FactStore]:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                async with self._connecting:
                    if self._store is None:
                        self._store = await self._connect()
                yield self._store
        except RecallError:
            raise
        except TimeoutError:
            raise RecallError(f"The memory did not answer in {ANSWER_SECONDS} s.") from None
        except Exception as error:  # a store may be the user's own, and raise anything
            raise RecallError(f"The memory failed: {describe_exception(error)[:500]}") from None


def _each_once(facts: Sequence[Fact]) -> list[Fact]:
    """LanceDB has no unique keys, so two processes that add one fact at once may both insert it."""
    return list({fact.id: fact for fact in facts}.values())
