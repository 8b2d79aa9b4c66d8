"""Runs every benchmark in turn, each beside its peers. It needs root and idle cores."""

import argparse
import subprocess
import sys
import time
from pathlib import Path

from tests.harness.processes import BUILT, ROOT


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only these")
    parser.add_argument("--trace", type=Path, help="a workload for the policies to be compared on")
    parser.add_argument("--logs", type=Path, help="labelled logs for muster why to be scored on")
    options = parser.parse_args()

    def module(name: str, *arguments: Path) -> list[list[str]]:
        return [[sys.executable, "-m", f"bench.{name}", *(str(one.resolve()) for one in arguments)]]

    simulation = str(BUILT.parent / "bench/launch-simulation")
    commands = {name: module(name) for name in (
        "launch", "scale", "steps", "faults", "why", "farm", "queue", "queue_scale", "queue_chaos",
        "partitions", "migration", "health", "sampling", "slow_jobs", "training")}
    commands["simulation"] = [[simulation, "1250", "40", "28", "1000"],
                              [simulation, "10000", "300", "220", "12"]]
    commands["scheduling"] = module("scheduling", *filter(None, [options.trace]))
    if options.logs:
        commands["why_accuracy"] = module("why_accuracy", options.logs)
    if unknown := set(options.names) - set(commands):
        parser.error(f"there is no {', '.join(unknown)}; there are {', '.join(commands)}")

    missed = []
    for name in options.names or commands:
        print(f"\n== {name}", flush=True)
        began = time.monotonic()
        if any([subprocess.call(command, cwd=ROOT) for command in commands[name]]):
            missed.append(name)
        print(f"({time.monotonic() - began:.0f} s)")
    print(f"\nMissed a target or failed: {', '.join(missed)}" if missed else "\nAll targets met")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
