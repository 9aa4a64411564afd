"""Each tool's vector, made once and kept in the store, for other replicas and for the next command."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from hermes_agent.decision.loop.toolset import OfferedTool
from hermes_agent.decision.recall.embeddings import BATCH_SIZE, Embedder, RecallError
from hermes_agent.mesh.extras import install_hint
from hermes_agent.store import Database, Statement
from hermes_agent.store.database import read_by_key

FORMATS = [
    ["CREATE TABLE tool_vectors (digest TEXT PRIMARY KEY, vector TEXT NOT NULL, made DOUBLE PRECISION NOT NULL)"]
]
KEEP_SECONDS = 90 * 86400
MAX_CACHED_VECTORS = 50_000


class ToolVectors:
    def __init__(self, database: Database, embedder: Embedder) -> None:
        self.embedder, self._database = embedder, database
        self._known: dict[str, bytes] = {}

    async def matrix(self, tools: Sequence[OfferedTool], size: int) -> Any:
        """A matrix with each tool's vector of `size` dimensions as a row. Raises RecallError or StoreError."""
        try:
            import numpy
        except ImportError:
            raise RecallError(f"`embeddings` needs the extra `memory`. {install_hint('memory')}") from None
        texts = [f"{tool.name.replace('_', ' ').replace('.', ' ')}: {tool.description}" for tool in tools]
        digests = [hashlib.sha256(f"{self.embedder.name}:{size} {text}".encode()).hexdigest() for text in texts]
        if len(self._known) > MAX_CACHED_VECTORS:
            self._known = {}
        known = self._known
        missing = [digest for digest in digests if digest not in known]
        sql = "SELECT digest, vector FROM tool_vectors WHERE digest IN ({keys})"
        known |= {at: base64.b64decode(text) for at, text in (await read_by_key(self._database, sql, missing)).items()}
        new = [(digest, text) for digest, text in zip(digests, texts, strict=True) if digest not in known]
        for start in range(0, len(new), BATCH_SIZE):
            batch = dict(new[start : start + BATCH_SIZE])
            made = await self.embedder.embed(list(batch.values()))
            if len(made[0]) != size:
                raise RecallError(f"The embedding model `{self.embedder.name}` gives vectors of different sizes.")
            known |= {at: numpy.array(vector, "<f4").tobytes() for at, vector in zip(batch, made, strict=True)}
            insert = "INSERT INTO tool_vectors VALUES (?, ?, {now}) ON CONFLICT DO NOTHING"
            await self._database.write([Statement(insert, (at, base64.b64encode(known[at]).decode())) for at in batch])
        if new:
            await self._database.write([Statement("DELETE FROM tool_vectors WHERE made < {now} - ?", [KEEP_SECONDS])])
        return numpy.frombuffer(b"".join(known[digest] for digest in digests), "<f4").reshape(len(tools), -1)
