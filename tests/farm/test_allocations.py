"""As an unprivileged user on a real Slurm, and on a stand-in for PBS."""

import json
import re
from pathlib import Path

import pytest

from tests.farm.farming import OPTIONS, lines_of, recorded, runs
from tests.harness.hosts import install_pbs_stand_in
from tests.harness.jobs import NOBODY, report
from tests.harness.processes import wait_until

pytestmark = pytest.mark.waits

# The first ten tasks to start pass. Hosts take short ones in batches, so these need not be 1 to 10.
GATED = "echo {} >>ran; head -10 ran | grep -qx {} || until [ -e go ]; do sleep .1; done"


@pytest.fixture
def slurm(make_slurm):
    cluster = make_slurm(3)
    yield cluster
    try:
        wait_until(lambda: not cluster.ask("squeue", "--noheader"))
    finally:
        cluster.ask("scancel", "--user=nobody")


def allocate(slurm, options, *arguments):
    return slurm.hosts.start(*NOBODY, "muster", "farm", *OPTIONS, "--allocate", f"sbatch {options}",
                             *arguments)


def queue(slurm, states):
    return slurm.ask("squeue", "--noheader", "--format=%A", f"--states={states}").split()


def test_finishes_across_allocations_that_expire(slurm):
    started = allocate(slurm, "-N2 --ntasks-per-node=2 --exclusive -t 10", "--max-allocations", 2,
                       "--range", "1-40", GATED)
    wait_until(lambda: len(runs()) == 14 and len(recorded()) == 10)
    held = set(lines_of("ran")[10:])
    # Slurm counts in minutes, so the limit is brought forward. It looks every 30 s.
    (first,) = queue(slurm, "running")
    slurm.ask("scontrol", "update", f"JobId={first}", "EndTime=now+1")
    started.await_output(f"allocation {first} has ended")
    Path("go").touch()
    started.check()
    assert (report()["done"], report()["failed"]) == (40, 0) and len(report()["hosts"]) >= 2
    assert {task for task, count in runs().items() if count > 1} == held
    log = Path(slurm.hosts.env["SLURM_CONF"]).with_name("jobcomp.log").read_text()
    assert re.search(rf"^JobId={first} .*JobState=TIMEOUT", log, re.M)
    assert not list(Path().glob("journal.muster-*"))


def test_cancels_what_it_does_not_need(slurm):
    started = allocate(slurm, "-N3 -n12 --exclusive", "--range", "1-4",
                       "echo {} >>ran; until [ -e go ]; do sleep .1; done")
    started.await_output("has started")
    wait_until(lambda: len(runs()) == 4 and not queue(slurm, "pending"))
    assert "cancelling allocation" in started.err
    Path("go").touch()
    started.check()


def test_cancels_what_a_killed_leader_left_in_the_queue(slurm):
    first = allocate(slurm, "--hold", "--range", "1", "true").await_output("submitted")
    first.popen.kill()
    first.wait()
    assert queue(slurm, "pending")
    allocate(slurm, "-N1", "--range", "1", "true").check()
    assert not queue(slurm, "pending")


def test_stops_submitting_when_refused(slurm):
    stopped = allocate(slurm, "-p nowhere", "--range", "1-9", "true").wait()
    assert stopped.code == 75 and "5 allocations in a row failed" in stopped.err
    assert "invalid partition" in report()["stopped"]["evidence"][0]["text"]


def test_inside_a_job_it_resumes_in_the_next(slurm):
    command = f"muster farm {' '.join(OPTIONS)} --range 1-20 '{GATED}'"
    Path("job.sh").write_text(f"#!/bin/sh\nexec {command}")
    submit = [*NOBODY, "sbatch", "--parsable", "-k", "-N3", "-n3", "-o", "log", "job.sh"]
    job = slurm.hosts.start(*submit).check().out.strip()
    wait_until(lambda: len(runs()) == 13 and len(recorded()) == 10)
    slurm.ask("scancel", job)
    wait_until(lambda: not slurm.ask("squeue", "--noheader"))
    assert (report()["failed"], report()["hosts"]) == (0, ["n1", "n2", "n3"])
    Path("go").touch()
    slurm.hosts.start(*submit).check()
    wait_until(lambda: "20 of 20 tasks done" in "".join(lines_of("log")))
    assert all(runs()[task] == 1 for task in lines_of("ran")[:10])


@pytest.fixture
def pbs(hosts, folder):
    env = install_pbs_stand_in(hosts, folder)
    return lambda *command: hosts.start(*command, env=env)


@pytest.mark.parametrize("resources", ["nodes=2:ppn=2", "select=2:ncpus=2"])
def test_pbs_allocations(pbs, hosts, resources):
    started = pbs("muster", "farm", *OPTIONS, "--allocate", f"qsub -l {resources}", "--range",
                  "1-30", GATED)
    wait_until(lambda: len(runs()) == 14)
    for host in ["n1", "n2"]:
        pbs("kill", *hosts.pids(host, "muster-shepherd")).check()
    started.await_output("has ended")
    Path("go").touch()
    started.check()
    assert (report()["done"], report()["hosts"]) == (30, ["n1", "n2"])
    assert {json.loads(job.read_text())["state"] for job in Path("pbs").glob("*.job")} == {"C"}


def test_stops_submitting_when_no_node_ever_joins(pbs):
    started = pbs("muster", "farm", *OPTIONS, "--allocate", "qsub -l nodes=0", "--range", "1-9",
                  "true")
    assert started.wait().code == 75 and "ended before any node had joined: muster: " in started.err
    assert len(list(Path("pbs").glob("*.job"))) < 9
