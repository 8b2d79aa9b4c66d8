"""--container, and srun's --container-image."""

import os
import shutil
import signal
from pathlib import Path

import pytest

from tests.containers.images import ACROSS_HOSTS, build
from tests.harness.gpus import nvidia_machine
from tests.harness.jobs import placement, report, write_program, write_script
from tests.harness.processes import ROOT, Process

IN_JOB = ["salloc", "--quiet", "-N2", "-n3"]
SAY_WHERE = "test -d /opt/app && echo inside || echo outside"


def run_in(user, image, *arguments, **how):
    return user(*IN_JOB, "muster", "run", "--report", "report.json", "--container", image,
                *arguments, **how)


@pytest.fixture
def on_some_hosts(cluster, image):
    """on_some_hosts("n1") gives the path of an image that only those hosts have."""
    links = []

    def place(*hosts):
        for host in hosts:
            links.append(cluster.hosts.root_of(host) / "dev/shm/image")
            links[-1].symlink_to(image)
        return "/dev/shm/image"
    yield place
    for link in links:
        link.unlink()


@pytest.mark.parametrize("library", ACROSS_HOSTS)
def test_ranks_wire_up_across_hosts(user, image, library):
    job = run_in(user, image, f"ring.{library}").check()
    assert (placement(job.out), job.err) == (["n1", "n1", "n2"], "")


@pytest.mark.parametrize("library", ACROSS_HOSTS)
def test_a_crash_is_named(user, image, library):
    job = run_in(user, image, f"fault.{library}", "segv", 2).wait()
    assert (job.code, report()["cause"], report()["rank"]) == (139, "app-crash", 2)
    assert "fault_segv at fault.c:" in report()["stack"][0]


def test_a_hang_is_named(user, image):
    run_in(user, image, "--hang-after", "3s", "fault.openmpi4", "hang", 1).wait()
    assert (report()["cause"], report()["rank"]) == ("hang", 1)
    assert "fault_hang" in str(report())


def test_ranks_have_the_working_directory_the_mounts_and_the_stated_variables(user, image, folder):
    odd = folder / 'a, "b": c'
    odd.mkdir()
    odd.chmod(0o777)
    Path("input").write_text("read\n")
    job = run_in(user, image, "-n", 1, "--wdir", odd, "-x", "FLAVOUR=$(mine)", "--container-mounts",
                 "input:/etc/input:ro", "sh", "-c", 'touch made; cat /etc/input; echo "$FLAVOUR"')
    assert (job.check().out, job.err) == ("read\n$(mine)\n", "")
    assert (odd / "made").exists()


def test_each_program_may_have_its_own_image_or_none(user, image):
    job = run_in(user, image, "--label", "sh", "-c", SAY_WHERE,
                 ":", "--container", "none", "sh", "-c", SAY_WHERE)
    assert job.check().lines == ["[0] inside", "[1] outside"]


def test_a_rank_sees_only_its_own_gpu_whatever_the_image_says(image, folder):
    write_program("apptainer", f'echo "$*" >>calls; exec {shutil.which("apptainer")} "$@"')
    machine = nvidia_machine(folder / "machine")
    job = Process(["muster", "run", "-n", 2, "--gpus-per-rank", 1, "--container", image,
                   "sh", "-c", "echo $CUDA_VISIBLE_DEVICES"],
                  {**machine, "PATH": f"{folder}:{os.environ['PATH']}", "APPTAINER_USERNS": 1})
    assert job.check().lines == ["0", "1"]
    assert Path("calls").read_text().count(" --nv ") == 3  # The roll call, and two ranks.


def test_a_sif_outlives_a_signal_that_its_program_handles_once(tree, folder):
    sif = build(folder / "app.sif", tree, "--mksquashfs-args", "-noD -noF")
    script = ("trap 'echo warned' USR1; trap 'ring.mpich5; exit' TERM; echo ready; "
              "while :; do :; done")
    job = Process(["muster", "run", "-n", 1, "--container", sif, "bash", "-c", script],
                  {"APPTAINER_USERNS": 1})
    job.await_output("ready").popen.send_signal(signal.SIGUSR1)
    job.await_output("warned").popen.terminate()
    assert job.check().out.count("warned") == 1 and "sum 0" in job.out


@pytest.mark.parametrize("program, said", [
    ("gcc", "gcc is not in the image"), ("./needy", "./needy needs libpmi2.so.0, which the image")])
def test_the_roll_call_looks_inside_the_image(user, image, program, said):
    Process(["gcc", ROOT / "tests/programs/pmi2_client.c", "-o", "needy", "-lpmi2"]).check()
    assert run_in(user, image, program).wait().code == 127
    assert said in report()["summary"] and report()["hosts"] == ["n1", "n2"]


def test_the_roll_call_names_a_damaged_image(user):
    Path("torn.sif").write_text("not an image\n" * 1000)
    assert run_in(user, "torn.sif", "ls").wait().code == 127
    assert "torn.sif cannot be started: " in report()["summary"]
    assert "format not recognized" in report()["summary"]


def test_the_roll_call_names_the_host_without_the_image(user, on_some_hosts):
    assert run_in(user, on_some_hosts("n1"), "ls").wait().code == 127
    assert report()["summary"] == "the image /dev/shm/image does not exist, on n2 (1 of 2 hosts)"


def test_a_spare_replaces_a_host_without_the_image(user, on_some_hosts):
    job = user("salloc", "--quiet", "-N3", "muster", "run", "--spares", 1, "--container",
               on_some_hosts("n1", "n3"), "ring.mpich5")
    assert placement(job.check().out) == ["n1", "n3"]


def test_a_farms_tasks_run_inside(user, image):
    Path("tasks").write_text(f"{SAY_WHERE}\nls /opt\n")
    assert user(*IN_JOB, "muster", "farm", "--container", image, "tasks").check().lines == [
        "app", "inside"]
    job = user(*IN_JOB, "muster", "farm", "--container", image, "-n", 2, "--range", "1-1",
               "ring.mpich5", "{}")
    assert len(placement(job.check().out)) == 2


def test_a_script_runs_inside_and_on_a_node_that_has_the_image(cluster, user, on_some_hosts):
    job = user("muster", "submit", "--container", on_some_hosts("n2"), "--wrap",
               f"{SAY_WHERE}; hostname; touch $TMPDIR/file").check().out.strip()
    assert cluster.output(job) == "inside\nn2\n"


def test_a_script_that_launches_has_its_ranks_inside(cluster, user, image):
    write_script("job.sh", f"{SAY_WHERE}\nmuster run ring.mpich5\nsrun -n1 -N1 sh -c '{SAY_WHERE}'")
    said = user("muster", "submit", "-N2", "--container", image, "job.sh").check()
    assert "uses muster run, so it runs on the host" in said.err
    output = cluster.output(said.out.strip())
    assert placement(output) == ["n1", "n2"]
    assert output.startswith("outside\n") and output.endswith("inside\n")


def test_srun_takes_the_options_of_pyxis(user, image, folder):
    job = user("srun", "--quiet", "-N2", "--mpi=pmi2", f"--container-image={image}",
               f"--container-mounts={folder}:/work:ro+rprivate", "--container-workdir=/work",
               "--no-container-mount-home", "--container-env=FLAVOUR", "--container-name=a",
               "sh", "-c", "echo $PWD $FLAVOUR; exec ring.mpich5", env={"FLAVOUR": "mine"}).check()
    assert (placement(job.out), job.lines.count("/work mine"), job.err) == (["n1", "n2"], 2, "")


def test_sbatch_reads_them_from_the_script(cluster, user, image):
    Path("job.sh").write_text(f"#!/bin/bash\n#SBATCH --container-image={image}\n"
                              f"#SBATCH --container-workdir /opt\npwd; {SAY_WHERE}\n")
    job = user("sbatch", "--parsable", "job.sh").check().out.strip()
    assert cluster.output(job) == "/opt\ninside\n"


def test_salloc_leaves_them_to_its_steps(user, image):
    job = user("salloc", "--quiet", f"--container-image={image}", "srun", "sh", "-c", SAY_WHERE)
    assert job.check().out == "inside\n"


def test_a_terminal_opens_inside(user, image):
    job = user("srun", "--quiet", "--pty", f"--container-image={image}", "sh", "-c", SAY_WHERE)
    assert job.check().out.strip() == "inside"


def test_a_cancelled_script_gets_one_sigterm(cluster, user, image):
    script = "trap 'echo told; n=1' TERM; echo ready; until [ $n ]; do :; done; ring.mpich5"
    job = user("muster", "submit", "--container", image, "--wrap", script).check().out.strip()
    cluster.await_output(job, "ready")
    user("muster", "cancel", job).check()
    assert cluster.await_output(job, "sum 0").count("told") == 1


def test_pytorchs_variables_reach_a_clean_container(user, image):
    job = run_in(user, image, "--torch", "sh", "-c", "echo $RANK $WORLD_SIZE ${MASTER_PORT:+port}",
                 env={"APPTAINER_CLEANENV": 1})
    assert job.check().lines == [f"{rank} 3 port" for rank in range(3)]


def test_ranks_that_inherit_no_variables_still_run_inside(user, image):
    job = user("salloc", "--quiet", f"--container-image={image}", "mpiexec", "-genvnone", "-n", 1,
               "sh", "-c", SAY_WHERE)
    assert job.check().out == "inside\n"
