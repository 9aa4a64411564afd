"""The full-text index, `run_search`: FTS5 on SQLite, and a tsvector with GIN on PostgreSQL.

It holds the runs that have ended or paused, so that most runs are written to it once. A run at work has its terms in
its own row of `runs` instead, where they cost a commit no statement.
"""

from collections.abc import Sequence

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.runs.store.search import terms
from hermes_agent.store import Database, Sqlite, Statement

# GIN gives its matches in no order. So on PostgreSQL each run also has the first digits of its id as terms, and a query
# looks at ever longer times until its page is full. These many digits stand for 72 minutes, 19 hours, 13 and 204 days.
_PREFIXES = (6, 5, 4, 3)
_PREFIX_TERMS = ", ".join(f"left(id, {digits})" for digits in _PREFIXES)
_IS_RUN = "{sqlite: rowid = id_number(?) | postgres: run_id = ?}"

TABLES = [
    """{sqlite: CREATE VIRTUAL TABLE run_search USING fts5(
        run_id UNINDEXED, terms, tokenize = ascii, detail = none, columnsize = 0)
    | postgres: CREATE TABLE run_search (run_id TEXT PRIMARY KEY, terms TSVECTOR NOT NULL)}""",
    # Every query reads the whole list of pending entries, so that is kept short.
    """{sqlite: SELECT 1
    | postgres: CREATE INDEX run_search_terms ON run_search USING GIN (terms) WITH (gin_pending_list_limit = 64)}""",
]


def entering(rows: str) -> str:
    """SQL that adds or replaces the rows of a subquery, whose columns are a run's `id` and its `terms`."""
    return f"""{{sqlite: REPLACE INTO run_search (rowid, run_id, terms) SELECT id_number(id), id, terms FROM ({rows})
        | postgres: INSERT INTO run_search
        SELECT id, array_to_tsvector(string_to_array(rtrim(terms), ' ') || ARRAY[{_PREFIX_TERMS}]) FROM ({rows}) AS new
        ON CONFLICT (run_id) DO UPDATE SET terms = excluded.terms}}"""


_ENTERING = entering("SELECT CAST(? AS TEXT) AS id, CAST(? AS TEXT) AS terms")


def entry(state: RunState, more_terms: Sequence[str] = ()) -> Statement:
    return Statement(_ENTERING, (state.run_id, terms.joined([*terms.of_run(state), *more_terms])))


def removal(run_id: str) -> Statement:
    return Statement(f"DELETE FROM run_search WHERE {_IS_RUN}", [run_id])


def forgetting(run_ids: Sequence[str]) -> list[Statement]:
    """Statements to end a transaction that deletes runs. They leave alone any run that is still there."""
    sql = f"DELETE FROM run_search WHERE {_IS_RUN} AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.run_id = ?)"
    return [Statement(sql, (run_id, run_id)) for run_id in run_ids]


def merging() -> Statement:
    """Drops the terms of deleted runs, which FTS5 keeps until it merges its segments. GIN drops them in a vacuum."""
    return Statement("{sqlite: INSERT INTO run_search (run_search) VALUES ('optimize') | postgres: SELECT 1}")


async def newest(database: Database, wanted: Sequence[str], after: str, before: str, most: int) -> list[str]:
    """The ids of the newest runs that have all of these terms, between two ids or cutoffs."""
    if isinstance(database, Sqlite):
        sql = """SELECT run_id FROM run_search WHERE run_search MATCH ? AND rowid >= id_number(?)
            AND rowid < id_number(?) ORDER BY rowid DESC LIMIT ?"""
        return [run_id for (run_id,) in await database.read(sql, " ".join(wanted), after, before, most)]
    [(top,)] = await database.read("SELECT max(run_id) FROM run_search WHERE run_id < ?", before)
    if top is None:
        return []
    # Without MATERIALIZED, the planner may read the runs in order, which is all of them if the terms seldom meet.
    sql = """WITH found AS MATERIALIZED (SELECT run_id FROM run_search WHERE terms @@ CAST(CAST(? AS TEXT) AS TSQUERY))
        SELECT run_id FROM found WHERE run_id >= ? AND run_id < ? ORDER BY run_id DESC LIMIT ?"""
    query = " & ".join(wanted)
    for digits in _PREFIXES:
        last, first = top[:digits], f"{max(0, int(top[:digits], 16) - 1):0{digits}x}"
        rows = await database.read(sql, f"{query} & ({first} | {last})", after, before, most)
        if len(rows) == most or first <= after:
            break
    else:
        rows = await database.read(sql, query, after, before, most)
    return [run_id for (run_id,) in rows]
