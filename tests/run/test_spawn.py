"""MPI_Comm_spawn, ports and published names."""

import os
import re
from pathlib import Path

import pytest

from tests.harness.jobs import NOBODY, report
from tests.harness.processes import wait_until
from tests.run.launching import culprit, run_on, shell

# Debian's MPICH is built without ports, and so cannot spawn under any launcher.
SPAWNING = ["openmpi4", "openmpi5", "mpich5", "intel"]
# With MPICH 5's default, UCX, an address is too long for a port's name.
OVER_OFI = {"MPIR_CVAR_CH4_NETMOD": "ofi"}
TASKS = int(os.environ.get("MUSTER_SPAWN_TASKS", 6))


@pytest.mark.parametrize("library", SPAWNING)
def test_a_manager_farms_tasks_over_hosts_by_a_published_name(hosts, built, library):
    job = run_on(hosts, "n[1-3]", "-n", 1, built("spawn_farm", library), TASKS, *hosts.names,
                 env={**OVER_OFI, "FARM_SERVICE": "farm"}).check(120 + 5 * TASKS)
    assert job.out.splitlines()[:-1] == [
        f"task {task + 1} on {hosts.names[task % 3]}" for task in range(TASKS)]


@pytest.mark.parametrize("library", SPAWNING)
def test_workers_get_their_host_directory_arguments_and_environment(hosts, built, folder, library):
    job = run_on(hosts, "n[1-3]:1", "-n", 1, built("spawn_two", library), "n3", "/usr",
                 env={**OVER_OFI, "GREETING": "hello"}).check()
    assert job.lines == [f"worker 0 [a b=c] on n2 in {folder}: hello",
                         "worker 1 [placed] on n3 in /usr: hello"]


def test_workers_give_their_slots_back(hosts, built):
    job = run_on(hosts, "n1:1,n2:3", "-n", 1, built("spawn_farm", "openmpi4"), 8).check()
    assert re.findall(r"task \d on (\w+)", job.out) == ["n2"] * 8


def test_a_worker_is_named_in_the_verdict(hosts, built):
    job = run_on(hosts, "n[1-3]:1", "-n", 1, built("spawn_two", "openmpi4"), "n3", "/", "crash")
    assert job.wait().code == 139
    assert culprit() == ("app-crash", 1, "n3")
    assert "rank 1 of spawned world 1 on n3" in report()["summary"]


def test_a_spawn_onto_a_foreign_host_is_refused_with_the_reason(hosts, built):
    job = run_on(hosts, "n[1-2]", "-n", 1, built("spawn_farm", "openmpi4"), 1, "n9").wait()
    assert job.code != 0
    assert "n9 is not one of the job's hosts, which are n[1-2]" in job.err


def test_another_user_cannot_use_the_pmix_server(hosts, built):
    """The same client, with the same variables, is served as the job's user and not as another."""
    job = run_on(hosts, "n1:1",
                 *shell("env -0 >new; mv new env; until [ -e end ]; do sleep .1; done"))
    variables = dict(entry.split("=", 1) for entry in
                     wait_until(lambda: Path("env").exists() and Path("env").read_text())
                     .split("\0") if entry)
    farm = [built("spawn_farm", "openmpi4"), 1]
    stranger = hosts.start(*NOBODY, *farm, on="n1", env=variables).wait()
    assert stranger.code != 0 and "task" not in stranger.out
    assert "task 1 on n1" in hosts.start(*farm, on="n1", env=variables).check().out
    Path("end").touch()
    job.check()
