"""Measures what sampling costs a node with 64 ranks, against one core, and the size of a job's
usage in the database. As root: ./dev bench sampling"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

from bench.measure import Targets
from tests.harness.cluster import Shared
from tests.harness.database import query
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT, name_of

# Each rank has something to count, and leaves the cores free.
RANK = """import os, time
held = b"x" * 20_000_000
print("began", flush=True)
while True:
    with open(f"out.{os.getpid()}", "wb") as file:
        file.write(held[:100_000])
    sum(range(50_000))
    time.sleep(1)
"""
SAMPLERS = {"muster-meter", "muster-keeper", "musterd"}


def cpu_seconds(pids: list[int]) -> float:
    return sum(int(file.read_text().split()[0]) for pid in pids
               for file in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def cost_ms_a_second(cluster: Shared, job: int, seconds: int, is_watched: bool) -> float:
    """Of the node's meter, keeper and agent together, with all else that they do."""
    pids = [pid for pid in cluster.hosts.pids("n1") if name_of(pid) in SAMPLERS]
    assert len(pids) == len(SAMPLERS), pids
    before, began = cpu_seconds(pids), time.monotonic()
    while time.monotonic() < began + seconds:
        if is_watched:
            cluster.ask("top", job)
        time.sleep(2)
    return 1000 * (cpu_seconds(pids) - before) / (time.monotonic() - began)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    seconds = parser.parse_args().seconds
    targets = Targets()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Hosts(1) as hosts:
        hosts.env["PATH"] = f"{BUILT}:/usr/bin:/bin:/usr/sbin"
        with Shared(hosts, Path(name), ["--cpus", 64]) as cluster:
            (cluster.folder / "rank.py").write_text(RANK)
            job = cluster.submit(f"srun {sys.executable} rank.py", "-n", 64, cwd=cluster.folder)
            cluster.await_output(job, "began", 64)
            for what, is_watched in [("from the start", False), ("later", False),
                                     ("while muster top watches", True)]:
                targets.at_most(f"sampling 64 ranks, {what}",
                                cost_ms_a_second(cluster, job, seconds, is_watched), 1000, 0.005,
                                "ms/s")
            cluster.cancel_all()
            cluster.muster("cluster", "backup", cluster.folder / "copy.db").check()
            (size,) = query(cluster.folder / "copy.db",
                            "SELECT length(record) + length(extremes) FROM profiles, steps")[0]
            targets.at_most("its usage in the history", size, 4096, 1, "bytes")
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
