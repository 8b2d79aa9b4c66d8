"""Controllers and nodes that are cut off, wholly or in part."""

import os
import signal
import time

import pytest

from tests.harness.marks import attempts_of, install_mark, let_finish, overlap_s
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

SHORT = {"lost_after": '"2s"', "requeue_after": '"2s"'}
GIVEN_UP_AFTER_S = 4


@pytest.fixture(autouse=True)
def mark(folder):
    install_mark()


def begin(cluster, unit, *options, then=""):
    job = cluster.submit(f"./mark {unit}{then}", *options)
    return job, wait_until(lambda: attempts_of(unit))[0].host


def outlast_the_timers(unit):
    """Waits until the unit has marked for twice as long as it takes to give a node up."""
    until = time.time() + 2 * GIVEN_UP_AFTER_S
    wait_until(lambda: attempts_of(unit)[0].last > until, 30)


def finish(cluster, job, unit):
    let_finish(unit)
    record = cluster.finish(job)
    assert overlap_s(unit) == 0
    return record["state"], record["restarts"], len(attempts_of(unit))


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_controller_that_is_cut_off_costs_the_jobs_nothing(make_cluster, count):
    cluster = make_cluster(count, **SHORT)
    jobs = {"long": begin(cluster, "long")[0], "short": begin(cluster, "short")[0],
            "once": begin(cluster, "once", "--no-requeue")[0]}
    failing = begin(cluster, "failing", "-N", count, then="; exit 3")[0]
    with cluster.hosts.parted(["head"]):
        let_finish("short")
        let_finish("failing")
        outlast_the_timers("long")
    for unit, job in jobs.items():
        assert finish(cluster, job, unit) == ("completed", 0, 1)
    assert finish(cluster, failing, "failing") == ("failed", 0, 1)
    assert "frozen" not in cluster.history(jobs["long"])


@pytest.mark.parametrize("cgroups, lost", [
    ("true", "both ways"), ("false", "both ways"), ("true", "outgoing"), ("true", "incoming")])
def test_a_node_that_is_cut_off_stops_before_its_job_runs_elsewhere(make_cluster, cgroups, lost):
    cluster = make_cluster(3, cgroups=cgroups, **SHORT)
    job, node = begin(cluster, "job")
    rest = [host for host in ["head", *cluster.names] if host != node]
    with {"both ways": cluster.hosts.parted([node]),
          "outgoing": cluster.hosts.dropping([node], rest),
          "incoming": cluster.hosts.dropping(rest, [node])}[lost]:
        wait_until(lambda: len(attempts_of("job")) == 2)
    cluster.await_state("idle", node)
    assert finish(cluster, job, "job") == ("completed", 1, 2)
    assert f"job {job} was requeued: {node} was silent for" in cluster.events("requeue")[0]


@pytest.mark.parametrize("fault", ["link", "dead agent", "stopped agent"])
def test_a_node_that_others_still_hear_keeps_its_jobs_and_their_results(make_cluster, fault):
    cluster = make_cluster(3, **SHORT)
    job, node = begin(cluster, "job")
    ended = begin(cluster, "ended", "--on", node)[0]
    with cluster.hosts.parted([node], ["head"]) if fault == "link" else cluster.stalled(node):
        if fault == "dead agent":
            cluster.kill(node)
        let_finish("ended")
        outlast_the_timers("job")
        assert "other hosts still hear its jobs" in cluster.nodes()[node]["reason"]
        assert "other hosts still hear" in cluster.muster("drain", "--off", node).err
    if fault == "dead agent":
        cluster.revive(node)
    assert finish(cluster, job, "job") == finish(cluster, ended, "ended") == ("completed", 0, 1)


def test_a_frozen_job_that_is_still_the_current_attempt_is_thawed(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job, node = begin(cluster, "job", "--time", "1h")
    with cluster.hosts.parted(["head"]), cluster.hosts.parted([node]):
        wait_until(lambda: time.time() - attempts_of("job")[0].last > GIVEN_UP_AFTER_S)
    assert finish(cluster, job, "job") == ("completed", 0, 1)
    assert f"on {node}, which was cut off from the cluster" in cluster.history(job)


def test_a_job_that_may_not_be_requeued_waits_for_its_nodes_word(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job, node = begin(cluster, "once", "--no-requeue")
    dependent = cluster.submit("true", "--after", job)
    with cluster.hosts.parted([node]):
        outlast_the_timers("once")
        let_finish("once")
        wait_until(lambda: attempts_of("once")[0].is_done)
        assert cluster.job(job)["reason"] == f"waiting to hear from {node}"
    assert finish(cluster, job, "once") == ("completed", 0, 1)
    assert cluster.finish(dependent)["state"] == "completed"


def test_the_true_result_of_a_job_that_was_given_up_is_recorded(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job, node = begin(cluster, "once", "--no-requeue")
    with cluster.hosts.parted([node]):
        cluster.await_state("down", node)
        cluster.muster("drain", "--off", node).check()
        assert cluster.finish(job)["state"] == "failed"
        let_finish("once")
        wait_until(lambda: attempts_of("once")[0].is_done)
    wait_until(lambda: cluster.job(job)["state"] == "completed")
    assert f"{node} returned with its result" in cluster.history(job)


def test_a_late_result_is_kept_while_no_later_attempt_has_started(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job = begin(cluster, "job", "--on", "n1")[0]
    with cluster.hosts.parted(["n1"]):
        let_finish("job")
        wait_until(lambda: cluster.job(job)["state"] == "pending")
    assert finish(cluster, job, "job") == ("completed", 0, 1)


def test_a_job_that_was_cancelled_unheard_cannot_be_requeued_beside_itself(make_cluster):
    cluster = make_cluster(3, **SHORT)
    job, node = begin(cluster, "once", "--no-requeue")
    with cluster.hosts.parted([node]):
        cluster.muster("cancel", job).check()
        cluster.muster("wait", job)
        assert f"may still be running on {node}" in cluster.muster("requeue", job).err
    cluster.await_state("idle", node)
    cluster.muster("requeue", job).check()
    wait_until(lambda: len(attempts_of("once")) == 2)
    assert finish(cluster, job, "once")[0] == "completed"


def test_an_order_to_start_that_arrives_after_a_requeue_starts_nothing(make_cluster):
    cluster = make_cluster(3, **SHORT)
    agent = cluster.daemons["n1"].pid
    os.kill(agent, signal.SIGSTOP)
    job, node = begin(cluster, "job")
    os.kill(agent, signal.SIGCONT)
    assert node != "n1" and "n1 was silent" in cluster.history(job)
    cluster.await_state("idle", "n1")
    assert finish(cluster, job, "job")[::2] == ("completed", 1)


def test_a_cluster_too_small_to_vouch_requeues_only_on_proof(make_cluster):
    cluster = make_cluster(1, **SHORT)
    job = begin(cluster, "job")[0]
    cluster.reboot("n1")
    assert "muster drain --off n1" in wait_until(lambda: cluster.events("partition"))[0]
    assert cluster.job(job)["state"] == "running"
    cluster.revive("n1")
    wait_until(lambda: len(attempts_of("job")) == 2)
    assert finish(cluster, job, "job") == ("completed", 1, 2)
    assert cluster.events("reboot") == ["it has rebooted"]
