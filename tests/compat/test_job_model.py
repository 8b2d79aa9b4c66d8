"""What the job's model and the listings promise, seen through the commands of Slurm and PBS."""

import os
import uuid
from pathlib import Path

from tests.harness.jobs import GATED


def say(cluster, *command, **how):
    return cluster.start(*command, **how).check().out


def peak_kib(cluster, *command):
    say(cluster, "/usr/bin/time", "-f", "%M", "-o", "peak", *command)
    return int(Path("peak").read_text())


def test_singletons_that_are_submitted_at_once_run_in_turn(cluster):
    alone = "mkdir lock || echo overlap >>overlaps; srun true; rmdir lock"
    name = uuid.uuid4().hex
    submissions = [cluster.start("sbatch", "--parsable", "-J", name, "-d", "singleton",
                                 "--wrap", alone) for _ in range(12)]
    cluster.muster("wait", *(one.check().out.strip() for one in submissions)).check()
    assert not os.path.exists("overlaps")


def test_a_cancelled_job_keeps_its_request_and_sacct_shows_each_attempt(cluster):
    job = cluster.submit(f"srun -J work true; {GATED}")
    cluster.await_output(job, "began")
    say(cluster, "scancel", job)
    cluster.finish(job)
    Path("go").touch()
    say(cluster, "scontrol", "requeue", job)
    assert "Requeue=1" in say(cluster, "scontrol", "show", "job", job)
    assert cluster.finish(job)["state"] == "completed"
    report = ["sacct", "-nP", "-j", job, "-o", "JobID,State"]
    latest = [f"{job}|COMPLETED", f"{job}.batch|COMPLETED", f"{job}.0|COMPLETED"]
    assert say(cluster, *report).split() == latest
    assert say(cluster, *report, "--duplicates").split() == [
        f"{job}|REQUEUED", f"{job}.batch|CANCELLED", f"{job}.0|COMPLETED", *latest]


def test_a_waiting_array_costs_a_listing_no_more_than_a_job(cluster):
    small = cluster.submit("true", "--hold", "--array", "1-2")
    before = {name: peak_kib(cluster, name) for name in ("squeue", "qstat")}
    large = cluster.submit("true", "--hold", "--array", "1-20000")
    assert say(cluster, "squeue", "-ho", "%i").split() == [f"{small}_[1-2]", f"{large}_[1-20000]"]
    for name, peak in before.items():
        assert peak_kib(cluster, name) < 1.5 * peak, name

    say(cluster, "scancel", f"{large}_[3-19999]")
    assert say(cluster, "squeue", "-ho", "%i", "-j", large).split() == [f"{large}_[1-2,20000]"]
    overlapping = say(cluster, "squeue", "-ho", "%i", "-j", f"{small},{small}_2,{small}")
    assert sorted(overlapping.split()) == [f"{small}_2", f"{small}_[1]"]
    assert say(cluster, "squeue", "-rho", "%A %K", "-j", large).splitlines() == [
        f"{large + index} {index}" for index in (1, 2, 20000)]
