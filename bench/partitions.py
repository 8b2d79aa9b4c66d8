"""Runs jobs, ranks and farm tasks on 8 namespace hosts through partitions, lost packets, stopped
and killed daemons, reboots and take-overs, and judges the marks that they wrote. Then it times a
take-over with the default settings. As root: python3 -m bench.partitions"""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.marks import attempts_of, install_mark, let_finish
from tests.harness.partition_chaos import make_cluster, run_chaos
from tests.harness.partition_check import check
from tests.harness.processes import BUILT, wait_until

MOST_TAKE_OVER_S = 60


def chaos(faults: int, seed: int, has_standby: bool) -> bool:
    with Hosts(7) as hosts, make_cluster(hosts, Path.cwd(), has_standby) as cluster:
        run_chaos(cluster, faults, seed, has_standby)
        turns = cluster.events("controller").count("it is the active controller")
    broken = check()
    counts = [len(attempts_of(path.name)) for path in Path("marks").iterdir()]
    print(*broken, f"{faults} faults, {len(Path('acknowledged').read_text().splitlines())} jobs, "
          f"{len(counts)} scripts, ranks and tasks, {sum(counts) - len(counts)} restarts of them, "
          f"{max(turns - 1, 0)} starts of a controller", sep="\n")
    print("Broken promises:", dict(Counter(line.partition(":")[0] for line in broken)) or "none")
    return not broken


def take_over() -> bool:
    install_mark()
    with (Hosts(4) as hosts,
          Shared(hosts, Path.cwd(), ["--standby", "n4"], hosts.names[:3]) as cluster):
        cluster.start_standby()
        job = cluster.submit("./mark job")
        wait_until(lambda: attempts_of("job"))
        with hosts.parted(["head"]):
            hosts.crash("head")
            began = time.monotonic()
            cluster.ask("submit", "--wrap", "true", on="n4", env={"MUSTER_PATIENCE": "2m"})
            took = time.monotonic() - began
            let_finish("job")
            cluster.muster("wait", job, on="n4").check()
    stamps = [float(line.split()[2]) for line in Path("marks/job").read_text().splitlines()]
    pause = max(later - earlier for earlier, later in zip(stamps, stamps[1:]))
    print(f"The standby took a job {took:.1f} s after the controller's host died (at most "
          f"{MOST_TAKE_OVER_S}); the running job's longest pause was {pause:.2f} s")
    return took <= MOST_TAKE_OVER_S and len(attempts_of("job")) == 1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--no-standby", action="store_true", help="for a release that has none")
    options = parser.parse_args()
    os.environ["PATH"] = f"{BUILT}:{os.environ['PATH']}"
    folder = Path(tempfile.mkdtemp(prefix="muster-partitions.", dir="/var/tmp"))
    os.chdir(folder)
    is_met = chaos(options.faults, options.seed, not options.no_standby)
    if not options.no_standby:
        (folder / "take-over").mkdir()
        os.chdir("take-over")
        is_met = take_over() and is_met
    print(f"The marks are in {folder}")
    return int(not is_met)


if __name__ == "__main__":
    sys.exit(main())
