"""Where ranks lie, on machines that hwloc makes up."""

import re
from pathlib import Path

import pytest

from tests.harness.gpus import TWO_SOCKETS, amd_machine, nvidia_machine
from tests.harness.processes import Process
from tests.run.launching import run_here, shell

pytestmark = pytest.mark.usefixtures("folder")


def bindings(job):
    shown = re.findall(r"rank (\d+) on \S+ is (?:bound to CPUs ([\d,-]*\d)|not bound)", job.err)
    return " ".join(cpus or "free" for _, cpus in sorted(shown, key=lambda one: int(one[0])))


@pytest.mark.parametrize("options, expected", [
    ("-n 1", "free"),
    ("-n 2", "0-7 8-15"),
    ("-n 4", "0-3 4-7 8-11 12-15"),
    ("-n 6", "0-1 2-3 4-7 8-9 10-11 12-15"),
    ("-n 9", " ".join(["free"] * 9)),
    ("-n 2 --bind none", "free free"),
    ("-n 2 --bind core", "0-1 2-3"),
    ("-n 4 --bind l3cache", "0-3 4-7 8-11 12-15"),
])
def test_muster_run(options, expected):
    job = run_here(*options.split(), "--show-binding", "true", env={"HWLOC_SYNTHETIC": TWO_SOCKETS})
    assert bindings(job.check()) == expected


@pytest.mark.parametrize("options, expected", [
    ("-n 4 --map-by socket --bind-to core", "0-1 8-9 2-3 10-11"),
    ("-n 2 --map-by numa:PE=2", "0-3 4-7"),
    ("-n 2 --cpu-set 4-7", "8-11 12-15"),
    ("-n 4 --depth 4 --cpu-bind depth", "0-3 4-7 8-11 12-15"),
    ("-n 2 --cpu-bind list:0,1:8-10", "0-1 8-10"),
    ("-n 2 -bind-to user:3,9", "3 9"),
    ("--rankfile ranks", "10-11 0-3"),
])
def test_mpirun(bin_folder, options, expected):
    Path("ranks").write_text("rank 0=localhost slot=1:1\nrank 1=localhost slot=0-1\n")
    job = Process([bin_folder / "shims/mpirun", "--report-bindings", *options.split(), "true"],
                  {"HWLOC_SYNTHETIC": TWO_SOCKETS})
    assert bindings(job.check()) == expected


@pytest.mark.parametrize("machine, variable, expected", [
    (nvidia_machine, "CUDA_VISIBLE_DEVICES", ["0 1", "1 0"]),
    (amd_machine, "ROCR_VISIBLE_DEVICES", ["0 2", "1 0"]),
])
def test_each_rank_gets_a_gpu_on_its_own_socket(folder, machine, variable, expected):
    job = run_here("-n", 2, "--gpus-per-rank", 1, *shell(f"echo $MUSTER_RANK ${variable}"),
                   env=machine(folder))
    assert job.check().lines == expected


def test_too_few_gpus_is_the_verdict():
    job = run_here("-n", 2, "--gpus-per-rank", 2, "true", env={"CUDA_VISIBLE_DEVICES": "4,6,7"})
    assert job.wait().code != 0 and "the ranks need 4 GPUs, and can see 3" in job.err
