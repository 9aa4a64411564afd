"""Finds audit records, newest first, through whichever index passes over the fewest."""

from collections.abc import Sequence
from dataclasses import dataclass

from hermes_agent.store.audit.records import INDEXED, SELECT, Record, name_key
from hermes_agent.store.database import Database, Row, Value
from hermes_wire import jsontext

END_OF_TIME = 2**63 - 1
SAMPLE = 200  # The index in which this many entries reach furthest back is taken to be the sparsest.

Term = tuple[str, Value]  # An indexed column, and the value that it must have.
Filter = Sequence[Term]  # A record must meet one of these.
Scan = tuple[str, str, tuple[Value, ...]]  # A condition, an order, and the condition's values.

_NOT_INDEXED = (("status", "ok"), ("rule", "default_policy"))


@dataclass(frozen=True, kw_only=True)
class Query:
    """What records must match. `since_ns` is the first time that counts, and `before_ns` the first that does not.

    Attributes:
        viewer: If set, only this user's records are found, with `or_acted` also those of users that they acted for.
            Lookups are then left out, since even the status of one tells what it found.
    """

    viewer: str | None = None
    or_acted: bool = False
    user: str = ""
    tool: str = ""
    status: str = ""
    rule: str = ""
    run_id: str = ""
    since_ns: int = 0
    before_ns: int = END_OF_TIME


async def find(database: Database, query: Query, most: int) -> list[Record]:
    """Raises StoreError."""
    filters = await _filters(database, query)
    matches, values = _condition(query, filters)
    indexed = [terms for terms in filters if not any(term in _NOT_INDEXED for term in terms)]
    scans: list[Scan]
    if query.run_id:
        of_run = "call_id > ? AND call_id < ? AND time_ns + 0 >= ? AND time_ns + 0 < ?"
        scans = [(of_run, "time_ns + 0 DESC", (query.run_id, f"{query.run_id}z", query.since_ns, query.before_ns))]
    elif indexed:
        reach = [await _reach(database, terms, query) for terms in indexed] if len(indexed) > 1 else [0]
        scans = [_scan(term, query) for term in indexed[reach.index(min(reach))]]
    else:
        scans = [("time_ns >= ? AND time_ns < ?", "time_ns DESC", (query.since_ns, query.before_ns))]
    rows: dict[str, Row] = {}
    for where, order, bounds in scans:
        sql = f"{SELECT} WHERE {where} AND {matches} ORDER BY {order} LIMIT ?"
        rows |= {row[0]: row for row in await database.read(sql, *bounds, *values, most)}
    return [Record.of_row(row) for row in sorted(rows.values(), key=lambda row: row[1], reverse=True)[:most]]


async def _filters(database: Database, query: Query) -> list[Filter]:
    filters: list[Filter] = []
    if query.viewer is not None:
        filters.append([("owner_key", name_key(query.viewer)), *[("actor", query.viewer)] * query.or_acted])
    names = {"owner_key": query.user, "tool_key": query.tool}
    filters += [[(column, name_key(name))] for column, name in names.items() if name]
    if query.status:
        filters.append([("status", query.status)])
    if query.rule:
        filters.append([("rule", query.rule), ("approval_rule", query.rule), *await _warned(database, query.rule)])
    return filters


async def _warned(database: Database, rule: str) -> list[Term]:
    """A term for each stored list of warnings that names the rule. This skips from each list to the next."""
    sql = "SELECT warnings_key, warnings FROM audit WHERE warnings_key > ? ORDER BY warnings_key LIMIT 1"
    key, terms = -END_OF_TIME, list[Term]()
    while rows := await database.read(sql, key):
        [(key, warnings)] = rows
        terms += [("warnings_key", key)] * (rule in jsontext.parse(warnings))
    return terms


def _condition(query: Query, filters: Sequence[Filter]) -> tuple[str, list[Value]]:
    """All of the filters, in a form for which no planner picks an index of its own."""
    parts = [" OR ".join(f"{column} = ?" for column, _ in terms) for terms in filters]
    values = [value for terms in filters for _, value in terms]
    if query.viewer is not None:  # Rights go by the exact name.
        parts += ["owner = ? OR actor = ?" if query.or_acted else "owner = ?", "outcome <> 'lookup'"]
        values += [query.viewer] * (1 + query.or_acted)
    return f"CASE WHEN ({') AND ('.join(parts)}) THEN 1 ELSE 0 END > 0" if parts else "TRUE", values


def _scan(term: Term, query: Query) -> Scan:
    """Walks one index. With `=`, PostgreSQL may walk all records by time."""
    column, value = term
    where = f"({column}, time_ns) >= (?, ?) AND ({column}, time_ns) < (?, ?) AND {INDEXED[column]}"
    return where, f"{column} DESC, time_ns DESC", (value, query.since_ns, value, query.before_ns)


async def _reach(database: Database, terms: Filter, query: Query) -> int:
    """How far back a sample of the densest of these terms' entries goes. It is 0 if there are not that many."""
    times = [0]
    for where, order, bounds in (_scan(term, query) for term in terms):
        sql = f"SELECT time_ns FROM audit WHERE {where} ORDER BY {order} LIMIT 1 OFFSET {SAMPLE}"
        times += [time for (time,) in await database.read(sql, *bounds)]
    return max(times)
