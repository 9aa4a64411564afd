"""Puts retrieval and memory together from the config. Nothing is loaded or connected until it is needed."""

import asyncio
import importlib
import pkgutil
import sys
from functools import partial
from typing import cast

from hermes_agent.config import Config
from hermes_agent.decision.recall import embeddings
from hermes_agent.decision.recall.authors import Authors
from hermes_agent.decision.recall.embeddings import RecallError
from hermes_agent.decision.recall.memory import Memory
from hermes_agent.decision.recall.retrieval import Retrieval
from hermes_agent.decision.recall.tool_vectors import ToolVectors
from hermes_agent.facts import Fact, FactStore
from hermes_agent.mesh.extras import install_hint
from hermes_agent.store import Database
from hermes_agent.store.database import has_component


class Recall:
    def __init__(self, config: Config, database: Database) -> None:
        self.embedder = embeddings.embedder(config.embeddings)
        self.retrieval = Retrieval(ToolVectors(database, self.embedder) if config.embeddings else None)
        self.memory = Memory(partial(_connect, config), self.embedder)
        self.authors = Authors(database, config.runs.keep)
        self._config, self._database = config, database

    async def remember(self, user: str, scope: str, text: str, ttl_seconds: float) -> Fact:
        """Stores a fact that this user has said. Raises RecallError."""
        return await self.memory.add(scope, text, ttl_seconds, partial(self.authors.note, user))

    async def has_memory(self) -> bool:
        """Whether any fact may ever have been stored. If not, the memory's extra may be missing. Raises StoreError."""
        if self._config.memory.store:
            return True
        if self._config.store:
            return await has_component(self._database, "memory")
        return (self._config.state_folder() / "memory").exists()

    async def close(self) -> None:
        await self.retrieval.close()
        await self.memory.close()
        await self.embedder.close()


async def _connect(config: Config) -> FactStore:
    named = config.memory.store or config.store
    if named and "://" not in named:
        if str(config.folder) not in sys.path:
            sys.path.append(str(config.folder))
        return cast(FactStore, (await asyncio.to_thread(pkgutil.resolve_name, named))())
    module, extra = ("pgvector", "postgres") if named else ("lance", "memory")
    try:
        backend = await asyncio.to_thread(importlib.import_module, f"{__package__}.{module}")
    except ImportError:
        raise RecallError(f"Memory needs the extra `{extra}`. {install_hint(extra)}") from None
    return cast(FactStore, await backend.connect(named or config.state_folder() / "memory"))
