"""Launches on 1,250 hosts, and runs a cluster of as many. As root: python3 -m bench.scale"""

import argparse
import os
import random
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians, seconds_to_exit
from tests.harness.cluster import Shared
from tests.harness.crowd import Crowd
from tests.harness.jobs import GATED
from tests.harness.processes import BUILT, Process, memory_kib, wait_until

HOSTS, SPARES, DEAD, RANKS_EACH = 1250, 40, 28, 8


def time_launch(crowd: Crowd, program: Path, hosts: int, dead: int) -> float:
    """Fails unless every rank ran exactly once."""
    crowd.silence(f"n{i}" for i in random.sample(range(1, hosts + SPARES + 1), dead))
    runs: list[Process] = []

    def start() -> Process:
        runs.append(crowd.run(BUILT / "muster", "--hosts", f"n[1-{hosts + SPARES}]", "--spares",
                              SPARES, "--per-host", RANKS_EACH, program))
        return runs[0]

    took = seconds_to_exit(start, 300)
    assert sorted(map(int, runs[0].lines)) == list(range(hosts * RANKS_EACH)), runs[0]
    print(f"  {hosts} hosts, {dead} dead: {took:.1f} s, with {crowd.take_callers()['head']} calls "
          "by the leader", flush=True)
    return took


def launch(targets: Targets, crowd: Crowd, runs: int) -> None:
    timed = partial(time_launch, crowd, crowd.build("wire_up"))
    times = medians({"tenth": partial(timed, HOSTS // 10, 0), "whole": partial(timed, HOSTS, 0),
                     "dead": partial(timed, HOSTS, DEAD)}, runs)
    targets.at_most("1,250 hosts against 125", times["whole"], times["tenth"], 12, "s")
    targets.at_most("what 28 silent hosts add", max(times["dead"] - times["whole"], 0), 5, 1, "s")


class Cluster(Shared):
    """Without cgroups, which are the whole machine's, so that its nodes would queue for them."""

    def __init__(self, crowd: Crowd) -> None:
        super().__init__(crowd.hosts, crowd.folder, ["--cpus", RANKS_EACH],
                         [f"n{i}" for i in range(1, HOSTS + 1)])
        self.configure(cgroups="false")
        self.revive("head")
        variables = " ".join(f"{name}={value}" for name, value in self.env.items())
        agent = f"{variables} exec {BUILT}/musterd agent"
        self.start("sh", "-c", f"for i in $(seq {HOSTS}); do {crowd.rsh} n$i '{agent}' & done")

    def count(self, state: str) -> int:
        return sum(node["state"] == state for node in self.nodes().values())

    def peak_mb(self) -> float:
        return memory_kib(self.daemons["head"].pid, "VmHWM") * 1024 / 1e6


def cluster(targets: Targets, crowd: Crowd, _runs: int) -> None:
    os.chdir(crowd.folder)
    os.environ["PATH"] = f"{BUILT}:{BUILT}/shims:{os.environ['PATH']}"
    site = Cluster(crowd)
    wait_until(lambda: site.count("idle") == HOSTS, 600, 1)

    def time_job(what: str, command: str) -> str:
        began = time.monotonic()
        job = site.submit(command, "-N", HOSTS, "--tasks-per-node", RANKS_EACH)
        site.start("muster", "wait", job).check(600)
        wait_until(lambda: site.count("idle") == HOSTS, 600, 0.5)
        print(f"  a job of {what} on all nodes: {time.monotonic() - began:.1f} s", flush=True)
        return site.output(job)

    time_job("true", "true")
    ranks = time_job("10,000 ranks", f"muster run {crowd.build('wire_up')}")
    numbers = [int(line) for line in ranks.splitlines() if not line.startswith("muster: ")]
    assert sorted(numbers) == list(range(HOSTS * RANKS_EACH))

    job = site.submit(GATED, "-N", HOSTS)
    site.await_output(job, "began")
    peak = site.peak_mb()
    site.kill("head")
    controller = site.revive("head").await_output("is connected")
    began, slowest = time.monotonic(), 0.0
    while not slowest or controller.err.count("is connected") < HOSTS:
        slowest = max(slowest, seconds_to_exit(lambda: site.start("squeue")))
    print(f"  all agents were back in {time.monotonic() - began:.1f} s")
    Path("go").touch()
    assert site.finish(job)["state"] == "completed" and site.job(job)["restarts"] == 0
    targets.at_most("the slowest squeue while all agents reconnect", slowest, 1, 1, "s")
    targets.at_most("the controller's memory", max(peak, site.peak_mb()), 300, 1, "MB")


def main() -> int:
    cases = {case.__name__: case for case in [launch, cluster]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(cases)}")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    targets = Targets()
    for name in options.cases or cases:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as folder, Crowd(Path(folder)) as crowd:
            cases[name](targets, crowd, options.runs)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
