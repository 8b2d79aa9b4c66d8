"""The default policy beside EASY on a trace, and the cost of a pass at two sizes."""

import argparse
import json
import subprocess
import sys
import time

from bench.measure import Targets
from tests.harness.processes import BUILT


def compare_policies(trace: str, targets: Targets) -> None:
    scores = {}
    for policy in ("fcfs", "easy", "default"):
        began = time.perf_counter()
        score = scores[policy] = json.loads(subprocess.check_output(
            [BUILT / "muster", "simulate", "--json", "--policy", policy, trace]))
        print(f"{policy:<8} {score['jobs']} jobs waited {score['sum_wait_s']} s in all; "
              f"replayed in {time.perf_counter() - began:.1f} s")
    for key, ratio, unit in (("bounded_slowdown", 0.59, ""), ("max_wait_s", 1.3, "s"),
                             ("wide_mean_wait_s", 1.05, "s")):
        if scores["easy"][key]:
            targets.at_most(f"{key}, default against easy", scores["default"][key],
                            scores["easy"][key], ratio, unit)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trace", nargs="?", help="in the Standard Workload Format")
    trace = parser.parse_args().trace
    targets = Targets()
    if trace:
        compare_policies(trace, targets)
    sys.stdout.flush()
    return subprocess.call([BUILT.parent / "bench/scheduling-pass"]) or targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
