"""Fills a store's audit with three calls for each run that `stored_runs` has made: two reads and a write."""

from benchmarks.stored_runs import RARE, TOOLS
from hermes_agent.store import Database, Statement
from hermes_agent.store.audit.records import name_key

AT_ONCE = 5000
RULES = 4


async def fill(database: Database, count: int, runs_a_day: float) -> None:
    """The rare user's writes are of the rare tool, and time out. The rare rule grants them, and warns of them."""
    tools = [f"tool{number}" for number in range(TOOLS)]
    users = [name for (name,) in await database.read("SELECT DISTINCT owner FROM bench_callers")]
    await database.migrate("bench_audit", [["CREATE TABLE bench_names (name TEXT PRIMARY KEY, key BIGINT)"]])
    names = {*tools, *users}
    await database.write([Statement("INSERT INTO bench_names VALUES (?, ?)", (each, name_key(each))) for each in names])
    after, batch = "", "SELECT max(run_id) FROM (SELECT run_id FROM runs WHERE run_id > ? ORDER BY run_id LIMIT ?) AS b"
    while last := (await database.read(batch, after, AT_ONCE))[0][0]:
        await database.write([_calls(after, last, position) for position in range(3)])
        after = last


def _calls(after: str, last: str, position: int) -> Statement:
    is_write, warnings = position == 2, f'["{RARE}"]'
    sql = f"""WITH made AS (
            SELECT run_id, owner, agent, problems, start_time, owner = '{RARE}' AND {is_write} AS is_rare,
            row_number() OVER (ORDER BY run_id) * 7 + {position} AS n FROM runs WHERE run_id > ? AND run_id <= ?)
        INSERT INTO audit (call_id, time_ns, owner, owner_key, tool, tool_key, outcome, status, rule, agent, digests,
            arguments, warnings, warnings_key)
        SELECT run_id || '.{3 + 3 * position}.0', CAST((start_time + {position}) * 1e9 AS BIGINT), owner, users.key,
            tools.name, tools.key, 'allowed',
            CASE WHEN is_rare THEN 'timeout' WHEN {is_write} AND problems <> '' THEN 'error' ELSE 'ok' END,
            CASE WHEN is_rare THEN '{RARE}' WHEN {is_write} THEN 'rule' || (n % {RULES}) ELSE 'default_policy' END,
            agent, ?, ?, CASE WHEN is_rare THEN '{warnings}' END, CASE WHEN is_rare THEN {name_key(warnings)} END
        FROM made CROSS JOIN bench_names AS users CROSS JOIN bench_names AS tools
        WHERE users.name = owner AND tools.name = CASE WHEN is_rare THEN '{RARE}' ELSE 'tool' || (n % {TOOLS}) END"""
    return Statement(sql, (after, last, bytes(range(48)), '{"order":"A-10001","amount":42.5}' if is_write else None))
