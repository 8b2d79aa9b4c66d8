"""Launches on 1,250 hosts, and runs a cluster of as many. As root: python3 -m bench.scale"""

import argparse
import random
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians, seconds_to_exit
from tests.harness.crowd import Crowd
from tests.harness.processes import BUILT, Process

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


def main() -> int:
    cases = {case.__name__: case for case in [launch]}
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
