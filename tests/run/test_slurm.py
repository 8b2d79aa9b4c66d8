"""As an unprivileged user, inside jobs of a real Slurm."""

import re
from pathlib import Path

import pytest

from tests.harness.hosts import QUICK_SCHEDULING, Hosts, Slurm
from tests.harness.jobs import NOBODY, placement, report, write_program
from tests.harness.processes import wait_until
from tests.harness.training import MEET, met
from tests.run.launching import SAY_PLACE, culprit
from tests.run.test_spawn import OVER_OFI, SPAWNING, TASKS

RUN = "muster run --report report.json"
HOLD = "touch allocated; until [ -e go ]; do sleep .1; done"


@pytest.fixture
def slurm(make_slurm):
    cluster = make_slurm(8)
    yield cluster
    cluster.hosts.mend(*cluster.hosts.names)
    cluster.ask("scancel", "--partition=main")


class Job:
    def __init__(self, slurm, options, script, env=None):
        self.slurm = slurm
        Path("job.sh").write_text(f"#!/bin/bash\n#SBATCH {options}\n{script}\necho status $?\n")
        self.id = slurm.hosts.start(*NOBODY, "sbatch", "--parsable", "--open-mode=append", "-o",
                                    "log", "job.sh", env=env).check().out.strip()

    @property
    def log(self):
        return Path("log").read_text() if Path("log").exists() else ""

    def wait(self, limit_s=180):
        """Gives the status of the script's last command."""
        return int(wait_until(lambda: re.search(r"^status (\d+)", self.log, re.M), limit_s)[1])

    def cut_once_allocated(self, host):
        wait_until(Path("allocated").exists)
        self.slurm.hosts.cut(host)
        Path("go").touch()


@pytest.mark.parametrize("library", ["mpich4", "openmpi4", "intel"])
def test_ranks_fill_the_allocation(slurm, built, library):
    job = Job(slurm, "--no-kill -w n[1-3] --ntasks-per-node=2", f"{RUN} {built('ring', library)}")
    assert job.wait() == 0, job.log
    assert placement(job.log) == ["n1", "n1", "n2", "n2", "n3", "n3"]
    assert "warning" not in job.log


@pytest.mark.parametrize("job_options, options, warns", [
    ("", "--spares 1", True), ("", "", False), ("--no-kill", "--spares 1", False)])
def test_warns_of_a_job_without_no_kill_if_it_has_spares(slurm, job_options, options, warns):
    job = slurm.hosts.start(*NOBODY, "salloc", "-N3", *job_options.split(), "sh", "-c",
                            f"{RUN} {options} true").check()
    assert ("add '#SBATCH --no-kill'" in job.err) == warns


def test_does_not_warn_of_no_kill_where_slurm_hides_the_command_line(slurm):
    job = Job(slurm, "-N3", f"{RUN} --spares 1 true")
    assert job.wait() == 0
    assert "--no-kill" not in job.log


@pytest.mark.parametrize("library", SPAWNING)
def test_spawn(slurm, built, library):
    farm = built("spawn_farm", library)
    job = Job(slurm, "-w n[1-3] -n6", f"{RUN} -n 1 {farm} {TASKS} n1 n2 n3", env=OVER_OFI)
    assert job.wait(180 + 5 * TASKS) == 0, job.log
    assert f"task {TASKS} on n{(TASKS - 1) % 3 + 1}" in job.log


def test_stacks_of_a_job_from_the_login_host(slurm, built, folder):
    job = Job(slurm, "-w n[1-2] -n 3", f"muster run {built('laggard')} stuck 2")
    wait_until(lambda: "under way" in job.log)

    def stacks():
        return slurm.hosts.start(*NOBODY, "muster", "stacks", job.id,
                                 env={"MUSTER_CONFIG": "", "XDG_STATE_HOME": folder}).check().out
    wait_until(lambda: re.match(r"rank 2 on n2  <-- the odd one out\n.*take_lock", stacks(), re.S))


def test_a_cancelled_job_says_so_and_leaves_nothing(slurm, built):
    job = Job(slurm, "-w n[1-3] -n6", f"{RUN} {built('fault', 'openmpi4')} hang 0")
    wait_until(lambda: job.log.count(" pid ") == 6)
    slurm.ask("scancel", job.id)
    wait_until(lambda: "[cancelled]" in job.log)
    wait_until(lambda: all(left.endswith("slurmd") for left in slurm.hosts.leftovers("n1", "n3")))


def test_a_job_that_runs_out_of_time_says_so(slurm):
    job = Job(slurm, "-N2 --time=10", f"{RUN} sh -c 'echo up; exec sleep 1000'")
    wait_until(lambda: job.log.count("up\n") == 2)
    slurm.ask("scontrol", "update", f"JobId={job.id}", "EndTime=now+1")
    wait_until(lambda: "muster: Slurm job" in job.log.rpartition("up\n")[2])
    assert culprit()[0] == "time-limit", job.log


def test_a_cut_off_node_is_replaced(slurm):
    job = Job(slurm, "--no-kill -N8", f"{HOLD}; {RUN} --spares 1 sh -c '{SAY_PLACE}'")
    job.cut_once_allocated("n4")
    assert job.wait() == 0, job.log
    assert placement(job.log) == ["n1", "n2", "n3", "n5", "n6", "n7", "n8"]
    assert report()["replaced_hosts"] == ["n4"]


def test_a_launch_that_cannot_succeed_is_requeued_without_the_bad_node(slurm):
    # Slurm sees nothing wrong with a node whose /dev/shm is full.
    slurm.hosts.start("sh", "-c", "mount -o remount,size=4k /dev/shm && echo >/dev/shm/full",
                      on="n2").check()
    job = Job(slurm, "--no-kill --requeue -N2 -x n[4-8]", f"{RUN} --requeue 1 sh -c '{SAY_PLACE}'")
    wait_until(lambda: job.slurm.ask("squeue", "-hj", job.id, "-o", "%T %x") == "PENDING n[2,4-8]")
    assert f"requeueing Slurm job {job.id} without n2" in job.log
    # Slurm would wait two minutes, and refuses to launch a job in the second in which it ended.
    slurm.ask("scontrol", "update", f"JobId={job.id}", "StartTime=now+1")
    wait_until(lambda: "status 0" in job.log, 300)
    assert placement(job.log) == ["n1", "n3"]


@pytest.fixture(scope="module")
def gpu_slurm(as_root):
    with Hosts(3) as hosts:
        hosts.env["GPUS"] = 4
        # Otherwise a heterogeneous job waits half a minute.
        with Slurm(hosts, f"{QUICK_SCHEDULING},bf_interval=1") as slurm:
            yield slurm


@pytest.mark.parametrize("options, command, expected", [
    ("--ntasks-per-node=2 --gpus-per-task=1", "run", "n1 0,1; n1 0,1; n2 0,1; n2 0,1"),
    ("--ntasks-per-node=1 --gpus=8", "run", "n1 0,1,2,3; n2 0,1,2,3"),
    ("--ntasks-per-node=2 --gres=gpu:2", "run --gpus-per-rank 1", "n1 0; n1 1; n2 0; n2 1"),
    ("--ntasks-per-node=2 --gres=gpu:2", "farm --gpus 1 --range 1-4", "n1 0; n1 1; n2 0; n2 1"),
])
def test_each_node_has_the_jobs_gpus(gpu_slurm, folder, options, command, expected):
    write_program("say", 'echo "gpus $(hostname) $CUDA_VISIBLE_DEVICES"; echo >>met\n'
                  f'until [ "$(wc -l <met)" = {expected.count("n")} ]; do sleep .1; done')
    job = Job(gpu_slurm, f"-N2 -w n[1-2] {options}", f"muster {command} ./say")
    assert job.wait() == 0, job.log
    assert "; ".join(sorted(re.findall(r"gpus (.*)", job.log))) == expected


def test_a_heterogeneous_job_uses_all_its_components(gpu_slurm, folder):
    job = Job(gpu_slurm, "-w n1 -n1\n#SBATCH hetjob\n#SBATCH -w n[2-3] --ntasks-per-node=2",
              f"{RUN} sh -c '{SAY_PLACE}'")
    assert job.wait() == 0, job.log
    assert placement(job.log) == ["n1", "n2", "n2", "n3", "n3"]


@pytest.mark.parametrize("options, each", [("-c 8 --gres=gpu:3", 3), ("--ntasks-per-node=2", 2)])
def test_torch_has_a_rank_for_each_gpu_or_else_for_each_task(gpu_slurm, options, each):
    Path("meet.py").write_text(Path(MEET[1]).read_text())
    job = Job(gpu_slurm, f"-N2 {options}", f"muster run --torch {MEET[0]} meet.py")
    assert job.wait() == 0, job.log
    assert [rank["LOCAL_RANK"] for rank in met(job.log)] == [*map(str, range(each))] * 2
