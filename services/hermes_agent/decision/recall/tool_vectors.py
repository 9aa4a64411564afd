"""Each tool's vector, made once and kept in the store, for other replicas and for the next command."""

import base64
import hashlib
from collections.abc import Sequence
from typing import Any

from hermes_agent.decision.loop.toolset import OfferedTool
from hermes_agent.decision.recall.embeddings import AT_ONCE, Embedder, RecallError
from hermes_agent.mesh.extras import install_hint
from hermes_agent.store import Database, Statement

FORMATS = [
    ["CREATE TABLE tool_vectors (digest TEXT PRIMARY KEY, vector TEXT NOT NULL, made DOUBLE PRECISION NOT NULL)"]
]
KEEP_SECONDS = 90 * 86400
READ_AT_ONCE = 100
KEPT = 50_000


class ToolVectors:
    def __init__(self, database: Database, embedder: Embedder) -> None:
        self.embedder, self._database = embedder, database
        self._known: dict[str, bytes] = {}

    async def matrix(self, tools: Sequence[OfferedTool], size: int) -> Any:
        """A row of this size for each tool. Raises RecallError or StoreError."""
        try:
            import numpy
        except ImportError:
            raise RecallError(f"`embeddings` needs the extra `memory`. {install_hint('memory')}") from None
        texts = [f"{tool.name.replace('_', ' ').replace('.', ' ')}: {tool.description}" for tool in tools]
        digests = [hashlib.sha256(f"{self.embedder.name}:{size} {text}".encode()).hexdigest() for text in texts]
        if len(self._known) > KEPT:
            self._known = {}
        known = self._known
        missing = [digest for digest in digests if digest not in known]
        sql = f"SELECT digest, vector FROM tool_vectors WHERE digest IN ({', '.join('?' * READ_AT_ONCE)})"
        for start in range(0, len(missing), READ_AT_ONCE):
            wanted = (missing[start : start + READ_AT_ONCE] + [""] * READ_AT_ONCE)[:READ_AT_ONCE]
            known |= {digest: base64.b64decode(text) for digest, text in await self._database.read(sql, *wanted)}
        new = [(digest, text) for digest, text in zip(digests, texts, strict=True) if digest not in known]
        for start in range(0, len(new), AT_ONCE):
            some = dict(new[start : start + AT_ONCE])
            made = await self.embedder.embed(list(some.values()))
            if len(made[0]) != size:
                raise RecallError(f"The embedding model `{self.embedder.name}` gives vectors of different sizes.")
            known |= {at: numpy.array(vector, "<f4").tobytes() for at, vector in zip(some, made, strict=True)}
            saving = "INSERT INTO tool_vectors VALUES (?, ?, {now}) ON CONFLICT DO NOTHING"
            await self._database.write([Statement(saving, (at, base64.b64encode(known[at]).decode())) for at in some])
        if new:
            await self._database.write([Statement("DELETE FROM tool_vectors WHERE made < {now} - ?", [KEEP_SECONDS])])
        return numpy.frombuffer(b"".join(known[digest] for digest in digests), "<f4").reshape(len(tools), -1)
