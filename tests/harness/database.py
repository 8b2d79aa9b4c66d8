"""A controller's queue.db, as SQLite shows it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.harness.processes import ROOT

FORMAT_1 = ROOT / "tests/cluster/format-1"


def make_format_1(state: Path) -> Path:
    """Puts the first release's saved queue in a controller's folder."""
    state.mkdir(parents=True)
    with closing(sqlite3.connect(state / "queue.db")) as database:
        database.executescript((FORMAT_1 / "queue.sql").read_text())
        database.execute("PRAGMA journal_mode = WAL")
    return state / "queue.db"


def query(path: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def tables_of(path: Path) -> dict[str, list[Any]]:
    names = query(path, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {name: sorted(query(path, f"SELECT * FROM {name}"), key=repr) for name, in names}
