"""What a job's keepers do for it: steps, signals and files on every node."""

import os
import re
from pathlib import Path

import pytest

from tests.compat.test_sbatch_and_srun import output_of, sbatch
from tests.harness.jobs import write_program
from tests.harness.processes import wait_until

# Ends once every task has had the signal, and so has had the time to get it twice.
COUNT_SIGNALS = """trap 'echo "$(hostname)" >>warned' USR1
echo up
until [ -e warned ] && [ "$(wc -l <warned)" -ge 4 ]; do sleep .1; done 2>/dev/null
exit 0"""


def test_steps_run_while_the_controller_is_down_and_are_recorded_later(cluster):
    job = sbatch(cluster, """
        echo up; until [ -e go ]; do sleep .1; done
        srun hostname && mpirun hostname && pbsdsh -n 1 hostname && touch ran
        until [ -e end ]; do sleep .1; done""", "-N2", "-n2")
    cluster.await_output(job, "up")
    cluster.kill("head")
    try:
        Path("go").touch()
        wait_until(Path("ran").exists)
    finally:
        cluster.revive("head")
    cluster.await_state("idle", "n3")
    wait_until(lambda: f"{job}.0|COMPLETED" in cluster.start(
        "sacct", "-Pj", job, "-o", "jobid,state").check().out)
    Path("end").touch()
    assert sorted(cluster.output(job).split()) == ["n1", "n1", "n2", "n2", "n2", "up"]


@pytest.mark.parametrize("launcher", ["srun", "mpirun", "muster run"])
@pytest.mark.parametrize("sender", ["warn", "signal"])
def test_a_signal_reaches_each_task_once_and_spares_the_script(cluster, launcher, sender):
    write_program("task", COUNT_SIGNALS)
    Path("job.sh").write_text(f"#!/bin/bash\n{launcher} ./task\necho status $?\n")
    warning = ["--time", "40s", "--warn", "all:USR1@36s"] * (sender == "warn")
    job = cluster.ask("submit", "-N", 2, "--tasks-per-node", 2, *warning, "job.sh")["id"]
    if sender == "signal":
        cluster.await_output(job, "up", 4)
        cluster.muster("signal", "--all", "USR1", job).check()
    assert cluster.output(job) == "up\n" * 4 + "status 0\n"
    assert sorted(Path("warned").read_text().split()) == ["n1", "n1", "n2", "n2"]


def test_a_task_prolog_sets_variables_and_prints(cluster):
    write_program("before", 'echo "export MINE=$SLURM_PROCID"; echo "print hi"; echo "unset OLD"')
    write_program("after", "touch after.$SLURM_PROCID")
    text = output_of(cluster, "OLD=x srun -l --task-prolog=./before --task-epilog=./after "
                     "sh -c 'echo $MINE$OLD'", "-N2")
    assert sorted(text.splitlines()) == ["0: 0", "0: hi", "1: 1", "1: hi"]
    assert len(list(Path().glob("after.?"))) == 2


def test_all_tasks_get_all_of_a_large_input(cluster):
    Path("data").write_bytes(os.urandom(5 << 20))
    text = output_of(cluster, "cksum <data; srun cksum <data; srun -i data cksum", "-N3", "-n5")
    assert text.splitlines() == text.splitlines()[:1] * 11


def test_sbcast_copies_a_large_file_to_every_node(cluster):
    Path("data").write_bytes(os.urandom(5 << 20))
    Path("data").chmod(0o750)
    text = output_of(cluster, """
        sbcast data /dev/shm/copy; sbcast job.sh /dev/shm/copy 2>errors || echo refused
        srun sh -c 'cmp data /dev/shm/copy && stat -c %a /dev/shm/copy; rm /dev/shm/copy'""", "-N3")
    assert text.split() == ["refused", "750", "750", "750"]


def test_a_job_has_the_submitters_current_group(cluster, users):
    Path("job.sh").write_text("#!/bin/sh\nid -gn; srun id -gn\n")
    job = cluster.start("setpriv", "--reuid", users[0], "--regid", users[1], "--init-groups",
                        "sbatch", "--parsable", "-N2", "job.sh").check().out.strip()
    assert cluster.output(job).split() == [users[1]] * 3


@pytest.mark.parametrize("options, sharing", [
    ("-N1 -n2 -wn2", "2 2"), ("-N2 -n3 -r1", "2 2 1"), ("-n5 -m cyclic", "2 2 1 2 2"),
    ("-n5 -m plane=2", "2 2 2 2 1"), ("-m arbitrary -w n3,n1,n3", "2 1 2"),
])
def test_intel_mpi_sees_the_true_layout_of_any_step(cluster, built, options, sharing):
    text = output_of(cluster, f"srun {options} {built('whoami', 'intel')}", "-N3",
                     "--ntasks-per-node=2", env={"I_MPI_WAIT_MODE": 1})
    found = sorted(re.findall(r"rank (\d) program -?\d sharing (\d)", text))
    assert [count for _, count in found] == sharing.split(), text


@pytest.mark.parametrize("launcher", ["srun -N2", "salloc -N2", "salloc -N2 srun", "salloc mpirun"])
@pytest.mark.parametrize("inherited", ["", "/no/such/folder"])
def test_an_interactive_job_has_a_tmpdir_of_its_own(cluster, launcher, inherited):
    ran = cluster.start(*launcher.split(), "sh", "-c", 'cd "$TMPDIR" && pwd',
                        env={"TMPDIR": inherited}).check()
    (path,) = set(ran.lines)
    assert path.startswith("/tmp/") and not Path(path).exists()


def test_a_step_has_the_variables_of_its_own_components(cluster):
    write_program("say", 'echo "$SLURM_JOB_NODELIST $SLURM_JOB_NUM_NODES $SLURM_CPUS_PER_TASK"')
    text = output_of(cluster, "srun --het-group=1 ./say; srun -l ./say : ./say | sort",
                     "-wn1", "-n1", "-c4", ":", "-wn[2-3]", "-n2")
    assert text.splitlines() == ["n[2-3] 2 "] * 2 + [
        "0: n[1-3] 3 4", "1: n[1-3] 3 ", "2: n[1-3] 3 "]


def test_a_program_that_names_no_host_fills_the_job(cluster):
    text = output_of(cluster, "mpirun -l -n 1 hostname : -n 2 -host n2 hostname | sort",
                     "-wn[1-2]", "--ntasks-per-node=2")
    assert re.findall(r"n\d", text) == ["n1", "n2", "n2"]


def test_a_cancelled_step_says_so(cluster):
    job = sbatch(cluster, "srun sh -c 'echo up; exec sleep 900'; echo status $?", "-N2")
    cluster.await_output(job, "up", 2)
    cluster.start("scancel", f"{job}.0").check()
    text = cluster.output(job)
    assert "[cancelled]" in text and "status 137" in text
