"""Times Muster's queue beside a tuned Slurm, on the same namespace hosts.
As root: python3 -m bench.queue"""

import argparse
import os
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts, Slurm
from tests.harness.processes import BUILT, memory_kib, wait_until

NODES = 4
LISTING_MB = 30
TUNED = ["SchedulerParameters=batch_sched_delay=0,sched_min_interval=10000,sched_interval=1,"
         "default_queue_depth=1000,bf_interval=1",
         "SlurmctldDebug=error", "SlurmdDebug=error", "JobCompType=jobcomp/none",
         "MaxJobCount=200000", "MaxArraySize=100001"]


@dataclass
class System:
    cluster: Shared
    submit: str
    listing: str
    daemon: str

    def seconds(self, command: str) -> float:
        """Timed on head, so that getting there is not counted."""
        timed = f"began=$EPOCHREALTIME; {{ {command}; }} >/dev/null; echo $began $EPOCHREALTIME"
        began, ended = map(float, self.cluster.start("bash", "-ec", timed).check(3600).out.split())
        return ended - began

    def await_empty(self) -> None:
        wait_until(lambda: self.cluster.start("sh", "-c", self.listing).check().out.count("\n") < 2)

    def submit_to_start_ms(self) -> float:
        stamp = Path("stamp")
        stamp.write_text("")
        began = self.cluster.start("bash", "-ec", f"echo $EPOCHREALTIME; {self.submit} "
                                   "--wrap 'date +%s.%N >stamp'").check().out.split()[0]
        started = wait_until(stamp.read_text)
        self.await_empty()
        return 1000 * (float(started) - float(began))

    def array_rate(self, size: int) -> float:
        marks = Path("marks")
        marks.write_text("")
        began = time.perf_counter()
        self.seconds(f"{self.submit} --array 1-{size} --wrap 'echo >>marks'")
        wait_until(lambda: marks.stat().st_size == size, 3600)
        took = time.perf_counter() - began
        self.await_empty()
        return size / took

    def submit_ms(self, count: int) -> float:
        loop = f"for i in $(seq {count}); do {self.submit} --hold --wrap true; done"
        return 1000 * self.seconds(loop) / count

    def listing_ms(self) -> float:
        return 1000 * self.seconds(self.listing)

    def peak_mb(self, command: Path) -> float:
        return int(self.cluster.start("/usr/bin/time", "-f", "%M", command).check().err) * 1024e-6

    def resident_mib(self) -> float:
        pids = self.cluster.hosts.pids("head", self.daemon)
        return max(memory_kib(pid, "VmRSS") for pid in pids) / 1024


def compare(ours: System, theirs: System, runs: int, pending: int) -> int:
    targets = Targets()
    both = {"muster": ours, "slurm": theirs}
    found = medians({name: each.submit_to_start_ms for name, each in both.items()}, 3 * runs)
    targets.at_most("submit to start", found["muster"], found["slurm"], 0.1, "ms")
    found = medians({name: partial(each.array_rate, 500) for name, each in both.items()}, runs)
    targets.at_least("array of 500 trivial jobs", found["muster"], found["slurm"], 15, "/s")
    found = medians({name: partial(each.submit_ms, pending // 20)
                     for name, each in both.items()}, 20)
    targets.at_most("one durable submission", found["muster"], found["slurm"], 1.5, "ms")
    squeue = replace(ours, listing=str(BUILT / "shims/squeue"))
    found = medians({name: each.listing_ms for name, each in {**both, "squeue": squeue}.items()},
                    5 * runs)
    targets.at_most(f"listing {pending} pending jobs", found["muster"], found["slurm"], 0.5, "ms")
    targets.at_most("the same with Muster's squeue", found["squeue"], found["slurm"], 0.5, "ms")
    targets.at_most("the controller's memory with them", ours.resident_mib(),
                    theirs.resident_mib(), 1, "MiB")

    ours.cluster.cancel_all()
    ours.cluster.configure(max_jobs_per_user="1000000")
    ours.cluster.muster("cluster", "reload").check()
    for _ in range(2):
        ours.cluster.submit("true", "--hold", "--array", "1-100000")
    for command in ("squeue", "qstat"):
        targets.at_most(f"{command}'s memory with two arrays of 100,000",
                        ours.peak_mb(BUILT / "shims" / command), LISTING_MB, 1, "MB")
    return targets.exit_code


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--pending", type=int, default=10_000)
    options = parser.parse_args()
    os.environ["PATH"] = f"{BUILT}:{os.environ['PATH']}"
    with (tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Hosts(NODES) as hosts,
          Slurm(hosts, *TUNED), Shared(hosts, Path(folder), ["--cpus", 8]) as cluster):
        os.chdir(folder)
        return compare(System(cluster, "muster submit -o /dev/null", "muster jobs", "musterd"),
                       System(cluster, "sbatch -o /dev/null", "squeue", "slurmctld"),
                       options.runs, options.pending)


if __name__ == "__main__":
    sys.exit(main())
