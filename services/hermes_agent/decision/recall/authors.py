"""Who said each fact, so that a user's facts can be erased from any FactStore, and from shared namespaces too.

A row holds no text. Its `digest` is the id that the text would have as a new fact, by which copies of it are known.
A row with no `fact_id` says only that the user has used the scope. Every method raises StoreError.
"""

from collections.abc import Sequence
from typing import NamedTuple

from hermes_agent.decision.recall.memory import digest
from hermes_agent.facts import Fact
from hermes_agent.store import Database, Statement

FORMATS = [
    [],  # The first release did not note who said a fact.
    [
        """CREATE TABLE fact_authors (
            owner TEXT NOT NULL, scope TEXT NOT NULL, digest TEXT NOT NULL, fact_id TEXT NOT NULL,
            expires DOUBLE PRECISION NOT NULL, PRIMARY KEY (owner, scope, digest)
        )""",
        "CREATE INDEX fact_authors_by_fact ON fact_authors (scope, fact_id)",
        "CREATE INDEX fact_authors_by_expiry ON fact_authors (expires)",
    ],
]
_ROW = "owner = ? AND scope = ? AND digest = ?"


class Said(NamedTuple):
    scope: str
    fact_id: str
    digest: str


def use_of(user: str, scope: str) -> Statement:
    return Statement("INSERT INTO fact_authors VALUES (?, ?, '', '', {now}) ON CONFLICT DO NOTHING", (user, scope))


def attribution(user: str, sayer: str, scope: str, text: str) -> list[Statement]:
    """Makes a fact that a run of `sayer` remembered the user's, whether or not its author was noted then."""
    row = (sayer, scope, text_id := digest(scope, text))
    noting = f"""INSERT INTO fact_authors SELECT ?, ?, ?, COALESCE((SELECT fact_id FROM fact_authors WHERE {_ROW}), ?),
        {{now}} WHERE TRUE ON CONFLICT DO NOTHING"""
    return [
        Statement(noting, (user, scope, text_id, *row, text_id)),
        Statement(f"DELETE FROM fact_authors WHERE {_ROW} AND owner <> ?", (*row, user)),
    ]


class Authors:
    """A row outlasts its fact by `keep_seconds`, as the runs that recalled the fact may."""

    def __init__(self, database: Database, keep_seconds: float) -> None:
        self._database, self._keep_seconds = database, keep_seconds

    async def note(self, user: str, fact: Fact) -> None:
        sql = """INSERT INTO fact_authors VALUES (?, ?, ?, ?, ?) ON CONFLICT (owner, scope, digest)
            DO UPDATE SET fact_id = excluded.fact_id, expires = excluded.expires"""
        row = (user, fact.scope, digest(fact.scope, fact.text), fact.id, fact.expires)
        old = Statement("DELETE FROM fact_authors WHERE expires < {now} - ?", [self._keep_seconds])
        await self._database.write([Statement(sql, row), old])

    async def note_forgotten(self, scope: str, fact_ids: Sequence[str]) -> None:
        sql = "UPDATE fact_authors SET expires = {now} WHERE scope = ? AND fact_id = ? AND expires > {now}"
        await self._database.write([Statement(sql, (scope, fact_id)) for fact_id in fact_ids])

    async def said_only_by(self, user: str) -> list[Said]:
        """The user's rows, less the facts that somebody else has said too."""
        sql = """SELECT scope, fact_id, digest FROM fact_authors AS own WHERE owner = ? AND NOT EXISTS (
            SELECT 1 FROM fact_authors AS other WHERE other.scope = own.scope AND other.owner <> own.owner
            AND (own.fact_id = '' OR (other.fact_id = own.fact_id AND other.expires > {now})))"""
        return [Said(*row) for row in await self._database.read(sql, user)]

    async def erase(self, user: str) -> None:
        await self._database.write([Statement("DELETE FROM fact_authors WHERE owner = ?", [user])])
