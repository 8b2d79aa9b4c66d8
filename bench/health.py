"""Measures an idle agent, with every check on and hardware for each, beside an idle slurmd.
As root: python3 -m bench.health"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

from bench.measure import Targets
from tests.harness.cluster import Shared
from tests.harness.hosts import Hosts, Slurm
from tests.harness.machine import CHIP, CPUS, EDAC, Machine
from tests.harness.processes import BUILT, Word, memory_kib


def enlarge(machine: Machine) -> None:
    """To 128 CPUs, 64 sensors and 16 modules, with this machine's own log and CPU model."""
    files: dict[str, Word] = {f"{CPUS}/online": "0-127"}
    files |= {f"{CPUS}/cpu{i}/thermal_throttle/core_throttle_count": 0 for i in range(128)}
    files |= {f"{CHIP}/temp{i}_{kind}": value for i in range(1, 65)
              for kind, value in (("input", 50_000), ("crit", 100_000))}
    files |= {f"{EDAC}/dimm{i}/dimm_{kind}_count": 0 for i in range(16) for kind in ("ce", "ue")}
    machine.put(files)
    (machine.root / "dev/kmsg").unlink()
    for name in ("dev/kmsg", "proc/cpuinfo"):
        (machine.root / name).symlink_to(f"/{name}")


def cpu_seconds(pid: int) -> float:
    """With that of its children."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=910,
                        help="the default takes in one round of the slow checks")
    options = parser.parse_args()
    os.environ["PATH"] = f"{BUILT}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory(dir="/var/tmp") as name, Hosts(1) as hosts, Slurm(hosts):
        folder = Path(name)
        machine = Machine(folder / "machine")
        enlarge(machine)
        cluster = Shared(hosts, folder, init=[])
        cluster.env.update(machine.env)
        for mount in ("home", "scratch"):
            (folder / mount).mkdir()
            cluster.start("mount", "-t", "tmpfs", "tmpfs", folder / mount, on="n1").check()
            cluster.append(f"[[mount]]\npath = '{folder / mount}'\n")
        with cluster:
            time.sleep(5)
            daemons = [cluster.daemons["n1"].pid, min(hosts.pids("n1", "slurmd"))]
            before = [cpu_seconds(pid) for pid in daemons]
            time.sleep(options.seconds)
            ours, theirs = (100 * (cpu_seconds(pid) - used) / options.seconds
                            for pid, used in zip(daemons, before))
            print(f"{len(cluster.ask('health', '--cluster'))} checks; slurmd, with none, used "
                  f"{theirs:.3f}% of a core")
            targets = Targets()
            targets.at_most("the agent's and its checks' CPU time", ours, 0.1, 1, "%")
            targets.at_most("its memory, and slurmd's", memory_kib(daemons[0], "VmRSS") / 1024,
                            memory_kib(daemons[1], "VmRSS") / 1024, 2, "MiB")
            return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
