"""Why a running job is slow or stuck. bench/slow_jobs.py counts how often the answer is right.

Other tests run beside these, and a probe then rightly says that they take the job's CPUs. So a test
of anything finer asks again for as long as that is the answer.
"""

import os
import pty
import signal
import sys
from pathlib import Path

import pytest

from tests.harness.cluster import running_cluster
from tests.harness.jobs import GATED
from tests.harness.processes import ROOT, wait_until


@pytest.fixture(scope="module")
def two_nodes(as_root, public_folder, bin_folder):
    with running_cluster(public_folder, 2, lambda new: new.configure(kill_after='"5s"')) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_nodes, folder):
    yield two_nodes
    two_nodes.cancel_all()


def start(cluster, command, *options, **how):
    job = cluster.submit(command, *options, **how)
    cluster.await_output(job, "under way")
    return job


def why(cluster, job, **how):
    def undisturbed():
        found = cluster.ask("why", job, **how)
        return None if "outside the job" in found["summary"] else found
    return wait_until(undisturbed, 600)


@pytest.mark.parametrize("library", ["mpich4", "openmpi4"])
def test_a_stuck_rank_is_named_with_its_line(cluster, built, users, library):
    job = start(cluster, f"srun {built('laggard', library)} stuck 2", "-N", 2, "-n", 3,
                user=users[0])
    found = why(cluster, job, user=users[0])
    assert (found["bottleneck"], found["rank"], found["host"]) == ("stuck", 2, "n2")
    assert "for rank 2 on n2, which is idle in take_lock_twice at laggard.c" in found["summary"]
    assert "ranks 0-1 are in MPI_Allreduce" in str(found["evidence"])

    odd, rest = cluster.ask("stacks", job, user=users[0])
    assert odd["odd_one_out"] and odd["ranks"] == [{"world": 0, "rank": 2, "host": "n2"}]
    assert "take_lock_twice" in str(odd["stack"]) and len(rest["ranks"]) == 2
    assert cluster.job(job)["state"] == "running"


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="needs x86-64")
def test_a_stuck_rank_of_python_is_named_with_its_line(cluster, users):
    Path("job.py").write_text("""import threading
from mpi4py import MPI
MPI.COMM_WORLD.Barrier()
if MPI.COMM_WORLD.rank == 1:
    print("under way", flush=True) or threading.Event().wait()
MPI.COMM_WORLD.Barrier()
""")
    job = start(cluster, f"srun {sys.executable} job.py", "-n", 2, user=users[0])
    found = why(cluster, job, user=users[0])
    assert "for rank 1 on n1, which is idle in <module> at job.py:5" in found["summary"]
    assert "MPI_Barrier, called from <module> at job.py:6" in str(found["evidence"])
    assert "wait at threading.py:" in cluster.muster("stacks", job).check().out


def test_a_deadlock_under_the_librarys_own_launcher(cluster, built):
    job = start(cluster, f"mpiexec.mpich {built('laggard')} deadlock 1", "-N", 2, "-n", 3)
    found = why(cluster, job)
    assert (found["bottleneck"], found["rank"]) == ("stuck", 1)
    assert "MPI_Recv" in found["summary"]


def test_ranks_that_keep_calling_mpi_are_not_stuck(cluster, built):
    job = start(cluster, f"srun {built('laggard')} chatter", "-n", 2)
    assert why(cluster, job)["bottleneck"] in ("communication", "shared-core")


@pytest.mark.parametrize("call, place", [("epoll", "epoll_wait"), ("pipe", "write_to_nobody")])
def test_looking_does_not_cut_a_system_call_short(cluster, built, call, place):
    job = start(cluster, f"srun {built('sleeper')} {call}")
    assert place in str(why(cluster, job)["stack"])
    assert place in cluster.muster("stacks", job).check().out
    assert cluster.job(job)["state"] == "running"
    assert "returned" not in cluster.muster("logs", job).out


def test_a_trickle_over_a_socket_is_work(cluster):
    Path("trickle.py").write_text("""import socket, time
server = socket.create_server(("127.0.0.1", 0))
near = socket.create_connection(server.getsockname())
far = server.accept()[0]
print("under way", flush=True)
while near.send(bytes(30000)) and far.recv(100000):
    time.sleep(0.1)
""")
    assert why(cluster, start(cluster, f"{sys.executable} trickle.py"))["bottleneck"] == "idle-cpus"


def test_ranks_on_one_core_are_named(cluster, built):
    job = start(cluster, f"srun taskset -c 0 {built('laggard')} balanced", "-n", 2)
    found = why(cluster, job)
    assert (found["bottleneck"], found["ranks"]) == ("shared-core", [0, 1])
    assert "share CPU 0" in found["summary"] and "taskset" in found["advice"]


def test_idle_nodes_are_named(cluster, built):
    job = start(cluster, f"{built('laggard')} balanced", "-N", 2, "-n", 4)
    found = why(cluster, job)
    assert found["bottleneck"] == "idle-cpus" and "runs nothing on n2" in found["summary"]


def test_a_rank_that_waits_for_a_mount_that_hangs(cluster, built, folder):
    (folder / "nfs").mkdir()
    server = cluster.start(sys.executable, ROOT / "tests/health/hanging_mount.py", folder / "nfs",
                           on="n2").await_output("mounted")
    try:
        server.popen.send_signal(signal.SIGSTOP)
        job = start(cluster, f"srun {built('laggard')} io 1 nfs/out", "-N", 2, "-n", 2)
        found = why(cluster, job)
        assert (found["bottleneck"], found["rank"], found["host"]) == ("filesystem", 1, "n2")
        assert "may have hung" in found["advice"] and "laggard.c" in str(found["stack"])
    finally:
        server.popen.kill()
        cluster.start("umount", "--lazy", "--no-canonicalize", folder / "nfs", on="n2").check()


def test_a_node_whose_cpus_are_capped(cluster, built):
    cpus = cluster.folder / "no-machine/sys/devices/system/cpu"
    files = {cpus / f"cpu{cpu}/cpufreq" / name: khz for cpu in os.sched_getaffinity(0)
             for name, khz in (("scaling_max_freq", 800000), ("cpuinfo_max_freq", 3000000))}
    for path, khz in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"{khz}\n")
    try:
        found = why(cluster, start(cluster, f"srun {built('laggard')} balanced"))
    finally:
        for path in files:
            path.unlink()
    assert found["bottleneck"] == "slow-node" and "capped at 0.8 GHz, of 3.0 GHz" in str(found)


def test_a_node_that_does_not_answer_is_named(make_cluster, built):
    cluster = make_cluster(2)
    job = start(cluster, f"srun {built('laggard')} stuck 1", "-N", 2, "-n", 2)
    with cluster.hosts.dropping(["n1"], ["n2"]):
        found = why(cluster, job)
    assert found["bottleneck"] == "unknown" and "n2 did not answer" in found["summary"]


@pytest.mark.waits
def test_a_time_limit_says_where_a_job_hung_and_advises_no_more_time(cluster, built):
    limit = ["--time", "20s"]
    hung = cluster.submit(f"srun {built('laggard')} stuck 1", "-N", 2, "-n", 2, *limit)
    idle = cluster.submit("echo 'ERROR: no such device'; exec sleep 1000", *limit)
    busy = cluster.submit("while :; do head -c 1M /dev/zero | cksum; sleep .2; done", *limit)
    paused = cluster.submit("sleep 15; while :; do :; done", *limit)

    assert "having hung: the other ranks wait for rank 1 on n2" in cluster.finish(hung)["reason"]
    found = cluster.ask("why", hung)
    assert (found["cause"], found["rank"]) == ("time-limit", 1)
    assert "take_lock_twice" in str(found["stack"])
    printed = cluster.muster("logs", hung).out
    assert "take_lock_twice" in printed and "ask for more" not in printed + found["advice"]

    reason = cluster.finish(idle)["reason"]
    assert "having hung" in reason and "sleep" in reason and "ERROR: no such device" in reason
    assert "ask for more" not in cluster.ask("why", idle)["advice"]

    for job in (busy, paused):
        assert "hung" not in cluster.finish(job)["reason"]
        assert "ask for more --time" in cluster.ask("why", job)["advice"]


def test_a_shell_joins_a_running_job_and_leaves_it_running(cluster, users):
    job = cluster.submit(GATED, "-N", 2, user=users[0])
    cluster.await_output(job, "began")
    keyboard, terminal = pty.openpty()
    shell = cluster.start("muster", "shell", "--job", job, "--node", "n2", "sh", user=users[0],
                          stdin=terminal)
    os.write(keyboard, b"echo in $MUSTER_JOB_ID on $(hostname) "
                       b"$(grep -c muster-job /proc/$$/cgroup) >seen; exit 7\n")
    assert shell.wait().code == 7, shell
    *where, groups = Path("seen").read_text().split()
    assert where == ["in", str(job), "on", "n2"] and int(groups) > 0
    assert cluster.job(job)["state"] == "running"

    for arguments, user, complaint in [
            (["--job", job], users[1], "another user's"),
            (["--job", job, "--node", "n9"], users[0], "not one of the nodes"),
            (["--job", job, "--gpus", 1], users[0], "leave out"),
            (["--node", "n1"], users[0], "goes with --job")]:
        refused = cluster.muster("shell", *arguments, user=user)
        assert refused.code != 0 and complaint in refused.err
