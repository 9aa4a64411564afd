"""Stores the windows that were learnt from cut prompts, so that the next process need not learn them again."""

import logging

from hermes_agent.decision.models.model import Model
from hermes_agent.store import Database, Statement, StoreError

log = logging.getLogger("hermes.models")

FORMATS = [
    [],  # The first release kept no windows.
    ["CREATE TABLE windows (model TEXT PRIMARY KEY, tokens BIGINT NOT NULL, lapses DOUBLE PRECISION NOT NULL)"],
]


async def load(database: Database, model: Model) -> None:
    try:
        rows = await database.read("SELECT tokens, lapses - {now} FROM windows WHERE model = ?", _key(model))
    except StoreError as error:
        log.warning("The window of `%s` may have to be learnt again. %s", model.name, error)
    else:
        for tokens, seconds_left in rows:
            model.window.learn(tokens, seconds_left)


async def save(database: Database, model: Model, tokens: int, seconds: float) -> None:
    sql = """INSERT INTO windows VALUES (?, ?, {now} + ?)
        ON CONFLICT (model) DO UPDATE SET tokens = excluded.tokens, lapses = excluded.lapses"""
    try:
        await database.write([Statement(sql, [_key(model), tokens, float(seconds)])])
    except StoreError as error:
        log.warning("Only this process knows the window of `%s`. %s", model.name, error)


def _key(model: Model) -> str:
    """Whoever sets another `context_window` has looked at the server, so what was learnt before does not count."""
    return f"{model.provider} {model.settings.context_window}"
