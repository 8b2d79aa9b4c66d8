"""A queue that the first release stored must open whole in every later one. Neither the dump nor
that release's answers may ever be changed."""

import json
import re
import shutil
from itertools import count

import pytest

from tests.harness.cluster import Shared
from tests.harness.database import FORMAT_1, as_far_as, make_queue, query, tables_of
from tests.harness.processes import ROOT, Process, wait_until


def test_its_history_reads_the_same_and_its_waiting_jobs_run(make_hosts, folder):
    cluster = Shared(make_hosts(2), folder)
    make_queue(FORMAT_1, cluster.folder / "state/head")
    try:
        cluster.revive("head")
        for question, answer in json.loads((FORMAT_1 / "answers.json").read_text()).items():
            assert as_far_as(answer, cluster.ask(*question.split())) == answer, question

        cluster.revive("n1")
        cluster.muster("release", 7).check()
        assert cluster.finish(7)["exit_code"] == 42  # From its argument and its environment.
        assert cluster.finish(8)["state"] == "completed"
        assert cluster.submit("true") == 9
    finally:
        cluster.__exit__()


def migrate(cluster, **how):
    """Says whether the controller lived to start."""
    controller = cluster.revive("head", **how)
    wait_until(lambda: controller.code is not None or "has started" in controller.err)
    has_started = "has started" in controller.err
    assert has_started or controller.code == -9, controller
    cluster.kill("head")
    return has_started


def test_killing_the_migration_before_any_of_its_writes_loses_nothing(make_hosts, folder):
    Process(["cc", "-shared", "-fPIC", "-o", "die.so", ROOT / "tests/programs/die_at.c"]).check()
    cluster = Shared(make_hosts(2), folder)
    state = cluster.folder / "state/head"
    original = tables_of(make_queue(FORMAT_1, folder / "original"))

    def what_is_kept():
        assert query(state / "queue.db", "PRAGMA integrity_check") == [("ok",)]
        assert tables_of(state / "queue.db.format-1") == original
        # A controller that has started goes on to write in the others.
        return {name: rows for name, rows in tables_of(state / "queue.db").items()
                if name not in ("cluster", "nodes", "log", "mail", "savings", "payloads")}

    shutil.copytree(folder / "original", state)
    assert migrate(cluster)
    whole = what_is_kept()
    for write in count(1):
        shutil.rmtree(state)
        shutil.copytree(folder / "original", state)
        if migrate(cluster, env={"LD_PRELOAD": folder / "die.so", "DIE_AT": write}):
            break
        assert migrate(cluster), write
        assert what_is_kept() == whole, write
    assert write > 100, "the kills have stopped biting"


def test_a_damaged_record_stops_the_migration_and_changes_nothing(make_hosts, folder):
    cluster = Shared(make_hosts(1), folder)
    path = make_queue(FORMAT_1, cluster.folder / "state/head")
    query(path, "UPDATE submissions SET payload = x'c1' WHERE id = 8")
    before = tables_of(path)
    controller = cluster.revive("head").wait()
    assert controller.code == 1 and "a record is damaged" in controller.err
    assert tables_of(path) == before


def test_the_manual_names_every_column_and_its_queries_work(make_hosts, folder):
    cluster = Shared(make_hosts(2), folder)
    path = make_queue(FORMAT_1, cluster.folder / "state/head")
    assert migrate(cluster)
    manual = (ROOT / "docs/database.md").read_text()
    for table in ("jobs", "attempts", "steps", "usage"):
        section = manual.split(f"## `{table}`")[1].split("\n## ")[0]
        named = re.findall(r"`(\w+)`", " ".join(re.findall(r"(?m)^\|[^|]*", section)))
        assert sorted(named) == sorted(row[1] for row in query(path, f"PRAGMA table_info({table})"))
    hours, causes = (query(path, sql) for sql in re.findall(r"(?m)^SELECT .*", manual))
    assert hours == [("root", pytest.approx(2.5833e-05, rel=1e-3))]
    assert causes == [("app-crash", 1), ("app-exit", 1)]
