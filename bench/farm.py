"""Times muster farm beside xargs and GNU parallel. As root: python3 -m bench.farm"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians, seconds_to_exit
from tests.harness.hosts import Hosts
from tests.harness.jobs import write_program
from tests.harness.processes import BUILT, Process, Word, memory_kib

FARM: list[Word] = [BUILT / "muster", "farm", "--journal", "journal", "--fresh"]
SPEEDS = {"n1": 1, "n2": 2, "n3": 4}


def write_lines(count: int, prefix: str = "") -> Path:
    path = Path(f"{'tasks' if prefix else 'values'}.{count}")
    path.write_text("".join(f"{prefix}{number}\n" for number in range(count)))
    return path


def rate(count: int, *command: Word) -> float:
    """Tasks a second, from start to exit."""
    return count / seconds_to_exit(lambda: Process(command, stdout=subprocess.DEVNULL), 600)


def trivial(targets: Targets, runs: int) -> None:
    # GNU parallel gets fewer, for it would take minutes and starts in a tenth of a second.
    many, few = 10_000, 2_000
    rates = medians({
        "muster": partial(rate, many, *FARM, "-j2", write_lines(many, "true ")),
        "xargs": partial(rate, many, "xargs", "-P2", "-n1", "-a", write_lines(many), "true"),
        "parallel": partial(rate, few, "parallel", "-j2", "-a", write_lines(few, "true ")),
    }, runs)
    for peer, ratio in [("xargs", 1), ("parallel", 7)]:
        targets.at_least(f"trivial, against {peer}", rates["muster"], rates[peer], ratio, "/s")


def peak_megabytes(leader: int) -> float:
    """The leader's and its shepherd's high-water marks together."""
    try:
        children = Path(f"/proc/{leader}/task/{leader}/children").read_text().split()
        return sum(memory_kib(pid, "VmHWM") for pid in [leader, *map(int, children)]) * 1024 / 1e6
    except (OSError, IndexError):  # One has ended, and a zombie has no such field.
        return 0


def rate_and_peak(count: int) -> tuple[float, float]:
    tasks = write_lines(count, "./nothing ")
    began = time.perf_counter()
    process = Process([*FARM, "-j2", tasks])
    peak = 0.0
    while process.code is None:
        peak = max(peak, peak_megabytes(process.pid))
        time.sleep(0.1)
    took = time.perf_counter() - began
    process.check()
    assert peak > 0, "this kernel does not list a process's children"
    return count / took, peak


def million(targets: Targets, _: int) -> None:
    # A static program starts sooner than `true`, so any cost that grows with the list shows more.
    subprocess.run(["gcc", "-static", "-xc", "-o", "nothing", "-"], input=b"int main() {}",
                   check=True)
    before, _peak = rate_and_peak(100_000)
    large, peak = rate_and_peak(1_000_000)
    after, _peak = rate_and_peak(100_000)
    targets.at_most("a million tasks, peak memory", peak, 150, 1, "MB")
    targets.at_least("a million tasks, against 100,000", large, (before + after) / 2, 0.9, "/s")


def uneven(targets: Targets, runs: int) -> None:
    """The ideal has every host busy until one instant, and pays nothing to start."""
    count, slowest_s = 100, 2.0
    cases = "".join(f"{host}) exec sleep {slowest_s / speed};; " for host, speed in SPEEDS.items())
    write_program("task", f"read -r host </proc/sys/kernel/hostname\ncase $host in {cases}esac")
    with Hosts(len(SPEEDS)) as hosts:
        start = partial(hosts.start, *FARM, "--rsh", hosts.ssh, "--hosts", ",".join(SPEEDS), "-j1",
                        "--range", f"1-{count}", "./task")
        took = medians({"muster": partial(seconds_to_exit, start, 600)}, min(runs, 3))["muster"]
    ideal = count * slowest_s / sum(SPEEDS.values())
    targets.at_most("speeds 1, 2 and 4, against the ideal", took, ideal, 1.05, "s")


def main() -> int:
    parts = {part.__name__: part for part in [trivial, million, uneven]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts, action="append")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    targets = Targets()
    with tempfile.TemporaryDirectory(dir="/var/tmp") as folder:
        os.chdir(folder)
        for name in options.only or parts:
            parts[name](targets, options.runs)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
