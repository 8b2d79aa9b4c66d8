"""Daemons, links, nodes and disks that fail."""

import os
import signal

import pytest

from tests.harness.cluster import Shared
from tests.harness.jobs import GATED
from tests.harness.processes import state_of, wait_until

WHERE = f"echo $(hostname) $$; {GATED}"


def test_a_parallel_job_runs_on_while_every_daemon_is_dead(make_cluster, folder):
    cluster = make_cluster(2)
    job = cluster.submit(f"muster run sh -c '{GATED}' && touch ended; exit 9", "-N", 2)
    cluster.await_output(job, "began", 2)
    waiter = cluster.start("muster", "wait", job)
    for host in ("head", "n1", "n2"):
        cluster.kill(host)
    assert cluster.muster("jobs", env={"MUSTER_PATIENCE": "0"}).code == 75
    (folder / "go").touch()
    wait_until((folder / "ended").exists)
    for host in ("head", "n1", "n2"):
        cluster.revive(host)
    cluster.muster("wait", job)
    assert (cluster.job(job)["exit_code"], cluster.job(job)["restarts"]) == (9, 0)
    assert waiter.wait().code == 9


def test_a_crashed_node_gives_its_jobs_back_when_it_returns(make_cluster, folder):
    cluster = make_cluster(1, requeue_after='"never"', lost_after='"2s"')
    again = cluster.submit(WHERE, "-n", 2)
    once = cluster.submit(WHERE, "-n", 2, "--no-requeue")
    later = cluster.submit("true", "-n", 4)
    for job in (again, once):
        cluster.await_output(job, "began")
    cluster.hosts.crash("n1")
    wait_until(lambda: "stopped answering" in cluster.muster("why", again).out)
    assert cluster.job(again)["reason"] == "waiting to hear from n1"
    cluster.revive("n1")
    cluster.await_output(again, "began", 2)
    assert cluster.job(later)["state"] == "pending"
    assert cluster.muster("wait", once).code == 75
    assert cluster.ask("why", once)["cause"] == "node-failure"
    (folder / "go").touch()
    assert cluster.finish(again)["restarts"] == 1


def test_a_nodes_downtime_is_not_counted_as_its_jobs_time(make_cluster):
    cluster = make_cluster(1, requeue_after='"never"', lost_after='"3s"')
    job = cluster.submit(WHERE, "--no-requeue")
    cluster.await_output(job, "began")
    cluster.hosts.crash("n1")
    until_crash_s = cluster.job(job)["elapsed_s"]
    wait_until(lambda: "stopped answering" in cluster.muster("why", job).out)
    cluster.revive("n1")
    assert cluster.finish(job)["elapsed_s"] <= until_crash_s


def test_a_reboot_that_loses_the_nodes_records_requeues_its_jobs(make_cluster, folder):
    cluster = make_cluster(1, cgroups="false", requeue_after='"never"')
    job = cluster.submit(GATED)
    cluster.await_output(job, "began")
    cluster.hosts.crash("n1")
    for record in cluster.folder.glob("state/n1/runs/*.run*"):
        record.unlink()
    (folder / "boot_id").write_text("another\n")
    cluster.start("mount", "--bind", "boot_id", "/proc/sys/kernel/random/boot_id", on="n1").check()
    cluster.revive("n1")
    cluster.await_output(job, "began", 2)
    assert "n1 rebooted" in cluster.muster("why", job).out


def test_after_the_grace_time_a_stale_attempt_is_killed_and_ignored(make_cluster, folder):
    cluster = make_cluster(2, lost_after='"3s"', requeue_after='"1s"')
    job = cluster.submit(WHERE)
    node, stale = cluster.await_output(job, "began").split()[:2]
    cluster.hosts.cut(node)
    cluster.await_output(job, "began", 2)
    assert cluster.nodes()[node]["state"] == "down" and state_of(int(stale))  # It is frozen.
    cluster.hosts.mend(node)
    cluster.await_state("idle", node)
    assert not state_of(int(stale))
    assert cluster.job(job)["state"] == "running"
    (folder / "go").touch()
    assert cluster.finish(job)["state"] == "completed"


def test_an_administrator_can_vouch_that_a_node_is_off(make_cluster, folder):
    cluster = make_cluster(3, requeue_after='"never"', lost_after='"2s"')
    job = cluster.submit(f"muster run sh -c '{GATED}'", "-N", 2)
    cluster.await_output(job, "began", 2)
    assert "still connected" in cluster.muster("drain", "--off", "n2").err
    cluster.hosts.crash("n2")
    cluster.await_state("down", "n2")
    cluster.muster("drain", "--off", "n2").check()
    cluster.await_output(job, "began", 4)
    (folder / "go").touch()
    record = cluster.finish(job)
    assert (record["state"], record["nodes"]) == ("completed", ["n1", "n3"])
    assert cluster.nodes()["n2"]["state"] == "off"


@pytest.mark.parametrize("cgroups, how", [
    ("true", signal.SIGKILL), ("false", signal.SIGKILL), ("true", signal.SIGTERM)])
def test_a_job_whose_keeper_dies_is_cleaned_up_before_it_runs_again(make_cluster, cgroups, how):
    cluster = make_cluster(1, cgroups=cgroups)
    job = cluster.submit(f"setsid sleep 1000 & echo $! $PPID; {GATED}")
    stray, keeper = map(int, cluster.await_output(job, "began").split()[:2])
    os.kill(keeper, how)
    cluster.await_output(job, "began", 2)
    assert not state_of(stray)


def test_with_its_disk_full_it_refuses_new_jobs_and_keeps_the_old(make_hosts, folder):
    hosts = make_hosts(1)
    cluster = Shared(hosts, folder)
    disk = cluster.folder / "state/head"
    disk.mkdir(parents=True)
    cluster.start("mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk).check()
    with cluster:
        running = cluster.submit(GATED, "--exclusive")
        waiting = cluster.submit("true", "--array", "1-50")
        cluster.await_output(running, "began")
        assert cluster.start("cp", "/dev/zero", disk / "filler").wait().code != 0
        refused = cluster.muster("submit", "--wrap", "true")
        assert refused.code == 1 and "disk is full" in refused.err
        assert "disk is full" in cluster.events("controller")[0]
        (folder / "go").touch()
        cluster.muster("wait", running, waiting).check()

        # Now its reserve is taken from it as well.
        cluster.start("cp", "/dev/zero", disk / "more").wait()
        cluster.kill("head")
        cluster.revive("head")
        assert len(cluster.ask("jobs", "--all")) == 51
        assert cluster.muster("submit", "--wrap", "true").code == 1
        cluster.start("rm", disk / "filler", disk / "more").check()
        cluster.output(cluster.submit("true"))
