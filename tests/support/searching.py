"""Looks for a word in all that a project has stored."""

import sqlite3
import subprocess
from contextlib import closing


def places_of(word, project, postgres=None):
    """The tables and files that hold the word. Tables come from the database's catalog, so none can be missed."""
    state, found = project.path / ".hermes", set()
    if url := project.config.get("store"):
        names = postgres.psql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", url).split()
        has = "SELECT '{0}' FROM {0} AS r WHERE r::text ILIKE '%{1}%' OR r::text LIKE '%{2}%'"
        query = " UNION ".join(has.format(name, word, word.encode().hex()) for name in names)
        found |= set(postgres.psql(query, url).split())
    else:
        with closing(sqlite3.connect(state / "hermes.db")) as connection:
            for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                if word in repr(connection.execute(f"SELECT * FROM {name}").fetchall()).lower():
                    found.add(name)
    # Another process reads the files, since closing one here would drop this process's locks on it.
    grep = subprocess.run(["grep", "-rlia", "--devices=skip", word, state], capture_output=True, text=True)
    return found | {line.removeprefix(f"{state}/").partition("/")[0] for line in grep.stdout.splitlines()}
