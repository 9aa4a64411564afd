"""A fact as an earlier version stored it. `python -m tests.compatibility.facts` writes it anew: see stores.py."""

import asyncio
import shutil
from functools import partial
from pathlib import Path

from hermes_agent.decision.recall import lance, pgvector
from hermes_agent.decision.recall.embeddings import WordEmbedder
from hermes_agent.decision.recall.memory import Memory, scope
from tests.compatibility.stores import USER, dump
from tests.support.servers import Postgres

LANCE, PGVECTOR = Path(__file__).with_name("lance"), Path(__file__).with_name("pgvector.sql")
FACT = "Ana drinks green tea (绿茶)."
CENTURY = 100 * 365 * 86400


async def main():
    shutil.rmtree(LANCE, ignore_errors=True)
    server = Postgres()
    try:
        server.start()
        url = server.new_database()
        for connect in (partial(lance.connect, LANCE), partial(pgvector.connect, url)):
            await (memory := Memory(connect, WordEmbedder())).add(scope("shopping", USER), FACT, CENTURY)
            await memory.close()
        await dump(server, url, PGVECTOR)
    finally:
        server.stop()
        server.remove()


if __name__ == "__main__":
    asyncio.run(main())
