"""Unmodified programs of each MPI library, across hosts."""

import re
import sys
from pathlib import Path

import pytest

from tests.harness.jobs import placement, report
from tests.harness.libraries import CONDA, DEBIANS, LIBRARIES
from tests.run.launching import culprit, run_here, run_on, shell


@pytest.mark.parametrize("library", LIBRARIES)
def test_ring_sees_the_right_world(hosts, built, library):
    job = run_on(hosts, "n1:2,n2:1,n3:1", built("ring", library)).check()
    assert placement(job.out) == ["n1", "n1", "n2", "n3"]
    assert "sum 6" in job.lines
    assert report()["cause"] == "none"


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_library_knows_each_ranks_program_and_neighbours(hosts, built, library):
    whoami = built("whoami", library)
    job = run_on(hosts, "n1:2,n2:2,n3:1", "--place", "round-robin", "-n", 1, whoami,
                 ":", "-n", 3, whoami).check()
    assert job.lines == [f"rank {rank} program {min(rank, 1)} sharing {sharing} universe 5"
                         for rank, sharing in enumerate([2, 1, 1, 2])]


@pytest.mark.parametrize("library", DEBIANS)
def test_runs_on_this_machine_with_no_options(built, library):
    assert len(placement(run_here("-n", 3, built("ring", library)).check().out)) == 3


def test_a_tree_of_several_levels_carries_the_wire_up(make_hosts, built):
    hosts = make_hosts(7)
    job = run_on(hosts, "n[1-7]:1", "--fan-out", 2, built("ring", "openmpi4")).check()
    assert placement(job.out) == hosts.names


def test_singletons_are_an_error(built):
    job = run_here("-n", 2, *shell(f"unset PMI_FD PMI_RANK PMI_SIZE; exec {built('ring')}")).wait()
    assert "rank 0 of 1" in job.out
    assert job.code != 0
    assert culprit()[0] == "mpi-mismatch"


def test_hpcc_passes_its_own_checks(hosts):
    # HPL's input, one value to a line: a matrix of order 200 on a grid of 1 by 3 ranks.
    lines = ["", "", "HPL.out", "8", "1", "200", "1", "40", "0", "1", "1", "3", "16.0", "1", "2",
             "1", "4", "1", "2", "1", "1", "1", "1", "1", "1", "2", "64", "0", "0", "1", "8", "",
             "0", "1200", "0", "40"]
    Path("hpccinf.txt").write_text("".join(f"{line} .\n" for line in lines))
    run_on(hosts, "n[1-3]:1", "hpcc", env={"OMPI_MCA_mpi_yield_when_idle": 1}).check(600)
    results = Path("hpccoutf.txt").read_text()
    assert "Success=1" in results and "CommWorldProcs=3" in results and "FAILED" not in results


def test_intels_benchmark_runs_to_its_end(hosts, built):
    built("ring", "intel")
    job = run_on(hosts, "n[1-2]:1", CONDA / "intel/bin/IMB-MPI1", "PingPong", "Allreduce",
                 "-msglog", 4, "-iter", 10, env={"I_MPI_WAIT_MODE": 1}).check()
    assert re.findall(r"# Benchmarking (\w+) *\n# #processes = 2", job.out) == [
        "PingPong", "Allreduce"]
    assert "All processes entering MPI_Finalize" in job.out


def test_mpi4py(hosts):
    script = ("from mpi4py import MPI\n"
              "names = MPI.COMM_WORLD.allgather(MPI.Get_processor_name())\n"
              "print(*names, sep=',')")
    assert run_on(hosts, "n[1-3]:1", sys.executable, "-c", script).check().lines == ["n1,n2,n3"] * 3
