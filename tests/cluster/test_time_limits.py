"""Changing the time limit of a job that runs."""

from tests.harness.jobs import GATED
from tests.harness.processes import wait_until

WARNED = "exec 2>/dev/null; trap 'echo warned' USR1; echo began; while :; do sleep 0.05; done"


def test_an_extended_job_outlives_its_first_limit(personal, folder):
    job = personal.submit(f"{GATED}; until [ $(date +%s) -gt $((MUSTER_JOB_END_TIME + 1)) ]; "
                          "do sleep 0.1; done", "--time", "6s")
    personal.await_output(job, "began")
    personal.muster("change", job, "--time", "+1h").check()
    (folder / "go").touch()
    assert personal.finish(job)["state"] == "completed"
    assert "its time limit was set to 1h" in personal.history(job)


def test_the_warning_follows_the_limit_through_restarts(make_cluster):
    cluster = make_cluster(1)
    job = cluster.submit(WARNED, "--time", "2h", "--warn", "USR1@1h")
    cluster.await_output(job, "began")
    cluster.kill("n1")
    # A warning is never due before a tenth of the limit.
    cluster.muster("change", job, "--time", "30s").check()
    cluster.kill("head")
    cluster.revive("head")
    cluster.revive("n1")
    cluster.await_output(job, "warned")
    cluster.muster("change", job, "--time", "1s").check()
    record = cluster.finish(job)
    assert record["cause"] == "time-limit" and "limit of 1s" in record["reason"]
    assert cluster.muster("logs", job).out == "began\nwarned\n"


def test_a_launch_knows_that_a_lowered_limit_has_ended_it(make_cluster):
    cluster = make_cluster(2)
    job = cluster.submit("exec muster run sh -c 'echo began; exec sleep 1000'", "-N", 2, "-t", "1h")
    cluster.await_output(job, "began", 2)
    cluster.muster("change", job, "--time", "1s").check()
    assert cluster.finish(job)["cause"] == "time-limit"
    wait_until(lambda: "time limit" in cluster.muster("logs", job).out)


def test_an_owner_is_told_what_is_possible_and_root_may_do_more(make_cluster, users, bin_folder):
    cluster = make_cluster(1)
    cluster.add_settings('[[queue]]\nname = "short"\nmax_time = "2h"\n')
    job = cluster.submit(GATED, "-q", "short", "-t", "1h", "--exclusive", user=users[0])
    cluster.await_output(job, "began")

    def qalter(limit, **how):
        return cluster.start(bin_folder / "shims/qalter", "-l", f"walltime={limit}", job,
                             **how).wait()
    assert "at most 2h, which is 1h more" in qalter("3:00:00", user=users[0]).err
    qalter("1:30:00", user=users[0]).check()
    waiting = cluster.submit("true", "-t", "1h")
    assert f"would delay job {waiting}" in qalter("2:00:00", user=users[0]).err
    qalter("3:00:00").check()
    assert cluster.job(job)["request"]["time_limit_s"] == 3 * 3600
    assert "only its time limit" in cluster.muster("change", job, "--name", "other").err
