"""Repeats each fault of tests/programs/fault.c on 3 hosts, and counts the runs with the right
verdict, in time, and with nothing left behind. As root: python3 -m bench.faults"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

from tests.harness.cgroups import memory_cgroup
from tests.harness.hosts import Hosts
from tests.harness.libraries import DEBIANS, LIBRARIES, QUICK_TRANSPORTS
from tests.harness.processes import BUILT

CAUSES = {"segv": "app-crash", "abort": "app-abort", "exit": "app-exit", "no-finalize": "app-exit",
          "oom": "out-of-memory", "hang": "hang"}
HANG_AFTER_S = 2
LIMIT_S = 2


def run_once(hosts: Hosts, fault: Path, mode: str, rank: int) -> tuple[bool, float]:
    """Whether all was right, and the delay. That is counted from the last rank's greeting, which
    comes before the fault, so it is an upper bound."""
    report = fault.with_name("report.json")
    with memory_cgroup(300 << 20) if mode == "oom" else nullcontext(None) as enter:
        job = hosts.start(BUILT / "muster", "run", "--rsh", hosts.ssh, "--hosts", "n[1-3]:1",
                          "--hang-after", HANG_AFTER_S if mode == "hang" else "1h",
                          "--report", report, fault, mode, rank,
                          env=QUICK_TRANSPORTS, preexec_fn=enter)
        job.await_output(" pid ", 3)
        greeted = time.perf_counter()
        job.wait()
        delay = time.perf_counter() - greeted - (HANG_AFTER_S if mode == "hang" else 0)
    verdict = json.loads(report.read_text())
    found = [verdict["cause"], verdict["rank"], verdict["host"], hosts.leftovers()]
    is_right = found == [CAUSES[mode], rank, f"n{rank + 1}", []]
    if not is_right:
        print(f"wrong: {found}\n{job}")
    return is_right, delay


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--libraries", nargs="+", default=DEBIANS, choices=LIBRARIES)
    parser.add_argument("--modes", nargs="+", default=CAUSES, choices=CAUSES)
    options = parser.parse_args()
    missed = False
    with Hosts(3) as hosts, tempfile.TemporaryDirectory() as folder:
        for library in options.libraries:
            fault = LIBRARIES[library].build("fault", Path(folder))
            for mode in options.modes:
                runs = [run_once(hosts, fault, mode, i % 3) for i in range(options.runs)]
                right = sum(is_right for is_right, _ in runs)
                slowest = max(delay for _, delay in runs)
                print(f"{library:<9} {mode:<12} {right} of {len(runs)} right, "
                      f"slowest {slowest:.2f} s", flush=True)
                missed |= right < len(runs) or slowest > LIMIT_S
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
