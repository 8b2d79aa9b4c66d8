"""Migrates a million jobs of history from the first release's format, beside a tenth as many.
As root: python3 -m bench.migration"""

import argparse
import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from bench.measure import Targets
from tests.harness.cluster import Shared
from tests.harness.database import FORMAT_1, make_queue, query
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT, memory_kib, wait_until

GROWTH = 10
FIRST_ID = 100


def add_history(path: Path, count: int) -> None:
    """Copies of job 1, which has two nodes, a step and its events."""
    (record,), = query(path, "SELECT record FROM jobs WHERE id = 1")
    head, rest = record[:3], record[7:]
    assert record[3:7] == b"\x01\x92\x01\xc0", "its id, and then its name"

    def row(job: int) -> tuple[int, int, bytes]:
        packed = b"\xce" + job.to_bytes(4, "big")
        return job, job, head + packed + b"\x92" + packed + b"\xc0" + rest

    with closing(sqlite3.connect(path)) as database, database:
        database.executemany("INSERT INTO jobs VALUES (?, ?, 0, 0, 1, ?)",
                             map(row, range(FIRST_ID, FIRST_ID + count)))


def migrate(count: int) -> tuple[float, float]:
    """Gives the seconds, and the controller's peak memory in MiB."""
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Hosts(2) as hosts:
        cluster = Shared(hosts, Path(folder))
        path = make_queue(FORMAT_1, cluster.folder / "state/head")
        add_history(path, count)
        began = time.perf_counter()
        controller = cluster.revive("head")
        wait_until(lambda: controller.code is not None or "has started" in controller.err, 3600)
        took = time.perf_counter() - began
        peak_mib = memory_kib(controller.pid, "VmHWM") / 1024
        assert cluster.job(FIRST_ID + count - 1)["state"] == "completed"
        cluster.kill("head")
        assert query(path, f"SELECT count(*) FROM steps WHERE job >= {FIRST_ID}") == [(count,)]
        return took, peak_mib


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=1_000_000)
    options = parser.parse_args()
    os.environ["PATH"] = f"{BUILT}:{os.environ['PATH']}"
    small_s, small_mib = migrate(options.jobs // GROWTH)
    large_s, large_mib = migrate(options.jobs)
    targets = Targets()
    targets.at_most("the migration's time", large_s, small_s, 1.5 * GROWTH, "s")
    targets.at_most("its peak memory", large_mib, small_mib, 1.5, "MiB")
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
