import re
from pathlib import Path

import hermes_agent

SOURCE = Path(hermes_agent.__file__).parent
RUNS_SQL = re.compile(r"\b(FROM|JOIN|INTO|UPDATE|TABLE)\s+(runs|steps|waits|calls|unknown_outcomes)\b")


def test_only_the_runs_store_has_sql_that_names_their_tables():
    files = {path for path in SOURCE.rglob("*.py") if RUNS_SQL.search(path.read_text(encoding="utf-8"))}
    files.remove(SOURCE / "store/history.py")  # Its entries point at steps, which the router reads through it.
    assert [path for path in files if not path.is_relative_to(SOURCE / "decision/runs/store")] == []
