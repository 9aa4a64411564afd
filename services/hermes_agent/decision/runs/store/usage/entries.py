"""The record of usage. It holds names and numbers but no words, and stays when its runs are deleted.

A commit only appends to `usage_inbox`, so that no run waits for another's row. From there, batches are folded into
`usage_entries`, which has a row for each run, model and minute, and into `usage_sums`, which answers for long periods.
"""

import asyncio
import logging
from collections.abc import Iterable

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Entry, Started, UsageStep
from hermes_agent.decision.runs.store.codec import storable
from hermes_agent.store import Database, Statement, StoreError

log = logging.getLogger("hermes.runs")

FOLD_SECONDS = 5
FOLD_ROWS = 200  # Fewer are left in the inbox, which reports read too.
DAY = 86400
SPANS = (65536 * DAY, 16 * DAY, DAY)  # Sums are kept for these many seconds, each counted from the epoch.
SLOT = 900  # In every time zone, a day begins at a multiple of this. Its sums are of all users, agents and models.

# `runs` counts the runs that began, and `model_runs` those that asked this model for the first time. `priced` and
# `unpriced` count the requests whose cost is known, and is not.
COUNTS = ("runs", "model_runs", "input_tokens", "cached_input_tokens", "output_tokens", "priced", "unpriced", "cost")
COLUMNS = ", ".join(COUNTS)
SUMS = ", ".join(f"sum({column})" for column in COUNTS)
_NAMES = "owner TEXT NOT NULL, agent TEXT NOT NULL, model TEXT NOT NULL"
_NUMBERS = """runs INTEGER NOT NULL, model_runs INTEGER NOT NULL, input_tokens BIGINT NOT NULL,
    cached_input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL, priced BIGINT NOT NULL,
    unpriced BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL"""

TABLES = [
    f"""CREATE TABLE usage_inbox (
        time DOUBLE PRECISION NOT NULL, second BIGINT NOT NULL, run_id TEXT NOT NULL, {_NAMES}, {_NUMBERS},
        taken INTEGER NOT NULL DEFAULT 0
    )""",
    f"CREATE TABLE usage_entries (time DOUBLE PRECISION NOT NULL, {_NAMES}, {_NUMBERS})",
    "CREATE INDEX usage_by_time ON usage_entries (time)",
    "CREATE INDEX usage_by_owner ON usage_entries (owner, time)",
    f"""CREATE TABLE usage_sums (
        span BIGINT NOT NULL, start BIGINT NOT NULL, {_NAMES}, {_NUMBERS},
        PRIMARY KEY (span, start, owner, agent, model)
    ) {{sqlite: WITHOUT ROWID | postgres: WITH (fillfactor = 90)}}""",
]

# A run's start has no model. It joins a row of the same run that has one, so that most runs leave a single entry.
_TAKEN = f"""(SELECT time, second, run_id, owner, agent, {COLUMNS},
    CASE WHEN model = '' THEN max(model) OVER (PARTITION BY run_id) ELSE model END AS model
    FROM usage_inbox WHERE taken = 1) AS taken"""


def _summing(span: int, names: str, groups: str) -> Statement:
    adding = ", ".join(f"{column} = usage_sums.{column} + excluded.{column}" for column in COUNTS)
    return Statement(
        f"""INSERT INTO usage_sums SELECT {span}, second / {span} * {span}, {names}, {SUMS} FROM {_TAKEN} WHERE TRUE
        GROUP BY second / {span}{groups} ON CONFLICT (span, start, owner, agent, model) DO UPDATE SET {adding}"""
    )


# One transaction. No other ever sees a row as taken, and rows that arrive meanwhile wait for the next.
FOLDING = [
    Statement("UPDATE usage_inbox SET taken = 1"),
    Statement(
        f"""INSERT INTO usage_entries SELECT min(time), owner, agent, model, {SUMS} FROM {_TAKEN}
        GROUP BY second / 60, run_id, owner, agent, model ORDER BY 1"""
    ),
    *(_summing(span, "owner, agent, model", ", owner, agent, model") for span in SPANS),
    _summing(SLOT, "'', '', ''", ""),
    Statement("DELETE FROM usage_inbox WHERE taken = 1"),
]


def of_steps(state: RunState, entries: Iterable[Entry]) -> list[Statement]:
    """Enters what these steps of a run used. Its children enter their own."""
    sql = f"INSERT INTO usage_inbox VALUES (?, ?, ?, ?, ?, ?, {', '.join('?' * len(COUNTS))}, 0)"
    who, made = (state.run_id, state.started.user, state.started.agent.name), []
    for entry in entries:
        step, when = entry.step, (entry.time, int(entry.time))
        if isinstance(step, Started):
            made.append(Statement(sql, (*when, *who, "", 1, 0, 0, 0, 0, 0, 0, 0.0)))
        elif isinstance(step, UsageStep) and (step.model or step.input_tokens or step.output_tokens):
            is_first, is_priced = state.models.get(step.model) == entry.seq, step.cost is not None
            tokens = (step.input_tokens, step.cached_input_tokens, step.output_tokens)
            price = (int(is_priced), int(not is_priced), step.cost or 0.0)
            made.append(Statement(sql, (*when, *who, storable(step.model), 0, int(is_first), *tokens, *price)))
    return made


async def keep_folding(database: Database) -> None:
    while True:
        try:
            if await database.read(f"SELECT 1 FROM usage_inbox LIMIT 1 OFFSET {FOLD_ROWS}"):
                await database.write(FOLDING)
        except StoreError as error:
            log.warning("Usage is not summed for now. %s", error)
        await asyncio.sleep(FOLD_SECONDS)
