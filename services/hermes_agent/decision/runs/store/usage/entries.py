"""The record of usage. It holds names and numbers but no words, and stays when its runs are deleted.

A commit only appends to `usage_inbox`, so that no run waits for another's row. From there, batches are folded into
`usage_entries`, which has a row for each run, model and minute, and into `usage_sums`, which answers for long periods.
"""

import asyncio
import logging
from collections.abc import Iterable
from typing import NamedTuple

from hermes_agent.decision.loop.state import RunState
from hermes_agent.decision.loop.steps import Ended, Entry, Started, UsageStep
from hermes_agent.decision.runs.store.codec import storable
from hermes_agent.store import Database, Statement, StoreError

log = logging.getLogger("hermes.runs")

FOLD_SECONDS = 5
FOLD_ROWS = 200  # Fewer are left in the inbox, which reports read too.
_FAILURES = ("failed", "timeout")
DAY = 86400
SPANS = (65536 * DAY, 16 * DAY, DAY)  # Sums are kept for these many seconds, each counted from the epoch.
SLOT = 900  # In every time zone, a day begins at a multiple of this. Its sums are of all users, agents and models.


class Counts(NamedTuple):
    """The numbers of a row.

    Attributes:
        runs: The runs that began. `model_runs` are those that asked this model for the first time.
        priced: The requests whose cost is known. `unpriced` counts the others.
        ended: The runs that ended for the first time. `failed` and `with_problems` also count a run at most once.
        seconds: How long the runs had worked when they ended.
    """

    runs: int = 0
    model_runs: int = 0
    input_tokens: int = 0
    cached_input_tokens: int = 0
    output_tokens: int = 0
    priced: int = 0
    unpriced: int = 0
    cost: float = 0.0
    ended: int = 0
    failed: int = 0
    with_problems: int = 0
    seconds: float = 0.0


COUNTS = Counts._fields
COLUMNS = ", ".join(COUNTS)
SUMS = ", ".join(f"sum({column})" for column in COUNTS)
_ENTERING = f"INSERT INTO usage_inbox VALUES (?, ?, ?, ?, ?, ?, ?, {', '.join('?' * len(COUNTS))}, 0)"
_KEY = "owner, agent, version, model"
_NAMES = "owner TEXT NOT NULL, agent TEXT NOT NULL, version TEXT NOT NULL, model TEXT NOT NULL"
_NUMBERS = """runs INTEGER NOT NULL, model_runs INTEGER NOT NULL, input_tokens BIGINT NOT NULL,
    cached_input_tokens BIGINT NOT NULL, output_tokens BIGINT NOT NULL, priced BIGINT NOT NULL,
    unpriced BIGINT NOT NULL, cost DOUBLE PRECISION NOT NULL, ended INTEGER NOT NULL, failed INTEGER NOT NULL,
    with_problems INTEGER NOT NULL, seconds DOUBLE PRECISION NOT NULL"""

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
        PRIMARY KEY (span, start, {_KEY})
    ) {{sqlite: WITHOUT ROWID | postgres: WITH (fillfactor = 90)}}""",
]

# A run's start and end have no model. They join a row of the run that has one, so that most runs leave one entry.
_TAKEN = f"""(SELECT time, second, run_id, owner, agent, version, {COLUMNS},
    CASE WHEN model = '' THEN max(model) OVER (PARTITION BY run_id) ELSE model END AS model
    FROM usage_inbox WHERE taken = 1) AS taken"""


def _summing(span: int, names: str, groups: str) -> Statement:
    adding = ", ".join(f"{column} = usage_sums.{column} + excluded.{column}" for column in COUNTS)
    return Statement(
        f"""INSERT INTO usage_sums SELECT {span}, second / {span} * {span}, {names}, {SUMS} FROM {_TAKEN} WHERE TRUE
        GROUP BY second / {span}{groups} ON CONFLICT (span, start, {_KEY}) DO UPDATE SET {adding}"""
    )


# One transaction. No other ever sees a row as taken, and rows that arrive meanwhile wait for the next.
FOLDING = [
    Statement("UPDATE usage_inbox SET taken = 1"),
    Statement(
        f"""INSERT INTO usage_entries SELECT min(time), {_KEY}, {SUMS} FROM {_TAKEN}
        GROUP BY second / 60, run_id, {_KEY} ORDER BY 1"""
    ),
    *(_summing(span, _KEY, f", {_KEY}") for span in SPANS),
    _summing(SLOT, "'', '', '', ''", ""),
    Statement("DELETE FROM usage_inbox WHERE taken = 1"),
]


def of_steps(state: RunState, entries: Iterable[Entry]) -> list[Statement]:
    """Enters what these steps of a run used. Its children enter their own."""
    rows: list[tuple[float, str, Counts]] = []
    for entry in entries:
        if isinstance(step := entry.step, Started):
            rows.append((entry.time, "", Counts(runs=1)))
        elif isinstance(step, UsageStep) and (step.model or step.input_tokens or step.output_tokens):
            is_first, is_priced = state.models.get(step.model) == entry.seq, step.cost is not None
            tokens = (step.input_tokens, step.cached_input_tokens, step.output_tokens)
            price = (int(is_priced), int(not is_priced), step.cost or 0.0)
            rows.append((entry.time, storable(step.model), Counts(0, int(is_first), *tokens, *price)))
        elif isinstance(step, Ended):
            # An ending mostly follows a reply at once, and then shares its row.
            is_shared = rows and entry.time - rows[-1][0] < 1
            time, model, counts = rows.pop() if is_shared else (entry.time, "", Counts())
            rows.append((time, model, _with_ending(counts, state, entry.seq)))
    who = (state.run_id, state.started.user, state.started.agent.name, state.started.agent_version)
    return [Statement(_ENTERING, (time, int(time), *who, model, *counts)) for time, model, counts in rows]


def _with_ending(counts: Counts, state: RunState, seq: int) -> Counts:
    this, earlier = state.endings[seq], [each for at, each in state.endings.items() if at < seq]
    return counts._replace(
        ended=counts.ended + (not earlier),
        failed=counts.failed + (this.state in _FAILURES and all(each.state not in _FAILURES for each in earlier)),
        with_problems=counts.with_problems + (this.has_problems and not any(each.has_problems for each in earlier)),
        seconds=counts.seconds + this.worked,
    )


async def keep_folding(database: Database) -> None:
    while True:
        try:
            if await database.read(f"SELECT 1 FROM usage_inbox LIMIT 1 OFFSET {FOLD_ROWS}"):
                await database.write(FOLDING)
        except StoreError as error:
            log.warning("Usage is not summed for now. %s", error)
        await asyncio.sleep(FOLD_SECONDS)
