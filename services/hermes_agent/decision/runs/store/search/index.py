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
_IS_RUN = "{sqlite: number = id_number(?) | postgres: run_id = ?}"
_ADDING = f"INSERT INTO run_search_terms (rowid, terms) VALUES (new.number, to_hex(new.terms, {terms.BYTES}));"
_TAKING = f"""INSERT INTO run_search_terms (run_search_terms, rowid, terms)
    VALUES ('delete', old.number, to_hex(old.terms, {terms.BYTES}));"""

# A row has its terms packed, in half the room of a text or a tsvector. They are unpacked for the index alone.
_SQLITE = [
    "CREATE TABLE run_search (number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, terms BLOB NOT NULL)",
    """CREATE VIRTUAL TABLE run_search_terms USING fts5(
        terms, content = run_search, content_rowid = number, tokenize = ascii, detail = none, columnsize = 0)""",
    f"CREATE TRIGGER run_search_added AFTER INSERT ON run_search BEGIN {_ADDING} END",
    f"CREATE TRIGGER run_search_changed AFTER UPDATE ON run_search BEGIN {_TAKING} {_ADDING} END",
    f"CREATE TRIGGER run_search_deleted AFTER DELETE ON run_search BEGIN {_TAKING} END",
]
_POSTGRES = [
    "CREATE TABLE run_search (run_id TEXT PRIMARY KEY, terms BYTEA NOT NULL)",
    f"""CREATE FUNCTION run_search_vector(id TEXT, terms BYTEA) RETURNS TSVECTOR
        LANGUAGE plpgsql IMMUTABLE AS $$
        DECLARE packed BYTEA := terms || '';
        BEGIN RETURN array_to_tsvector(ARRAY[{_PREFIX_TERMS}] || ARRAY(
            SELECT encode(substr(packed, place, {terms.BYTES}), 'hex')
            FROM generate_series(1, length(packed), {terms.BYTES}) AS place)); END $$""",
    # Every query reads the whole list of pending entries, so that is kept short.
    """CREATE INDEX run_search_terms ON run_search USING GIN (run_search_vector(run_id, terms))
        WITH (gin_pending_list_limit = 64)""",
]
TABLES = [
    *(f"{{sqlite: {sql} | postgres: SELECT 1}}" for sql in _SQLITE),
    *(f"{{sqlite: SELECT 1 | postgres: {sql}}}" for sql in _POSTGRES),
]


def entering(rows: str) -> str:
    """SQL that adds or replaces the rows of a subquery, whose columns are a run's `id` and its joined `terms`."""
    return f"""INSERT INTO run_search
        SELECT {{sqlite: id_number(id), id, from_hex(terms) | postgres: id, decode(terms, 'hex')}}
        FROM ({rows}) AS given WHERE TRUE
        ON CONFLICT ({{sqlite: number | postgres: run_id}}) DO UPDATE SET terms = excluded.terms"""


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
    sql = "INSERT INTO run_search_terms (run_search_terms) VALUES ('optimize')"
    return Statement(f"{{sqlite: {sql} | postgres: SELECT 1}}")


async def newest(database: Database, wanted: Sequence[str], after: str, before: str, most: int) -> list[str]:
    """The ids of the newest runs that have all of these terms, between two ids or cutoffs."""
    if isinstance(database, Sqlite):
        sql = """SELECT run_id FROM run_search WHERE number IN (SELECT rowid FROM run_search_terms
            WHERE run_search_terms MATCH ? AND rowid >= id_number(?) AND rowid < id_number(?)
            ORDER BY rowid DESC LIMIT ?) ORDER BY number DESC"""
        return [run_id for (run_id,) in await database.read(sql, " ".join(wanted), after, before, most)]
    [(top,)] = await database.read("SELECT max(run_id) FROM run_search WHERE run_id < ?", before)
    if top is None:
        return []
    # Without MATERIALIZED, the planner may read the runs in order, which is all of them if the terms seldom meet.
    # The subquery hides how common the terms are, so that it always asks the index and never unpacks the rows.
    sql = """WITH found AS MATERIALIZED (SELECT run_id FROM run_search
            WHERE run_search_vector(run_id, terms) @@ (SELECT CAST(CAST(? AS TEXT) AS TSQUERY)))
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
