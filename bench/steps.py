"""Times a job's steps beside those of the release whose programs are in MUSTER_OLD_BIN.
As root: ./dev bench steps"""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT

STEPS = 100


def start_cluster(stack: ExitStack, programs: Path) -> Shared:
    hosts = stack.enter_context(Hosts(4))
    hosts.env["PATH"] = f"{programs}/shims:{programs}:{os.environ['PATH']}"
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
    return stack.enter_context(Shared(hosts, folder, ["--cpus", 2]))


def step_ms(cluster: Shared, nodes: int, tasks: int) -> float:
    script = (f"#!/bin/bash\nbegan=$EPOCHREALTIME\nfor _ in {{1..{STEPS}}}; do srun true || exit; "
              "done\necho $began $EPOCHREALTIME\n")
    (cluster.folder / "job").write_text(script)
    cluster.start("sbatch", "--wait", f"-N{nodes}", f"-n{tasks}", "-o", "times", "job",
                  cwd=cluster.folder).check()
    began, ended = map(float, (cluster.folder / "times").read_text().split())
    return 1000 * (ended - began) / STEPS


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    targets = Targets()
    with ExitStack() as stack:
        clusters = {"new": start_cluster(stack, BUILT),
                    "old": start_cluster(stack, Path(os.environ["MUSTER_OLD_BIN"]))}
        for nodes, tasks in [(1, 1), (1, 2), (4, 8)]:
            times = medians({name: partial(step_ms, cluster, nodes, tasks)
                             for name, cluster in clusters.items()}, runs)
            targets.at_most(f"srun true, -N{nodes} -n{tasks}", times["new"], times["old"],
                            1.05, "ms")
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
