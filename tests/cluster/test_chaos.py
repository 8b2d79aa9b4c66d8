"""The short form of bench/queue_chaos.py."""

from tests.harness.chaos import run_chaos


def test_no_job_is_lost_doubled_or_misreported(make_cluster, users):
    cluster = make_cluster(4, lost_after='"2s"', off='["jobs"]')  # Most fail on purpose.
    assert run_chaos(cluster, users, jobs=200, kills=12, seed=1).faults == []
    cluster.await_state("idle", *cluster.names)
