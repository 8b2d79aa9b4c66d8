"""Real file systems that fill, hang and are missing."""

import hashlib
import os
import signal
import sys
import time
from pathlib import Path

import pytest

from tests.harness.cgroups import is_frozen
from tests.harness.jobs import GATED
from tests.harness.processes import state_of, wait_until

pytestmark = pytest.mark.waits

# Writes 48 MiB at 12 MiB a second. Any write that fails is the end of it.
WRITER = """import sys, time
with open(sys.argv[1], "wb", buffering=0) as file:
    for block in range(96):
        assert file.write(bytes([block]) * (1 << 19)) == 1 << 19
        time.sleep(1 / 24)
"""


def fill(path, mebibytes):
    with open(path, "wb") as file:
        os.posix_fallocate(file.fileno(), 0, mebibytes << 20)


@pytest.fixture
def shared_disk(cluster, disk):
    with cluster.also(f"[[mount]]\npath = '{disk}'\ntype = 'tmpfs'\nwarn_below = '60%'\n"
                      "hold_below = '36M'\nfreeze_below = '24M'\n", gather='"1s"'):
        for host in cluster.names:
            cluster.await_check(host, f"space {disk}", "ok")
        yield disk
        for path in disk.iterdir():
            path.unlink()


def test_jobs_are_frozen_before_a_write_fails_and_finish_whole(cluster, shared_disk, folder):
    (folder / "writer.py").write_text(WRITER)
    fill(shared_disk / "ballast", 45)  # So the two cannot fit, and fill it at the documented rate.
    jobs = [cluster.submit(f"{GATED}; {sys.executable} writer.py {shared_disk}/{host}",
                           "--on", host, "--name", "writer") for host in cluster.names]
    for job in jobs:
        cluster.await_output(job, "began")
    (folder / "go").touch()
    for job in jobs:
        assert "is nearly full" in cluster.await_job(job, "suspended")["reason"]
    waiting = cluster.submit("true")
    alert = cluster.await_alert("writing fastest: job")
    assert "is full in " in alert["text"] and "(writer, " in alert["text"]
    assert cluster.await_alert("jobs are frozen")["nodes"][:2] == ["n1", "n2"]
    assert cluster.job(waiting)["state"] == "pending"
    assert not [event for event in cluster.events() if event["text"].startswith("drained")]

    cluster.start("mount", "-o", "remount,size=256m", shared_disk).check()
    try:
        cluster.muster("wait", *jobs, waiting).check()
        whole = hashlib.sha1(b"".join(bytes([block]) * (1 << 19) for block in range(96))).digest()
        for host in cluster.names:
            assert hashlib.sha1((shared_disk / host).read_bytes()).digest() == whole
    finally:
        (shared_disk / "ballast").unlink()
        cluster.start("mount", "-o", "remount,size=128m", shared_disk).check()


def test_freezing_needs_no_controller_and_the_time_is_given_back(cluster, shared_disk):
    job = cluster.submit("echo began $$; exec sleep 1000", "--time", "4s")
    pid = int(cluster.await_output(job, "began").split()[1])
    began = time.monotonic()
    cluster.kill("head")
    try:
        fill(shared_disk / "ballast", 120)
        wait_until(lambda: is_frozen(pid))
    finally:
        cluster.revive("head")
    cluster.await_job(job, "suspended")
    wait_until(lambda: time.monotonic() - began > 4.5)  # Its limit has passed, by the wall clock.
    assert state_of(pid) and cluster.job(job)["state"] == "suspended"
    (shared_disk / "ballast").unlink()
    assert cluster.finish(job)["cause"] == "time-limit"


def test_a_parallel_job_is_frozen_for_want_of_inodes_and_can_be_cancelled(cluster, shared_disk):
    job = cluster.submit(f"muster run sh -c 'echo $$; {GATED}'", "-N", 2)
    pids = [int(word) for word in cluster.await_output(job, "began", 2).split() if word.isdigit()]
    for i in range(900):
        (shared_disk / str(i)).touch()
    cluster.await_job(job, "suspended")
    assert "inodes free" in cluster.check("n1", f"space {shared_disk}")["message"]
    cluster.muster("cancel", job).check()
    assert cluster.finish(job)["state"] == "cancelled"
    assert not any(map(state_of, pids))
    # Had the other node stayed frozen, the launcher would have been killed before it could tidy up.
    assert not [each for each in cluster.hosts.leftovers("n1") if "muster." in each]


@pytest.fixture
def server(cluster, folder):
    """Of the mount "nfs" on n1, which hangs while this process is stopped."""
    (folder / "nfs").mkdir()
    started = cluster.start(sys.executable, Path(__file__).with_name("hanging_mount.py"),
                            folder / "nfs", on="n1").await_output("mounted")
    try:
        with cluster.also(f"[[mount]]\npath = '{folder}/nfs'\nhosts = 'n1'\n", mount_limit='"1s"'):
            cluster.await_check("n1", f"space {folder}/nfs", "ok")
            yield started.popen
    finally:
        started.popen.kill()
        cluster.start("umount", "--lazy", "--no-canonicalize", folder / "nfs", on="n1").check()


def test_a_mount_that_hangs_holds_its_node_until_the_server_is_back(cluster, server, folder):
    running = cluster.submit(GATED, "--on", "n1")
    cluster.await_output(running, "began")
    server.send_signal(signal.SIGSTOP)
    cluster.await_alert("/nfs did not answer in 1s")
    waiting = cluster.submit("true", "--on", "n1")
    # The agent is not stalled: it sees this job to its end.
    (folder / "go").touch()
    cluster.output(running)
    assert cluster.job(waiting)["state"] == "pending"
    server.send_signal(signal.SIGCONT)
    cluster.output(waiting)


def test_a_job_that_reaches_its_limit_before_the_hang_is_noticed_gets_its_time_back(
        cluster, server, folder):
    with cluster.also(mount_limit='"4s"'):
        job = cluster.submit(f"{GATED}; stat -f nfs >/dev/null", "--on", "n1", "--time", "3s")
        cluster.await_output(job, "began")
        server.send_signal(signal.SIGSTOP)
        (folder / "go").touch()
        wait_until(lambda: "stalled, as n1 gets no answer from" in cluster.history(job))
        server.send_signal(signal.SIGCONT)
        cluster.output(job)


def test_a_mount_that_hangs_keeps_no_job_frozen_for_another(cluster, shared_disk, server, folder):
    job = cluster.submit(GATED, "--on", "n1")
    cluster.await_output(job, "began")
    fill(shared_disk / "ballast", 120)
    cluster.await_job(job, "suspended")
    with cluster.also(off='["mount-hang", "space /", "space /tmp", "space /var", "settings"]'):
        server.send_signal(signal.SIGSTOP)
        cluster.await_check("n1", f"space {folder}/nfs", "pending")
        assert cluster.check("n1", f"mount-hang {folder}/nfs")["status"] == "absent"
        (shared_disk / "ballast").unlink()
        (folder / "go").touch()
        cluster.output(job)


def test_a_node_is_admitted_only_once_its_missing_mount_has_been_made(cluster, folder):
    home, export = folder / "home", folder / "export"
    home.mkdir()
    (folder / "fstab").write_text(f"{export} {home} none bind 0 0\n")
    cluster.start("mount", "--bind", folder / "fstab", "/etc/fstab", on="n1").check()
    try:
        with cluster.also(f"[[mount]]\npath = '{home}'\nhosts = 'n1'\nshared = false\n"
                          "warn_below = 'never'\nhold_below = 'never'\n"):
            cluster.kill("n1")
            job = cluster.submit(f"cat {home}/file", "--on", "n1")
            cluster.revive("n1")
            cluster.await_alert(f"{home} is not mounted")
            assert cluster.job(job)["state"] == "pending"
            (folder / "draft").mkdir()
            (folder / "draft/file").write_text("from the server\n")
            (folder / "draft").rename(export)
            assert cluster.output(job) == "from the server\n"
            cluster.await_event("which was missing")
    finally:
        cluster.start("umount", "--lazy", "/etc/fstab", home, on="n1").wait()


def test_a_job_has_a_tmp_and_a_shm_of_its_own_until_it_ends(cluster, users, folder):
    # So that nothing here touches this machine's /tmp. Each host has its own /dev/shm already.
    cluster.start("mount", "-t", "tmpfs", "tmpfs", "/tmp", on="n1").check()
    root = cluster.hosts.root_of("n1")
    segments = os.listdir(root / "dev/shm")
    try:
        with cluster.also(private_tmp="true"):
            (root / "tmp/another").touch()
            job = cluster.submit("mkdir -p /tmp/$(printf 'deep/%.0s' $(seq 1500)); "
                                 f"echo 7 >/dev/shm/mine; ln -s {folder}/kept /tmp/link; {GATED}",
                                 "--on", "n1", user=users[0])
            (folder / "kept").touch()
            cluster.await_output(job, "began")
            step = cluster.muster("exec", "-j", job, "n1", "sh", "-c", "ls /tmp; cat /dev/shm/mine",
                                  user=users[0]).check()
            assert step.out.split() == ["deep", "link", "7"]
            assert cluster.muster("exec", "-j", job, "n1", "printenv", "TMPDIR",
                                  user=users[0]).out == "/tmp\n"
            assert cluster.output(cluster.submit("ls -A /dev/shm", "--on", "n1")) == ""
            (folder / "go").touch()
            cluster.output(job)
        assert (os.listdir(root / "tmp"), os.listdir(root / "dev/shm")) == (["another"], segments)
        assert (folder / "kept").exists()
    finally:
        cluster.start("umount", "--lazy", "/tmp", on="n1").check()
