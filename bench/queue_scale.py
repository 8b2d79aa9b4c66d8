"""Shows how costs grow with the queue: a cluster with 100,000 pending jobs and a million in its
history, beside one with a tenth of each. As root: python3 -m bench.queue_scale"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Callable

from bench.measure import Targets, medians
from bench.queue import System
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT

GROWTH = 10
SLACK = 1.2  # For the caches, which hold less of the larger queue.
JOBS_OF_A_KIND = 100


def fill(system: System, pending: int) -> int:
    """The worst case for backfill: CPUs are free, and every kind of job fits on them but would
    delay a wide one. Gives the id of the last job."""
    cluster = system.cluster
    for _ in range(10):
        cluster.muster("cancel", cluster.submit("true", "--hold", "-a", f"1-{pending}")).check()
    cluster.submit("sleep 3000", "--time", "1h")
    wide = cluster.submit("true", "--nodes", len(cluster.names), "--exclusive")
    cluster.muster("start", wide).check()  # Or the others would soon outrank it, and run.
    system.seconds(f"for i in $(seq {pending // JOBS_OF_A_KIND}); do {system.submit} "
                   f"--time $((7200 + i)) -a 1-{JOBS_OF_A_KIND} --wrap true; done")
    return cluster.submit("true", "--time", "2h")


def restart_ms(system: System) -> float:
    system.cluster.kill("head")
    began = time.perf_counter()
    system.cluster.revive("head").await_output("has started")
    took = time.perf_counter() - began
    system.cluster.await_state("idle", system.cluster.names[-1])
    return 1000 * took


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pending", type=int, default=100_000)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    os.environ["PATH"] = f"{BUILT}:{os.environ['PATH']}"
    targets = Targets()
    with ExitStack() as stack:
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory(dir="/var/tmp")))
        systems, last = {}, {}
        for name, size in {"large": options.pending, "small": options.pending // GROWTH}.items():
            hosts = stack.enter_context(Hosts(2))
            cluster = stack.enter_context(Shared(hosts, Path(name).absolute()))
            systems[name] = System(cluster, "muster submit -o /dev/null", "muster jobs", "musterd")
            last[name] = fill(systems[name], size)

        def command_ms(command: str) -> Callable[[str], float]:
            return lambda name: 1000 * systems[name].seconds(command.format(last=last[name]))

        measures: list[tuple[str, Callable[[str], float], str]] = [
            ("one submission", lambda name: systems[name].submit_ms(20), "ms"),
            ("a backfilled job, from submit to end",
             command_ms("muster submit -o /dev/null --wait --time 1m --wrap true"), "ms"),
            ("listing the queue", command_ms("muster jobs"), "ms"),
            ("why the last job waits", command_ms("muster why {last}"), "ms"),
            ("one job from the history", command_ms("muster jobs 5000"), "ms"),
            ("restarting the controller", lambda name: restart_ms(systems[name]), "ms"),
            ("the controller's memory", lambda name: systems[name].resident_mib(), "MiB")]
        for what, measure, unit in measures:
            found = medians({name: partial(measure, name) for name in systems}, options.runs)
            targets.at_most(what, found["large"], found["small"], GROWTH * SLACK, unit)
        for name, system in systems.items():
            assert system.cluster.job(last[name])["state"] == "pending", "the queue has drained"
            assert len(system.cluster.ask("nodes")[0]["jobs"]) <= 1, "the queue is draining"
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
