"""Runs jobs from several users on 8 namespace hosts, while the daemons are killed and links are
cut, and checks that none is lost, doubled or misreported. As root: python3 -m bench.queue_chaos"""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from tests.harness.chaos import run_chaos
from tests.harness.cluster import Shared, real_users
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with (tempfile.TemporaryDirectory(dir="/var/tmp") as folder, real_users(4) as users,
          Hosts(8) as hosts):
        os.chmod(folder, 0o777)
        os.chdir(folder)
        shutil.copytree(BUILT, "bin", symlinks=True)  # Where every user can run them.
        os.environ["PATH"] = f"{folder}/bin:{os.environ['PATH']}"
        cluster = Shared(hosts, Path(folder))
        cluster.configure(lost_after='"2s"', off='["jobs"]')  # Most fail on purpose.
        with cluster:
            tally = run_chaos(cluster, users, options.jobs, options.kills, options.seed)
    print(*tally.faults, f"{tally.jobs} jobs, {tally.kills} kills, {tally.cuts} cuts: "
          f"{tally.requeued} jobs requeued, {len(tally.faults)} faults", sep="\n")
    return int(bool(tally.faults))


if __name__ == "__main__":
    sys.exit(main())
