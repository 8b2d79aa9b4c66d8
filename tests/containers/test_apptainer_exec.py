"""Ranks that call Apptainer themselves."""

import os
from pathlib import Path

import pytest

from tests.containers.images import ACROSS_HOSTS, build
from tests.harness.jobs import placement, write_program
from tests.harness.processes import Process

SRUN = ["srun", "--quiet", "-N2", "-n3"]


def assert_is_one_quiet_world(job):
    assert (placement(job.check().out), job.err) == (["n1", "n1", "n2"], "")
    assert "sum 3" in job.lines


@pytest.mark.parametrize("library", ACROSS_HOSTS)
@pytest.mark.parametrize("options", ["", "--cleanenv", "--containall", "--compat"])
def test_ranks_wire_up(user, image, library, options):
    assert_is_one_quiet_world(
        user(*SRUN, "apptainer", "exec", *options.split(), image, f"ring.{library}"))


@pytest.mark.parametrize("library", [*ACROSS_HOSTS, "mpich4"])
def test_large_messages_pass_between_containers_on_one_host(user, image, library):
    job = user("srun", "--quiet", "-N1", "-n2", "apptainer", "exec", image, f"bulk.{library}")
    assert (job.check().out, job.err) == ("arrived whole\n", "")


def test_a_wrapper_may_set_its_own_binds_and_variables(user, image, folder):
    (folder / "data").mkdir()
    (folder / "data/input").touch()
    wrapper = write_program("wrapper", f"""
export APPTAINER_BIND={folder}/data:/data APPTAINERENV_A=1
exec singularity exec -e {image} sh -c 'test -e /data/input -a "$A$B" = 1 && ring.mpich5'""")
    assert_is_one_quiet_world(user(*SRUN, folder / wrapper, env={"B": 2}))


def test_ranks_wire_up_with_nothing_preloaded(user, image):
    assert_is_one_quiet_world(user("salloc", "--quiet", "-N2", "-n3", "muster", "run", "--no-stack",
                                   "apptainer", "exec", "-e", image, "ring.openmpi4"))


def test_a_launcher_inside_a_rank_keeps_its_own_ranks(user, image):
    job = user("srun", "--quiet", "-n1", "mpiexec.mpich", "-launcher", "fork", "-n", 2,
               "apptainer", "exec", "-e", image, "ring.mpich5")
    assert len(placement(job.check().out)) == 2


@pytest.mark.parametrize("library, options",
                         [("mpich5", ""), ("openmpi4", "-e"), ("mpich5", "--containall --pid")])
def test_a_crash_is_named(user, image, library, options):
    job = user(*SRUN, "apptainer", "exec", *options.split(), image, f"fault.{library}", "segv", 2)
    assert job.wait().code == 139, job
    assert "rank 2 on n2" in job.err and "fault_segv at fault.c:" in job.err, job


def test_the_users_own_library_is_still_preloaded(user, image):
    job = user("srun", "--quiet", "apptainer", "exec", image, "sh", "-c", "echo $LD_PRELOAD",
               env={"LD_PRELOAD": "libm.so.6"})
    assert job.check().out == "libm.so.6:/.muster/libmuster-watch.so\n"


def test_an_image_with_musl_runs_undisturbed(user, folder):
    Path("crash.c").write_text("int main(int n, char** v) { return n > 1 ? *(int*)0 : 0; }")
    Path("tree/lib").mkdir(parents=True)
    Process(["musl-gcc", "-g", "crash.c", "-o", "tree/crash"]).check()
    Process(["cp", f"/lib/ld-musl-{os.uname().machine}.so.1", "tree/lib"]).check()
    image = build(folder / "musl", folder / "tree", "--sandbox")
    quietly = ["srun", "--quiet", "apptainer", "--silent", "exec", image, "/crash"]
    assert user(*quietly).check().err == ""
    assert "was killed by SIGSEGV" in user(*quietly, "now").wait().err


def test_containall_still_hides_the_hosts_files_and_variables(user, image, folder):
    (folder / "secret").touch()
    job = user("srun", "--quiet", "-n2", "apptainer", "exec", "--containall", image, "sh", "-c",
               f"test -e {folder}/secret || echo hidden$SECRET", env={"SECRET": 1})
    assert job.check().out == "hidden\n" * 2


@pytest.mark.parametrize("options", ["", "--cleanenv", "--pid"])
def test_scancel_reaches_a_step_inside(cluster, user, image, options):
    script = "trap 'echo warned' USR1; echo ready; while :; do :; done"
    line = f'srun apptainer exec {options} {image} bash -c "{script}"; echo over'
    job = user("muster", "submit", "--wrap", line).check().out.strip()
    cluster.await_output(job, "ready")
    user("scancel", "--signal", "USR1", f"{job}.0").check()
    cluster.await_output(job, "warned")
    user("scancel", f"{job}.0").check()
    output = cluster.await_output(job, "over")
    assert output.count("warned") == 1 and "Muster did not send it" not in output
