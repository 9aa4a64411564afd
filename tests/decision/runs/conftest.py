import pytest

from hermes_agent.decision.runs.steplog import StepLog
from hermes_agent.store import Sqlite


@pytest.fixture
async def step_log(tmp_path):
    database = Sqlite(tmp_path / "hermes.db")
    log = StepLog(database)
    await log.open()
    yield log
    await database.close()
