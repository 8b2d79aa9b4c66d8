"""A queue that the first release stored must open whole in every later one. Neither the dump nor
that release's answers may ever be changed."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from tests.harness.cluster import Shared

SAVED = Path(__file__).with_name("format-1")


def as_far_as(then, now):
    """`now`, without the keys that have been added since."""
    if isinstance(then, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items()}
    if isinstance(then, list) and len(then) == len(now):
        return [as_far_as(*pair) for pair in zip(then, now)]
    return now


def test_its_history_reads_the_same_and_its_waiting_jobs_run(make_hosts, folder):
    cluster = Shared(make_hosts(2), folder)
    state = cluster.folder / "state/head"
    state.mkdir(parents=True)
    with closing(sqlite3.connect(state / "queue.db")) as database:
        database.executescript((SAVED / "queue.sql").read_text())
    try:
        cluster.revive("head")
        for question, answer in json.loads((SAVED / "answers.json").read_text()).items():
            assert as_far_as(answer, cluster.ask(*question.split())) == answer, question

        cluster.revive("n1")
        cluster.muster("release", 7).check()
        assert cluster.finish(7)["exit_code"] == 42  # From its argument and its environment.
        assert cluster.finish(8)["state"] == "completed"
        assert cluster.submit("true") == 9
    finally:
        cluster.__exit__()
