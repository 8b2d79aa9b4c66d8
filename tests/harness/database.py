"""A controller's queue.db, as SQLite shows it."""

import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.harness.processes import ROOT

FORMAT_1 = ROOT / "tests/cluster/format-1"
FORMAT_2 = ROOT / "tests/cluster/format-2"


def make_queue(fixture: Path, state: Path) -> Path:
    """Puts a release's saved queue in a controller's folder."""
    state.mkdir(parents=True)
    with closing(sqlite3.connect(state / "queue.db")) as database:
        database.executescript((fixture / "queue.sql").read_text())
        database.execute("PRAGMA journal_mode = WAL")
    return state / "queue.db"


def as_far_as(then: Any, now: Any) -> Any:
    """`now`, without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items()}
    if isinstance(then, list) and len(then) == len(now):
        return [as_far_as(*pair) for pair in zip(then, now)]
    return now


def query(path: Path, sql: str) -> list[Any]:
    with closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def tables_of(path: Path) -> dict[str, list[Any]]:
    names = query(path, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {name: sorted(query(path, f"SELECT * FROM {name}"), key=repr) for name, in names}
