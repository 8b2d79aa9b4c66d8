"""Counts how often `muster why` names what has been put wrong in a running MPI program. Each run is
a new job, with its own MPI library, launcher, length of round and faulty rank.
As root, with two idle cores: ./dev bench slow_jobs"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from bench.measure import Targets
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.libraries import LIBRARIES, QUICK_TRANSPORTS
from tests.harness.processes import BUILT

FAULTS = ["balanced", "slowed rank", "shared core", "stuck rank", "idle CPUs", "blocked I/O"]


def case(fault: str, program: Path, chance: random.Random) -> tuple[str, str, list[int]]:
    """A command for a job of two CPUs, and the bottleneck and ranks that must be named."""
    rank = chance.randrange(2)
    launch = f"ROUND={chance.choice([300, 3000, 30000])} " + chance.choice(
        ["srun", "muster run", "mpirun"])
    cases: dict[str, tuple[str, str, list[int]]] = {
        "balanced": (f"{launch} {program} balanced", "none", []),
        "slowed rank": (f"{launch} {program} slow {rank} {chance.choice([150, 200, 400])}",
                        "slow-rank", [rank]),
        "shared core": (f"{launch} taskset -c {rank} {program} balanced", "shared-core", [0, 1]),
        "stuck rank": (f"{launch} {program} stuck {rank}", "stuck", [rank]),
        "idle CPUs": (f"{launch} -n 1 {program} balanced", "idle-cpus", []),
        "blocked I/O": (f"{launch} {program} io {rank} saved", "filesystem", [rank]),
    }
    return cases[fault]


def is_named(cluster: Shared, command: str, bottleneck: str, ranks: list[int]) -> bool:
    job = cluster.submit(command, "-n", 2, cwd=cluster.folder)
    cluster.await_output(job, "under way")
    found = cluster.ask("why", job)
    cluster.cancel_all()
    is_right = (found["bottleneck"], found["ranks"]) == (bottleneck, ranks)
    if not is_right:
        print(f"  {command}\n    {found['summary']}", flush=True)
    return bool(is_right)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--fault", action="append", choices=FAULTS)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    targets = Targets()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Hosts(1) as hosts:
        programs = [library.build("laggard", Path(name)) for library in LIBRARIES.values()
                    if library.is_installed()]
        hosts.env.update(QUICK_TRANSPORTS, PATH=f"{BUILT}:/usr/bin:/bin:/usr/sbin")
        with Shared(hosts, Path(name), ["--cpus", 2]) as cluster:
            for fault in options.fault or FAULTS:
                right = sum(is_named(cluster, *case(fault, programs[run % len(programs)], chance))
                            for run in range(options.runs))
                targets.at_least(f"{fault}: runs named rightly", right, options.runs,
                                 1 if fault == "balanced" else 0.95, "runs")
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
