"""Guests that are suspended for the jobs of a node's owners."""

import os

from tests.harness.cgroups import is_frozen
from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

GUESTS = ('[[queue]]\nname = "guest"\nbackground = true\npreempt = "suspend"\n'
          'checkpoint_time = "1s"\n')


def test_a_guest_on_two_nodes_is_frozen_through_a_restart_and_goes_on(make_cluster, folder):
    cluster = make_cluster(2)
    cluster.add_settings(GUESTS)
    guest = cluster.submit(
        "muster run sh -c 'echo pid $$; until [ -e done ]; do sleep 0.1; done'",
        "-q", "guest", "-N", 2, "-n", 8, "--mem", "100M", "--time", "1h")
    pids = [int(word) for word in cluster.await_output(guest, "pid", times=8).split()[1::2]]
    later = cluster.submit("true", "-q", "guest")
    owner = cluster.submit(GATED, "-n", 2, "--mem", "100M")
    cluster.await_output(owner, "began")
    wait_until(lambda: all(map(is_frozen, pids)))
    used = cluster.job(guest)["elapsed_s"]

    cluster.kill("head")
    cluster.revive("head")
    cluster.await_state("busy", "n1", "n2")
    assert cluster.finish(cluster.submit("true", "-N", 2))["state"] == "completed"
    record = cluster.job(guest)
    assert (record["state"], record["elapsed_s"]) == ("suspended", used)
    assert "other jobs need its CPUs" in record["reason"] and all(map(is_frozen, pids))
    assert sorted((node["cpus_used"], node["memory_used_mib"])
                  for node in cluster.nodes().values()) == [(0, 100), (2, 200)]

    (folder / "go").touch()
    wait_until(lambda: not any(map(is_frozen, pids)))
    assert cluster.job(later)["state"] == "pending"
    (folder / "done").touch()
    record = cluster.finish(guest)
    assert (record["state"], record["restarts"]) == ("completed", 0)
    assert "to be suspended in 1s" in cluster.history(guest)


def test_the_owners_job_is_pinned_to_the_guests_cpus_and_not_to_another_jobs(make_cluster):
    count = len(os.sched_getaffinity(0))
    cluster = make_cluster(1, init=("--cpus", count))
    cluster.add_settings(GUESTS)
    script = f"grep Cpus_allowed_list /proc/self/status; {GATED}"

    def cpus_of(*options):
        return cluster.await_output(cluster.submit(script, *options), "began")

    other = cpus_of("-c", count - 1) if count > 1 else None
    assert other != cpus_of("-q", "guest") == cpus_of()


def test_only_a_background_queue_can_say_how_it_is_preempted(make_cluster):
    cluster = make_cluster(1)
    good = cluster.config.read_text()
    for settings, words in (('preempt = "suspend"', "add background = true"),
                            ('background = true\npreempt = "gang"', '"requeue" or "suspend"')):
        cluster.config.write_text(f'{good}[[queue]]\nname = "guest"\n{settings}\n')
        refused = cluster.muster("cluster", "reload")
        assert refused.code == 1 and "muster.toml:" in refused.err and words in refused.err
