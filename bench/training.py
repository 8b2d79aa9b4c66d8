"""Times a DDP run on three hosts and a spare from the loss of a host to its next training step,
under muster run --torch and under torchrun's elastic restart. As root: python3 -m bench.training"""

import argparse
import math
import sys
import tempfile
import time
from functools import partial
from typing import Callable

from bench.measure import medians
from tests.harness.hosts import Hosts
from tests.harness.processes import BUILT, Process, Word, wait_until
from tests.harness.training import PYTHON, TORCHRUN, TRAIN

PROGRAM: list[Word] = [TRAIN, "--fault", "wait"]
WAITING = "waiting for a fault"
NEXT_STEP = "step 21\n"  # The checkpoint is of step 20.
LIMIT_S = 180

Launcher = Callable[[Hosts, str], list[Process]]


def output_of(processes: list[Process]) -> str:
    return "".join(process.out for process in processes)


def start_muster(hosts: Hosts, folder: str) -> list[Process]:
    return [hosts.start(BUILT / "muster", "run", "--rsh", hosts.ssh, "--hosts", "n[1-4]:1",
                        "--torch", "--spares", 1, "--restarts", 3, PYTHON, *PROGRAM,
                        cwd=folder).await_output(WAITING)]


def start_torchrun(hosts: Hosts, folder: str) -> list[Process]:
    """The rendezvous is on n1, whose loss torchrun would not survive. n4 waits as the spare."""
    def agent(host: str) -> Process:
        # With a shared store, restarted workers find the addresses of the dead ones in it.
        env = {"TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1", "LOGLEVEL": "INFO"}
        return hosts.start(TORCHRUN, "--nnodes", 3, "--max-restarts", 3, "--rdzv-backend", "c10d",
                           "--rdzv-endpoint", "n1:29400", "--rdzv-id", "bench", *PROGRAM,
                           on=host, cwd=folder, env=env)
    agents = [agent(host) for host in hosts.names[:3]]
    wait_until(lambda: WAITING in output_of(agents))
    return [*agents, agent("n4").await_output("Rendezvous'ing")]


def seconds_to_next_step(launcher: Launcher, is_silent: bool) -> float:
    with tempfile.TemporaryDirectory() as folder, Hosts(4) as hosts:
        processes = launcher(hosts, folder)
        before = output_of(processes).count(NEXT_STEP)
        began = time.perf_counter()
        if is_silent:
            hosts.cut("n2")
        hosts.crash("n2")
        try:
            wait_until(lambda: output_of(processes).count(NEXT_STEP) > before, LIMIT_S)
        except TimeoutError:
            return math.inf
        return time.perf_counter() - began


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    has_failed = False
    for fault, is_silent in [("a host's processes die", False), ("a host falls silent", True)]:
        took = medians({"muster": partial(seconds_to_next_step, start_muster, is_silent),
                        "torchrun": partial(seconds_to_next_step, start_torchrun, is_silent)},
                       options.runs)
        print(f"{fault:<24} Muster {took['muster']:5.1f} s, torchrun {took['torchrun']:5.1f} s",
              flush=True)
        has_failed |= took["muster"] == math.inf
    return int(has_failed)


if __name__ == "__main__":
    sys.exit(main())
