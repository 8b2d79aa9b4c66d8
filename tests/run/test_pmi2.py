"""PMI-2, as Slurm's libpmi2 and MVAPICH speak it."""

import pytest

from tests.harness.jobs import placement, report
from tests.harness.processes import ROOT, Process
from tests.run.launching import culprit, run_on

AS_PMI2 = {"MPIR_CVAR_PMI_VERSION": 2, "MPIR_CVAR_CH4_NETMOD": "ofi"}


@pytest.fixture(scope="module")
def client(public_folder):
    program = public_folder / "pmi2_client"
    Process(["gcc", ROOT / "tests/programs/pmi2_client.c", "-o", program, "-lpmi2"]).check()
    return program


def test_slurms_library_wires_up_across_hosts(hosts, client):
    job = run_on(hosts, "n1:2,n2:2,n3:1", "--place", "round-robin", client).check()
    assert placement(job.out) == ["n1", "n2", "n3", "n1", "n2"]
    assert job.err == ""


def test_an_abort_is_named_with_its_message(hosts, client):
    job = run_on(hosts, "n[1-2]:1", client, "abort").wait()
    assert (job.code, *culprit()) == (1, "app-abort", 1, "n2")
    assert "the mesh is torn" in job.err


def test_mpi_runs_over_it(hosts, built):
    job = run_on(hosts, "n1:2,n2:1", "-x", "PMI_DEBUG=1", built("ring", "mvapich"), env=AS_PMI2)
    assert "cmd=fullinit" in job.check().out + job.err
    assert placement(job.out) == ["n1", "n1", "n2"] and "sum 3" in job.lines


def test_mpi_abort_keeps_its_code(hosts, built):
    job = run_on(hosts, "n[1-2]:1", built("fault", "mvapich"), "abort", 1, env=AS_PMI2).wait()
    assert (job.code, report()["cause"]) == (7, "app-abort")


def test_spawn_and_published_names(hosts, built):
    job = run_on(hosts, "n[1-3]:1", "-n", 1, built("spawn_farm", "mvapich"), 2, "n2", "n3",
                 env={**AS_PMI2, "FARM_SERVICE": "farm"}).check()
    assert sorted(line.split()[-1] for line in job.lines if line.startswith("task")) == ["n2", "n3"]
