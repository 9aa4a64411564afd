"""A FactStore in PostgreSQL, with the pgvector extension. A search is exact, and reads every fact of its scope."""

from collections.abc import Sequence

from hermes_agent.facts import Fact
from hermes_agent.store import Row, Statement
from hermes_agent.store.postgres import Postgres
from hermes_wire import jsontext

FORMATS = [
    [
        "CREATE EXTENSION IF NOT EXISTS vector",
        """CREATE TABLE facts (
            scope TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, time DOUBLE PRECISION NOT NULL,
            expires DOUBLE PRECISION NOT NULL, model TEXT NOT NULL, vector VECTOR NOT NULL, PRIMARY KEY (scope, id)
        )""",
        "CREATE INDEX facts_by_time ON facts (scope, time)",
        "CREATE INDEX facts_by_expiry ON facts (expires)",
    ]
]
_COLUMNS = "id, scope, text, time, expires, model, vector::text"
_UNEXPIRED = "FROM facts WHERE scope = ? AND expires > {now}"


async def connect(url: str) -> "PgvectorFacts":
    await (database := Postgres(url)).connect()
    try:
        await database.migrate("memory", FORMATS)
    except BaseException:
        await database.close()
        raise
    return PgvectorFacts(database)


class PgvectorFacts:
    def __init__(self, database: Postgres) -> None:
        self._database = database

    async def put(self, facts: Sequence[Fact]) -> None:
        sql = """INSERT INTO facts VALUES (?, ?, ?, ?, ?, ?, ?::text::vector) ON CONFLICT (scope, id) DO UPDATE SET
            text = EXCLUDED.text, time = EXCLUDED.time, expires = EXCLUDED.expires, model = EXCLUDED.model,
            vector = EXCLUDED.vector"""
        rows = [(f.scope, f.id, f.text, f.time, f.expires, f.model, jsontext.dump(f.vector)) for f in facts]
        await self._database.write([Statement(sql, row) for row in rows])

    async def nearest(self, scope: str, model: str, vector: Sequence[float], most: int) -> list[Fact]:
        sql = f"""SELECT {_COLUMNS} FROM (SELECT * {_UNEXPIRED} AND model = ?
            ORDER BY vector <#> (SELECT ?::text::vector) LIMIT ?) AS nearest"""
        return [_fact(row) for row in await self._database.read(sql, scope, model, jsontext.dump(vector), most)]

    async def newest(self, scope: str, most: int, *, other_than: str = "") -> list[Fact]:
        sql = f"SELECT {_COLUMNS} {_UNEXPIRED} AND model <> ? ORDER BY time DESC LIMIT ?"
        return [_fact(row) for row in await self._database.read(sql, scope, other_than, most)]

    async def delete(self, scope: str, ids: Sequence[str] | None) -> int:
        which, values = ("", []) if ids is None else ("AND id = ANY(string_to_array(?, ' '))", [" ".join(ids)])
        sql = f"WITH gone AS (DELETE FROM facts WHERE scope = ? {which} RETURNING 1) SELECT count(*) FROM gone"
        return int((await self._database.write([Statement(sql, [scope, *values])]))[0][0][0])

    async def delete_expired(self) -> None:
        await self._database.write([Statement("DELETE FROM facts WHERE expires <= {now}")])

    async def close(self) -> None:
        await self._database.close()


def _fact(row: Row) -> Fact:
    id_, scope, text, time, expires, model, vector = row
    return Fact(id=id_, scope=scope, text=text, time=time, expires=expires, model=model, vector=jsontext.parse(vector))
