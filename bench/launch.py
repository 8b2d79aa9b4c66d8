"""Times muster run beside each peer, on namespace hosts. As root: python3 -m bench.launch"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

from bench.measure import Targets, medians, seconds_to_exit
from tests.harness.hosts import QUICK_SCHEDULING, Hosts, Slurm
from tests.harness.libraries import LIBRARIES, QUICK_TRANSPORTS
from tests.harness.processes import BUILT, Process, Word, memory_kib

# The hosts share this machine's cores, which no launcher can know. Both sides get these.
SETTINGS: dict[str, Word] = {
    **QUICK_TRANSPORTS, "OMPI_MCA_mpi_yield_when_idle": 1, "I_MPI_WAIT_MODE": 1, "I_MPI_PIN": 0}
HYBRID_SETTINGS: dict[str, dict[str, Word]] = {"": {}, ", OMP_PROC_BIND": {"OMP_PROC_BIND": "true"}}
RING_TARGETS = {"mpich4": 1.0, "mpich5": 1.0, "openmpi4": 0.9, "openmpi5": 0.9, "intel": 0.95}
INSTALLED = [name for name in RING_TARGETS if LIBRARIES[name].is_installed()]


def launcher(hosts: Hosts, name: str, count: int) -> list[Word]:
    """The words that start one unbound rank on each of the first `count` hosts."""
    names = ",".join(hosts.names[:count])
    if name == "muster":
        return [BUILT / "muster", "run", "--rsh", hosts.ssh, "--hosts", names, "--per-host", 1]
    if name == "srun":
        return ["srun", f"--nodes={count}", "--mpi=pmi2"]
    mpiexec = LIBRARIES[name].mpiexec
    if name.startswith("openmpi"):
        return [mpiexec, "--allow-run-as-root", "--bind-to", "none", "--host", names,
                "--mca", "plm_rsh_agent", hosts.ssh]
    word = "-bootstrap" if name == "intel" else "-launcher"
    return [mpiexec, word, "ssh", f"{word}-exec", hosts.ssh,
            "-hosts", names, "-ppn", 1, "-n", count]


def time_launch(hosts: Hosts, name: str, count: int, *program: Word) -> float:
    everywhere = ["head", *hosts.names[:count]]
    # Only Open MPI has been seen to hang, and what it leaves would slow the next contender.
    watched = everywhere if name.startswith("openmpi") else []
    before = {pid for host in watched for pid in hosts.pids(host)}
    took = seconds_to_exit(lambda: hosts.start(*launcher(hosts, name, count), *program,
                                               env=SETTINGS, stdout=subprocess.DEVNULL), 30)
    for pid in {pid for host in watched for pid in hosts.pids(host)} - before:
        Process(["kill", f"-{signal.SIGKILL.value}", pid]).wait()
    return took


def ring(targets: Targets, runs: int) -> None:
    with Hosts(16) as hosts, tempfile.TemporaryDirectory() as folder:
        for peer in INSTALLED:
            program = LIBRARIES[peer].build("ring", Path(folder))
            times = medians({name: partial(time_launch, hosts, name, 16, program)
                             for name in ["muster", peer]}, runs)
            targets.at_most(f"ring, 16 hosts, {peer}", times["muster"], times[peer],
                            RING_TARGETS[peer], "s")


def hybrid(targets: Targets, runs: int) -> None:
    """On this machine alone, with each launcher's defaults."""
    library = LIBRARIES["openmpi4"]
    launchers: dict[str, list[Word]] = {"muster": [BUILT / "muster", "run"],
                                        "peer": [library.mpiexec, "--allow-run-as-root"]}
    with tempfile.TemporaryDirectory() as folder:
        program = library.build("hybrid", Path(folder), "-fopenmp")
        for what, env in HYBRID_SETTINGS.items():
            times = medians({name: partial(seconds_to_exit, partial(
                Process, [*words, "-n", 2, program], {**QUICK_TRANSPORTS, **env}))
                for name, words in launchers.items()}, runs)
            targets.at_most(f"hybrid, 2 ranks, openmpi4{what}", times["muster"], times["peer"],
                            1.05, "s")


def true(targets: Targets, runs: int) -> None:
    peers = [name for name in INSTALLED if name != "mpich5"] + ["srun"]
    with Hosts(64) as hosts, Slurm(hosts):
        times = medians({name: partial(time_launch, hosts, name, 64, "true")
                         for name in ["muster", *peers]}, runs)
    for peer in peers:
        targets.at_most(f"true, 64 hosts, {peer}", times["muster"], times[peer],
                        1.1 if peer == "mpich4" else 1, "s")


def local(targets: Targets, runs: int) -> None:
    launchers: dict[str, list[Word]] = {"muster": [BUILT / "muster", "run"],
                                        "peer": [LIBRARIES["mpich4"].mpiexec]}
    launchers["bare"] = [*launchers["muster"], "--bind", "none", "--skip-checks"]
    times = medians({name: partial(seconds_to_exit, partial(Process, [*words, "-n", 2, "true"]))
                     for name, words in launchers.items()}, 20 * runs)
    targets.at_most("true, 2 ranks on this machine, mpich4", 1000 * times["muster"],
                    1000 * times["peer"], 1.1, "ms")
    print(f"  with no binding and no checks, as the peer has it: {1000 * times['bare']:.1f} ms")


def dead_node(targets: Targets, runs: int) -> None:
    """Inside a real Slurm's job of 6 nodes, one of which is a spare."""
    def time_run(dead: list[str]) -> float:
        with Hosts(6) as hosts, Slurm(hosts, QUICK_SCHEDULING):
            job = hosts.start("salloc", "--no-shell", "--no-kill", "-N6").check().err.split()[-1]
            names = {"SLURM_JOB_ID": job, "SLURM_JOB_NODELIST": "n[1-6]",
                     "SLURM_JOB_CPUS_PER_NODE": "1(x6)"}
            hosts.cut(*dead)
            return seconds_to_exit(
                lambda: hosts.start(BUILT / "muster", "run", "--spares", 1, "true", env=names))

    times = medians({"sound": partial(time_run, []), "dead": partial(time_run, ["n3"])}, runs)
    targets.at_most("what a dead node adds under Slurm", times["dead"] - times["sound"], 8, 1, "s")


def scaling(targets: Targets, runs: int) -> None:
    with Hosts(200) as hosts:
        times = medians({str(count): partial(time_launch, hosts, "muster", count, "true")
                         for count in [20, 200]}, runs)
    targets.at_most("true, 200 hosts against 20", times["200"], times["20"], 12, "s")


def output(targets: Targets, runs: int) -> None:
    with Hosts(4) as hosts, tempfile.NamedTemporaryFile() as text:
        text.write((b"x" * 79 + b"\n") * 1_250_000)
        text.flush()
        times = medians({name: partial(time_launch, hosts, name, 4, "cat", text.name)
                         for name in ["muster", "mpich4"]}, runs)
    targets.at_least("output of 4 hosts, mpich4", 400 / times["muster"], 400 / times["mpich4"],
                     0.7, "MB/s")


def memory(targets: Targets, _runs: int) -> None:
    with Hosts(40) as hosts:
        job = hosts.start(*launcher(hosts, "muster", 40), "sh", "-c", "echo up; exec sleep 1000")
        job.await_output("up", 40)
        largest = max(memory_kib(pid, "VmRSS") for host in hosts.names
                      for pid in hosts.pids(host, "muster-shepherd")) * 1024 / 1e6
        job.popen.terminate()
        job.wait()
    targets.at_most("resident size of the largest waiting shepherd", largest, 10, 1, "MB")


def main() -> int:
    cases = {case.__name__: case
             for case in [ring, hybrid, true, local, dead_node, scaling, output, memory]}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", help=f"some of {', '.join(cases)}")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    os.chdir("/")
    targets = Targets()
    for name in options.cases or cases:
        cases[name](targets, options.runs)
    return targets.exit_code


if __name__ == "__main__":
    sys.exit(main())
